#include "server/http/pool.h"

#include "base/timed_wait.h"

#include <pthread.h>

enum {
    PATIENCE_US = 5 * G_USEC_PER_SEC,
    CHECK_HOLDS_US = 100 * 1000,
};

struct td_pool {
    pthread_mutex_t mutex;
    pthread_cond_t given;
    GPtrArray *idle; /* the last is taken first, so that a quiet server keeps few connections */
    unsigned size;
};

struct td_pool *td_pool_new(const char *url, unsigned size)
{
    struct td_pool *pool = g_new(struct td_pool, 1);
    *pool = (struct td_pool){.mutex = PTHREAD_MUTEX_INITIALIZER,
                             .given = PTHREAD_COND_INITIALIZER,
                             .idle = g_ptr_array_new_with_free_func((GDestroyNotify)td_store_free),
                             .size = size};
    for (unsigned i = 0; i < size; i++)
        g_ptr_array_add(pool->idle, td_store_new(url));
    return pool;
}

void td_pool_free(struct td_pool *pool)
{
    g_ptr_array_unref(pool->idle);
    g_free(pool);
}

static struct td_store *await_idle(struct td_pool *pool)
{
    int64_t deadline = g_get_monotonic_time() + PATIENCE_US;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->idle->len && g_get_monotonic_time() < deadline)
        td_wait_until(&pool->given, &pool->mutex, deadline);
    struct td_store *store =
        pool->idle->len ? g_ptr_array_steal_index(pool->idle, pool->idle->len - 1) : NULL;
    pthread_mutex_unlock(&pool->mutex);
    return store;
}

static bool check(struct td_store *store, int64_t *checked_at, struct td_error *err)
{
    int64_t now = g_get_monotonic_time();
    if (*checked_at && now - *checked_at < CHECK_HOLDS_US)
        return td_store_resume(store, err);
    if (!td_store_check(store, err))
        return false;
    *checked_at = now;
    return true;
}

struct td_store *td_pool_take(struct td_pool *pool, int64_t *checked_at, struct td_error *err)
{
    struct td_store *store = await_idle(pool);
    if (!store)
        td_fail(err, TD_E_BUSY, "all --database-connections are in use");
    else if (!check(store, checked_at, err))
        td_pool_give(pool, g_steal_pointer(&store));
    return store;
}

void td_pool_give(struct td_pool *pool, struct td_store *store)
{
    if (!td_db_is_lost(td_store_db(store)))
        td_db_rollback(td_store_db(store));
    pthread_mutex_lock(&pool->mutex);
    g_ptr_array_add(pool->idle, store);
    pthread_cond_signal(&pool->given);
    pthread_mutex_unlock(&pool->mutex);
}

unsigned td_pool_in_use(struct td_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    unsigned count = pool->size - pool->idle->len;
    pthread_mutex_unlock(&pool->mutex);
    return count;
}
