#include "worker/job/budget.h"

#include <glib.h>
#include <pthread.h>

struct td_share {
    struct td_budget *budget;
    uint64_t bytes;
    uint64_t ticket; /* lower is older; 0 between loads */
    bool alone;
    bool gave_way;
};

struct td_budget {
    uint64_t bytes;
    pthread_mutex_t mutex; /* guards the rest, and the shares */
    GPtrArray *shares;
    uint64_t last_ticket;
};

struct td_budget *td_budget_new(uint64_t bytes)
{
    struct td_budget *budget = g_new(struct td_budget, 1);
    *budget = (struct td_budget){.bytes = bytes,
                                 .mutex = PTHREAD_MUTEX_INITIALIZER,
                                 .shares = g_ptr_array_new_with_free_func(g_free)};
    return budget;
}

void td_budget_free(struct td_budget *budget)
{
    g_ptr_array_unref(budget->shares);
    g_free(budget);
}

struct td_share *td_budget_share(struct td_budget *budget)
{
    struct td_share *share = g_new(struct td_share, 1);
    *share = (struct td_share){.budget = budget};
    pthread_mutex_lock(&budget->mutex);
    g_ptr_array_add(budget->shares, share);
    pthread_mutex_unlock(&budget->mutex);
    return share;
}

void td_share_begin(struct td_share *share, bool alone)
{
    pthread_mutex_lock(&share->budget->mutex);
    if (!share->ticket)
        share->ticket = ++share->budget->last_ticket;
    share->alone = alone;
    share->gave_way = false;
    pthread_mutex_unlock(&share->budget->mutex);
}

void td_share_end(struct td_share *share)
{
    pthread_mutex_lock(&share->budget->mutex);
    share->ticket = 0;
    pthread_mutex_unlock(&share->budget->mutex);
}

void td_share_report(struct td_share *share, uint64_t bytes)
{
    pthread_mutex_lock(&share->budget->mutex);
    share->bytes = bytes;
    pthread_mutex_unlock(&share->budget->mutex);
}

static const struct td_share *find_oldest(const struct td_share *oldest)
{
    const GPtrArray *shares = oldest->budget->shares;
    for (unsigned i = 0; i < shares->len; i++) {
        const struct td_share *other = shares->pdata[i];
        if (other->ticket && other->ticket < oldest->ticket)
            oldest = other;
    }
    return oldest;
}

static bool is_one_too_many(const struct td_share *share, const struct td_share *oldest)
{
    const GPtrArray *shares = share->budget->shares;
    uint64_t total = 0;
    for (unsigned i = 0; i < shares->len; i++) {
        const struct td_share *other = shares->pdata[i];
        if (other->ticket && other != oldest && other->bytes > share->bytes)
            return false;
        total += other->bytes;
    }
    return total > share->budget->bytes;
}

bool td_share_may_run(struct td_share *share)
{
    pthread_mutex_lock(&share->budget->mutex);
    const struct td_share *oldest = find_oldest(share);
    share->gave_way = share != oldest && (share->gave_way || is_one_too_many(share, oldest));
    bool may_run = share == oldest || !(share->gave_way || share->alone || oldest->alone);
    pthread_mutex_unlock(&share->budget->mutex);
    return may_run;
}
