/* Runs numbered tasks on several threads and hands their results over in order.
 *
 * This is the only place where the codec starts threads. Since results are consumed in task order,
 * on the caller's thread, neither rows nor the first error depend on the thread count. */
#ifndef TD_PIPELINE_H
#define TD_PIPELINE_H

#include "base/error.h"

#include <stddef.h>

struct td_pipeline {
    size_t task_count;
    size_t result_size;
    void *context;

    /* On any thread, a few tasks ahead of consume; must only read the context. `result` starts
     * zeroed and is reused by later tasks as consume left it, so buffers can be kept in it. */
    bool (*produce)(void *context, size_t task, void *result, struct td_error *err);
    bool (*consume)(void *context, size_t task, void *result, struct td_error *err);

    /* Optional: called at the end on every result, used or not, to release those buffers. */
    void (*release)(void *context, void *result);
};

/* `threads` counts the caller's, which produces too whenever it would otherwise wait. */
bool td_pipeline_run(const struct td_pipeline *pipeline, unsigned threads, struct td_error *err);

struct td_step {
    bool (*run)(void *context, struct td_error *err);
    void *context;
};

/* A step that runs beside its caller: with two threads or more on one of its own, else at once. */
struct td_aside;
struct td_aside *td_aside_start(struct td_step step, unsigned threads);
bool td_aside_is_done(const struct td_aside *aside);

/* Waits for the step, gives its outcome, and frees `aside`. */
bool td_aside_finish(struct td_aside *aside, struct td_error *err);

/* Gives the outcome of `check` and then `work`, but with two threads or more runs both at once.
 * `work` is on the caller's thread, and must not touch what `check` writes. `check` then has a
 * lower priority. */
bool td_check_beside(struct td_step check, struct td_step work, unsigned threads,
                     struct td_error *err);

#endif
