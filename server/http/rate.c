#include "server/http/rate.h"

#include <glib.h>
#include <pthread.h>

enum {
    MAX_KEYS = 20000, /* more begin a new minute early, which bounds the memory */
};

struct td_rate {
    pthread_mutex_t mutex;
    uint64_t limit;
    GHashTable *counts;
    int64_t minute_end; /* monotonic */
};

struct td_rate *td_rate_new(uint64_t per_minute)
{
    struct td_rate *rate = g_new(struct td_rate, 1);
    *rate =
        (struct td_rate){.mutex = PTHREAD_MUTEX_INITIALIZER,
                         .limit = per_minute,
                         .counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return rate;
}

void td_rate_free(struct td_rate *rate)
{
    g_hash_table_unref(rate->counts);
    g_free(rate);
}

unsigned td_rate_count(struct td_rate *rate, const char *key)
{
    pthread_mutex_lock(&rate->mutex);
    int64_t now = g_get_monotonic_time();
    if (now >= rate->minute_end || g_hash_table_size(rate->counts) >= MAX_KEYS) {
        g_hash_table_remove_all(rate->counts);
        rate->minute_end = now + G_TIME_SPAN_MINUTE;
    }
    uint64_t *count = g_hash_table_lookup(rate->counts, key);
    if (!count) {
        count = g_new0(uint64_t, 1);
        g_hash_table_insert(rate->counts, g_strdup(key), count);
    }
    int64_t wait = ++*count > rate->limit ? rate->minute_end - now : 0;
    pthread_mutex_unlock(&rate->mutex);
    return (unsigned)((wait + G_TIME_SPAN_SECOND - 1) / G_TIME_SPAN_SECOND);
}
