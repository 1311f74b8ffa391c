/* One of Android's start-ups, once its package and time are known: its process, its type, its
 * phases and their waits. The decoding thread only. */
#ifndef TD_PHASES_H
#define TD_PHASES_H

#include "codec/model/app/android/drawings.h"
#include "codec/model/app/rows/startup.h"

/* A marker that begins a phase of some start-up. */
struct td_phase_mark {
    enum td_phase phase;
    const struct td_thread *thread;
    int64_t ts;
    struct td_bytes process_name;   /* of TD_PROCESS_CREATION */
    const struct td_drawing *frame; /* of TD_FOREGROUND: the thread's next frame; may be NULL */
};

struct td_launch {
    struct td_span span; /* its thread is the one that took the request */
    size_t first_mark;   /* how many marks came before it */
    struct td_bytes package;
    enum td_start_type type; /* if the system says it */
};

struct td_phases {
    struct td_trace *trace;
    struct td_turns *turns;
    TD_VEC(struct td_phase_mark) marks; /* in time order */
    struct td_split split;              /* scratch */
    int64_t written;
};

/* Writes its rows and metrics. It must have an end. */
void td_phases_write(struct td_phases *phases, const struct td_launch *launch);

#endif
