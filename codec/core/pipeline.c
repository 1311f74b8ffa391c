#include "codec/core/pipeline.h"

#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    SLOTS_PER_THREAD = 4,
    CHECK_NICENESS = 5, /* a third of another thread's share, so a busy machine cannot starve it */
};

struct slot {
    void *result;
    bool ready, ok;
    struct td_error err;
};

struct run {
    const struct td_pipeline *pipeline;
    struct slot *slots; /* task n uses slot n % slot_count */
    size_t slot_count;

    pthread_mutex_t lock; /* guards what follows, and each slot's `ready` */
    pthread_cond_t slot_free, slot_ready;
    size_t started, consumed;
    bool stopping;
};

/* Produces the next task if its slot is free. Called, and returns, with the lock held. */
static bool produce_next(struct run *run)
{
    const struct td_pipeline *pipeline = run->pipeline;
    if (run->started == pipeline->task_count || run->started == run->consumed + run->slot_count)
        return false;
    size_t task = run->started++;
    struct slot *slot = &run->slots[task % run->slot_count];

    pthread_mutex_unlock(&run->lock);
    slot->ok = pipeline->produce(pipeline->context, task, slot->result, &slot->err);
    pthread_mutex_lock(&run->lock);

    slot->ready = true;
    pthread_cond_signal(&run->slot_ready);
    return true;
}

static void *help(void *argument)
{
    struct run *run = argument;
    pthread_mutex_lock(&run->lock);
    while (!run->stopping)
        if (!produce_next(run))
            pthread_cond_wait(&run->slot_free, &run->lock);
    pthread_mutex_unlock(&run->lock);
    return NULL;
}

static bool consume_all(struct run *run, struct td_error *err)
{
    const struct td_pipeline *pipeline = run->pipeline;
    bool ok = true;
    pthread_mutex_lock(&run->lock);
    while (ok && run->consumed < pipeline->task_count) {
        size_t task = run->consumed;
        struct slot *slot = &run->slots[task % run->slot_count];
        while (!slot->ready)
            if (!produce_next(run))
                pthread_cond_wait(&run->slot_ready, &run->lock);

        pthread_mutex_unlock(&run->lock);
        if (!slot->ok)
            *err = slot->err;
        ok = slot->ok && pipeline->consume(pipeline->context, task, slot->result, err);
        pthread_mutex_lock(&run->lock);

        slot->ready = false;
        run->consumed++;
        pthread_cond_signal(&run->slot_free);
    }
    run->stopping = true;
    pthread_cond_broadcast(&run->slot_free);
    pthread_mutex_unlock(&run->lock);
    return ok;
}

bool td_pipeline_run(const struct td_pipeline *pipeline, unsigned threads, struct td_error *err)
{
    size_t thread_count = MAX(1, MIN(threads, pipeline->task_count));
    struct run run = {.pipeline = pipeline,
                      .slot_count = thread_count == 1 ? 1 : thread_count * SLOTS_PER_THREAD,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .slot_free = PTHREAD_COND_INITIALIZER,
                      .slot_ready = PTHREAD_COND_INITIALIZER};
    run.slots = g_new0(struct slot, run.slot_count);
    for (size_t i = 0; i < run.slot_count; i++)
        run.slots[i].result = g_malloc0(pipeline->result_size);

    /* If the system refuses a thread, the ones we have do its share. */
    pthread_t *helpers = g_new(pthread_t, thread_count);
    size_t helper_count = 0;
    while (helper_count + 1 < thread_count &&
           pthread_create(&helpers[helper_count], NULL, help, &run) == 0)
        helper_count++;

    bool ok = consume_all(&run, err);

    for (size_t i = 0; i < helper_count; i++)
        pthread_join(helpers[i], NULL);
    for (size_t i = 0; i < run.slot_count; i++) {
        if (pipeline->release)
            pipeline->release(pipeline->context, run.slots[i].result);
        g_free(run.slots[i].result);
    }
    g_free(helpers);
    g_free(run.slots);
    return ok;
}

struct td_aside {
    struct td_step step;
    pthread_t thread;
    int niceness; /* of its thread, above the caller's */
    bool has_thread, ok;
    atomic_bool is_done;
    struct td_error err;
};

static void run_step(struct td_aside *aside)
{
    aside->ok = aside->step.run(aside->step.context, &aside->err);
    aside->is_done = true;
}

static void *run_aside(void *argument)
{
    struct td_aside *aside = argument;
    /* On Linux this is for the calling thread alone. A refusal only costs time. */
    G_GNUC_UNUSED int niceness = nice(aside->niceness);
    run_step(aside);
    return NULL;
}

static struct td_aside *start_aside(struct td_step step, unsigned threads, int niceness)
{
    struct td_aside *aside = g_new0(struct td_aside, 1);
    aside->step = step;
    aside->niceness = niceness;
    aside->has_thread = threads > 1 && pthread_create(&aside->thread, NULL, run_aside, aside) == 0;
    if (!aside->has_thread)
        run_step(aside);
    return aside;
}

struct td_aside *td_aside_start(struct td_step step, unsigned threads)
{
    return start_aside(step, threads, 0);
}

bool td_aside_is_done(const struct td_aside *aside)
{
    return aside->is_done;
}

bool td_aside_finish(struct td_aside *aside, struct td_error *err)
{
    if (aside->has_thread)
        pthread_join(aside->thread, NULL);
    bool ok = aside->ok;
    if (!ok)
        *err = aside->err;
    g_free(aside);
    return ok;
}

bool td_check_beside(struct td_step check, struct td_step work, unsigned threads,
                     struct td_error *err)
{
    /* The check is needed only at the end. With few cores it should take what the work leaves,
     * and not slow the work's serial part. */
    struct td_aside *aside = start_aside(check, threads, CHECK_NICENESS);
    bool has_failed = td_aside_is_done(aside) && !aside->ok;
    bool ok = !has_failed && work.run(work.context, err);
    return td_aside_finish(aside, err) && ok;
}
