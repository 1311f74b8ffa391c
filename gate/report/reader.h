/* Turns the gate's JSON back into a result: the reverse of json.h, also for what format 1 wrote.
 * One thread at a time. */
#ifndef TD_GATE_READER_H
#define TD_GATE_READER_H

#include "base/json.h"
#include "gate/result/result.h"
#include "store/verdicts.h"

/* What cannot be understood is noted in `fault`, which the caller checks once, at the end. */
struct td_result_reader {
    struct td_gate_result *result;
    const char *fault; /* or NULL */
};

void td_read_result(struct td_result_reader *in, const cJSON *json);
void td_read_brief_metric(struct td_result_reader *in, const struct td_brief_metric *brief);

/* The rest is for the reader's own files. */
void td_read_explanation(struct td_result_reader *in, const cJSON *json);

#define TD_EACH_JSON(item, json, name)                                                       \
    for (const cJSON *(item) = cJSON_GetArrayItem(td_member(json, name), 0); (item) != NULL; \
         (item) = (item)->next)

static inline const cJSON *td_member(const cJSON *json, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(json, name);
}

/* An absent member gives NaN, false, 0, NULL and "". */
static inline double td_read_figure(const cJSON *json, const char *name)
{
    return cJSON_GetNumberValue(td_member(json, name));
}

static inline bool td_read_flag(const cJSON *json, const char *name)
{
    return cJSON_IsTrue(td_member(json, name));
}

int64_t td_read_count(const cJSON *json, const char *name);
const char *td_read_text(struct td_result_reader *in, const cJSON *json, const char *name);
const char *td_read_label(struct td_result_reader *in, const cJSON *json, const char *name);

/* For units and notes, which reports do not quote: a control character there is a fault. */
const char *td_keep_words(struct td_result_reader *in, const char *text);

/* These append an array's items: the result's own texts, and int64_t. */
void td_read_texts(struct td_result_reader *in, const cJSON *json, const char *name,
                   GPtrArray *texts);
void td_read_ids(const cJSON *json, const char *name, GArray *ids);

struct td_run td_read_run(struct td_result_reader *in, const cJSON *json);

/* Sets `value` to the one from `first` to `last` that `name_of` calls `text`. */
#define TD_READ_ENUM(in, value, text, name_of, first, last)         \
    do {                                                            \
        for ((value) = (first); (value) < (last); (value)++)        \
            if (g_strcmp0(name_of(value), text) == 0)               \
                break;                                              \
        if (g_strcmp0(name_of(value), text) != 0)                   \
            (in)->fault = "a name that only a newer program knows"; \
    } while (0)

#endif
