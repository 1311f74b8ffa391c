#include "worker/job/queue.h"

#include "base/timed_wait.h"
#include "transport/kafka/message.h"

#include <pthread.h>

enum {
    BIG_SIZE = 32 << 20,
    SLOW_MS = 5000,
    SET_ASIDE_MS = 5000,

    MAX_UNFINISHED = 1000,
    MAX_UNCOMMITTED = 10000, /* what a restart or a rebalance has to look at again */
    /* A record keeps those that were fetched with it in memory. So memory is counted in stretches
     * of all that was read, each for as long as any record in it is unfinished. */
    STRETCH_SIZE = 1 << 20,
    MAX_STRETCHES = 64,
};

struct entry {
    struct td_consumed upload; /* its position also covers the finished ones that follow it */
    unsigned followers;        /* how many those are */
    uint64_t stretch;
    bool big;
    struct td_sha256 sha256; /* of a big one */
    int64_t started;         /* monotonic; 0 while it waits */
    int64_t due;             /* monotonic: when it was read, or may start again */
    bool was_set_aside;
};

struct td_queue {
    struct td_consumer *consumer;
    unsigned slots;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    GPtrArray *entries;     /* in the order of reading */
    struct entry **running; /* by slot; NULL if idle */
    uint64_t bytes_read;
};

static void free_entry(void *item)
{
    struct entry *entry = item;
    td_consumed_clear(&entry->upload);
    g_free(entry);
}

struct td_queue *td_queue_new(struct td_consumer *consumer, unsigned slots)
{
    struct td_queue *queue = g_new(struct td_queue, 1);
    *queue = (struct td_queue){.consumer = consumer,
                               .slots = slots,
                               .mutex = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER,
                               .entries = g_ptr_array_new_with_free_func(free_entry),
                               .running = g_new0(struct entry *, slots)};
    return queue;
}

void td_queue_free(struct td_queue *queue)
{
    if (!queue)
        return;
    pthread_cond_destroy(&queue->changed);
    g_ptr_array_unref(queue->entries);
    g_free(queue->running);
    g_free(queue);
}

static struct entry *entry_at(const struct td_queue *queue, unsigned index)
{
    return queue->entries->pdata[index];
}

/* What was read before a rebalance comes again, here or elsewhere, so it need not start. */
static void drop_revoked(struct td_queue *queue)
{
    for (unsigned i = queue->entries->len; i-- > 0;) {
        const struct entry *entry = entry_at(queue, i);
        if (!entry->started && td_consumer_has_revoked(queue->consumer, &entry->upload))
            g_ptr_array_remove_index(queue->entries, i);
    }
}

static void lock(struct td_queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    drop_revoked(queue);
}

static void unlock(struct td_queue *queue, bool changed)
{
    if (changed)
        pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->mutex);
}

static void await_change(struct td_queue *queue)
{
    int64_t due = g_get_monotonic_time() + TD_KAFKA_TICK_MS * G_TIME_SPAN_MILLISECOND;
    td_wait_until(&queue->changed, &queue->mutex, due);
}

static bool has_room(const struct td_queue *queue)
{
    unsigned uncommitted = 0, stretches = 0;
    for (unsigned i = 0; i < queue->entries->len; i++) {
        const struct entry *entry = entry_at(queue, i);
        uncommitted += 1 + entry->followers;
        stretches += i == 0 || entry->stretch != entry_at(queue, i - 1)->stretch;
    }
    return queue->entries->len < MAX_UNFINISHED && uncommitted < MAX_UNCOMMITTED &&
           stretches < MAX_STRETCHES;
}

bool td_queue_await_room(struct td_queue *queue)
{
    lock(queue);
    if (!has_room(queue))
        await_change(queue);
    bool room = has_room(queue);
    unlock(queue, false);
    return room;
}

/* A message that cannot be read is rejected at once, whatever size it claims. */
static void classify(struct entry *entry)
{
    struct td_message message;
    struct td_error ignored;
    if (td_message_peek(&message, entry->upload.record, &ignored)) {
        uint64_t size = message.is_manifest ? (uint64_t)message.manifest.size : message.value.size;
        entry->big = size > BIG_SIZE;
        entry->sha256 = message.sha256;
    }
    td_message_clear(&message);
}

void td_queue_add(struct td_queue *queue, struct td_consumed upload)
{
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){.upload = upload, .due = g_get_monotonic_time()};
    if (queue->slots > 1)
        classify(entry);
    lock(queue);
    entry->stretch = queue->bytes_read / STRETCH_SIZE;
    queue->bytes_read += upload.record->len;
    g_ptr_array_add(queue->entries, entry);
    unlock(queue, true);
}

