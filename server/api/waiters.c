#include "server/api/waiters.h"

#include "base/timed_wait.h"
#include "store/receipts.h"

enum {
    /* The longer the newest waiter has waited, the less a delay matters. */
    SHORTEST_TICK_US = 20 * 1000,
    LONGEST_TICK_US = 500 * 1000,
    WAIT_PER_TICK = 8,
};

struct waiter {
    const char *upload_id;
    bool is_finished;
    pthread_cond_t woken;
};

struct td_waiters {
    pthread_mutex_t lock;
    GQueue all;                     /* of struct waiter; the first does the asking */
    int64_t last_entry, last_asked; /* monotonic */
};

struct td_waiters *td_waiters_new(void)
{
    struct td_waiters *waiters = g_new0(struct td_waiters, 1);
    pthread_mutex_init(&waiters->lock, NULL);
    return waiters;
}

void td_waiters_free(struct td_waiters *waiters)
{
    if (!waiters)
        return;
    pthread_mutex_destroy(&waiters->lock);
    g_free(waiters);
}

static GPtrArray *find_finished(struct td_request *request, const GPtrArray *ids)
{
    struct td_error ignored;
    if (!td_request_take_store(request, &ignored))
        return NULL;
    GPtrArray *finished = td_uploads_finished(request->store, ids, &ignored);
    td_request_release_store(request);
    return finished;
}

/* Called with the lock, which it gives up meanwhile. */
static void ask_for_all(struct td_waiters *waiters, struct td_request *request)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    for (GList *link = waiters->all.head; link; link = link->next)
        g_ptr_array_add(ids, g_strdup(((struct waiter *)link->data)->upload_id));
    pthread_mutex_unlock(&waiters->lock);
    g_autoptr(GPtrArray) finished = find_finished(request, ids);
    pthread_mutex_lock(&waiters->lock);

    for (GList *link = waiters->all.head; finished && link; link = link->next) {
        struct waiter *waiter = link->data;
        if (g_ptr_array_find_with_equal_func(finished, waiter->upload_id, g_str_equal, NULL)) {
            waiter->is_finished = true;
            pthread_cond_signal(&waiter->woken);
        }
    }
}

static void wake_first(struct td_waiters *waiters)
{
    struct waiter *first = g_queue_peek_head(&waiters->all);
    if (first)
        pthread_cond_signal(&first->woken);
}

/* When the database is next asked. */
static int64_t next_tick(const struct td_waiters *waiters)
{
    int64_t waited = MAX(waiters->last_asked - waiters->last_entry, 0);
    return waiters->last_asked + CLAMP(waited / WAIT_PER_TICK, SHORTEST_TICK_US, LONGEST_TICK_US);
}

void td_waiters_wait(struct td_waiters *waiters, struct td_request *request, const char *upload_id,
                     int64_t deadline)
{
    struct waiter self = {.upload_id = upload_id};
    pthread_cond_init(&self.woken, NULL);
    pthread_mutex_lock(&waiters->lock);
    int64_t now = waiters->last_entry = g_get_monotonic_time();
    wake_first(waiters); /* whose tick is shorter now */
    g_queue_push_tail(&waiters->all, &self);

    while (!self.is_finished && now < deadline && !td_request_is_abandoned(request)) {
        bool is_first = g_queue_peek_head(&waiters->all) == &self;
        int64_t wake_at = is_first ? next_tick(waiters) : now + LONGEST_TICK_US;
        if (wake_at > now) {
            td_wait_until(&self.woken, &waiters->lock, MIN(wake_at, deadline));
        } else {
            ask_for_all(waiters, request);
            waiters->last_asked = g_get_monotonic_time();
        }
        now = g_get_monotonic_time();
    }

    g_queue_remove(&waiters->all, &self);
    wake_first(waiters);
    pthread_mutex_unlock(&waiters->lock);
    pthread_cond_destroy(&self.woken);
}
