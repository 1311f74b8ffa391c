/* Table `app_startup` and the `startup` metrics, whichever system's markers showed the start-up. */
#ifndef TD_STARTUP_ROWS_H
#define TD_STARTUP_ROWS_H

#include "codec/model/turns.h"

/* Both are stored as these numbers; the view has the names in the same order. */
enum td_phase {
    TD_NO_PHASE,
    TD_TOUCH,
    TD_START_REQUEST,
    TD_PROCESS_CREATION,
    TD_APPLICATION_LAUNCH,
    TD_ABILITY_LAUNCH,
    TD_FOREGROUND,
    TD_FIRST_FRAME,
    TD_FIRST_RENDER,
    TD_PHASE_COUNT,
};

enum td_start_type {
    TD_START_UNKNOWN,
    TD_START_COLD,
    TD_START_WARM,
    TD_START_HOT,
    TD_START_TYPES,
};

/* What all rows and metrics of one start-up share. */
struct td_startup {
    int64_t id;
    const struct td_process *process; /* may be NULL */
    struct td_bytes bundle;
    enum td_start_type type;
};

/* NULL for TD_NO_PHASE and TD_START_UNKNOWN. */
const char *td_phase_name(enum td_phase phase);
const char *td_start_type_name(enum td_start_type type);

/* `end_ts` may be TD_NULL. */
void td_startup_add_row(struct td_trace *trace, const struct td_startup *startup,
                        enum td_phase phase, const struct td_thread *thread, int64_t ts,
                        int64_t end_ts);

/* startup/BUNDLE, or with a `part` startup/BUNDLE/PART. `split` may be NULL. */
void td_startup_add_metric(struct td_trace *trace, const struct td_startup *startup,
                           const char *part, int64_t dur, const struct td_split *split);

#endif