static bool share_partition(const struct entry *a, const struct entry *b)
{
    return a->upload.record->partition == b->upload.record->partition;
}

static bool must_wait_for(const struct entry *entry, const struct entry *earlier, int64_t now)
{
    if (earlier->was_set_aside)
        return false;
    /* The second of one file would only wait for the first one's claim, and fill a slot. */
    if (earlier->big)
        return *entry->sha256.hex && g_str_equal(entry->sha256.hex, earlier->sha256.hex);
    bool slow = earlier->started && now - earlier->started > SLOW_MS * G_TIME_SPAN_MILLISECOND;
    return share_partition(entry, earlier) && !slow;
}

static bool has_slot_for_big(const struct td_queue *queue)
{
    unsigned big = 0;
    for (unsigned slot = 0; slot < queue->slots; slot++)
        big += queue->running[slot] && queue->running[slot]->big;
    return big + 1 < queue->slots;
}

static bool may_start(const struct td_queue *queue, unsigned index, int64_t now)
{
    const struct entry *entry = entry_at(queue, index);
    if (entry->started || now < entry->due || (entry->big && !has_slot_for_big(queue)))
        return false;
    while (index-- > 0)
        if (must_wait_for(entry, entry_at(queue, index), now))
            return false;
    return true;
}

/* One that was set aside queues anew, or a few such would fill every slot for ever. */
static struct entry *choose(const struct td_queue *queue, int64_t now)
{
    struct entry *chosen = NULL;
    for (unsigned i = 0; i < queue->entries->len; i++) {
        struct entry *entry = entry_at(queue, i);
        if ((!chosen || entry->due < chosen->due) && may_start(queue, i, now))
            chosen = entry;
    }
    return chosen;
}

static bool is_first_idle(const struct td_queue *queue, unsigned slot)
{
    while (slot-- > 0)
        if (!queue->running[slot])
            return false;
    return true;
}

const rd_kafka_message_t *td_queue_start(struct td_queue *queue, unsigned slot)
{
    lock(queue);
    int64_t now = g_get_monotonic_time();
    struct entry *entry = is_first_idle(queue, slot) ? choose(queue, now) : NULL;
    if (entry)
        entry->started = now;
    else
        await_change(queue);
    queue->running[slot] = entry;
    unlock(queue, entry);
    return entry ? entry->upload.record : NULL;
}

/* The nearest unfinished upload that the entry's offset has to wait for, or NULL. */
static struct entry *find_leader(const struct td_queue *queue, unsigned index)
{
    const struct entry *entry = entry_at(queue, index);
    while (index-- > 0) {
        struct entry *earlier = entry_at(queue, index);
        if (share_partition(entry, earlier) &&
            earlier->upload.assignment == entry->upload.assignment)
            return earlier;
    }
    return NULL;
}

void td_queue_finish(struct td_queue *queue, unsigned slot)
{
    lock(queue);
    struct entry *entry = g_steal_pointer(&queue->running[slot]);
    unsigned index = 0;
    g_ptr_array_find(queue->entries, entry, &index);
    struct entry *leader = find_leader(queue, index);
    if (leader) {
        rd_kafka_topic_partition_list_destroy(leader->upload.position);
        leader->upload.position = g_steal_pointer(&entry->upload.position);
        leader->followers += 1 + entry->followers;
    } else {
        td_consumer_commit(queue->consumer, &entry->upload); /* under the lock, so in order */
    }
    g_ptr_array_remove_index(queue->entries, index);
    unlock(queue, true);
}

void td_queue_set_aside(struct td_queue *queue, unsigned slot)
{
    lock(queue);
    struct entry *entry = g_steal_pointer(&queue->running[slot]);
    entry->started = 0;
    entry->was_set_aside = true;
    entry->due = g_get_monotonic_time() + SET_ASIDE_MS * G_TIME_SPAN_MILLISECOND;
    unlock(queue, true);
}

bool td_queue_is_empty(struct td_queue *queue)
{
    lock(queue);
    bool empty = queue->entries->len == 0;
    unlock(queue, false);
    return empty;
}

bool td_queue_is_contended(struct td_queue *queue)
{
    lock(queue);
    bool contended = queue->slots > 1 && queue->entries->len > 1;
    unlock(queue, false);
    return contended;
}
