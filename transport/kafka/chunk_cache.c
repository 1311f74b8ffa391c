#include "transport/kafka/chunk_cache.h"

#include "base/heap.h"
#include "base/spool.h"

#include <sys/statvfs.h>
#include <unistd.h>

enum {
    MAX_ENTRIES = 65536, /* about 12 MB, for 48 GiB of traces */
    MAX_RING_SIZE = 1 << 30,
    FREE_SPACE_PER_RING_BYTE = 8, /* the jobs' own files come first */
};

struct entry {
    int32_t partition;
    int64_t offset;
    int64_t from; /* no record lies from here up to `offset`: markers of transactions do */
    char key[TD_CHUNK_KEY_SIZE];
    int64_t index;     /* -1 if the record is no chunk */
    int64_t stored_at; /* the value's place among all bytes that the ring took, or -1 */
    size_t size;
    GList age; /* its link in `by_age` */
};

struct td_chunk_cache {
    GMutex lock;
    GCond released;
    GTree *entries; /* by partition and offset */
    GQueue by_age;
    GPtrArray *claims;

    int ring; /* a file in which new values overwrite the oldest, or -1 */
    int64_t ring_size, ring_end;
    unsigned stored; /* entries that have a `stored_at` */
};

static int compare_places(const void *first, const void *second, G_GNUC_UNUSED void *unused)
{
    const struct entry *a = first, *b = second;
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    return TD_COMPARE(a->offset, b->offset);
}

struct td_chunk_cache *td_chunk_cache_new(const char *spool_dir)
{
    struct td_chunk_cache *cache = g_new0(struct td_chunk_cache, 1);
    g_mutex_init(&cache->lock);
    g_cond_init(&cache->released);
    cache->entries = g_tree_new_full(compare_places, NULL, g_free, NULL);
    cache->claims = g_ptr_array_new();

    struct td_error ignored; /* a job reports it, for its own file */
    struct statvfs disk;
    cache->ring = spool_dir ? td_spool_open(spool_dir, &ignored) : -1;
    if (cache->ring >= 0 && fstatvfs(cache->ring, &disk) == 0)
        cache->ring_size = (int64_t)MIN(disk.f_bavail * disk.f_frsize / FREE_SPACE_PER_RING_BYTE,
                                        (uint64_t)MAX_RING_SIZE);
    return cache;
}

void td_chunk_cache_free(struct td_chunk_cache *cache)
{
    if (!cache)
        return;
    if (cache->ring >= 0)
        close(cache->ring);
    g_ptr_array_unref(cache->claims);
    g_tree_unref(cache->entries);
    g_cond_clear(&cache->released);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

static int64_t index_header(const rd_kafka_message_t *record)
{
    rd_kafka_headers_t *headers;
    const void *text;
    size_t size;
    int64_t index;
    bool valid = !rd_kafka_message_headers(record, &headers) &&
                 !rd_kafka_header_get_last(headers, TD_CHUNK_INDEX_HEADER, &text, &size) &&
                 td_parse_int(td_bytes(text, size), &index) && index >= 0;
    return valid ? index : -1;
}

int64_t td_chunk_index(const rd_kafka_message_t *record, const struct td_chunk_range *range)
{
    return td_bytes_is(td_bytes(record->key, record->key_len), range->key) ? index_header(record)
                                                                           : -1;
}

static void store_value(struct td_chunk_cache *cache, struct entry *entry, struct td_bytes value)
{
    int64_t size = (int64_t)value.size, at = cache->ring_end;
    if (!size || size > cache->ring_size)
        return;
    int64_t room = cache->ring_size - at % cache->ring_size;
    if (size > room)
        at += room;
    cache->ring_end = at + size; /* a write that fails may still overwrite something */
    if (pwrite(cache->ring, value.data, value.size, at % cache->ring_size) != size)
        return;
    entry->stored_at = at;
    entry->size = value.size;
    cache->stored++;
}

static bool has_value(const struct td_chunk_cache *cache, const struct entry *entry)
{
    return entry->stored_at >= 0 && entry->stored_at >= cache->ring_end - cache->ring_size;
}

static void drop_value(struct td_chunk_cache *cache, struct entry *entry)
{
    if (entry->stored_at < 0)
        return;
    entry->stored_at = -1;
    if (--cache->stored == 0 && ftruncate(cache->ring, 0) == 0)
        cache->ring_end = 0;
}

static GBytes *take_value(struct td_chunk_cache *cache, struct entry *entry)
{
    g_autofree void *data = g_malloc(entry->size);
    ssize_t size = pread(cache->ring, data, entry->size, entry->stored_at % cache->ring_size);
    drop_value(cache, entry);
    return size == (ssize_t)entry->size ? g_bytes_new_take(g_steal_pointer(&data), entry->size)
                                        : NULL;
}

static void remove_entry(struct td_chunk_cache *cache, struct entry *entry)
{
    drop_value(cache, entry);
    g_queue_unlink(&cache->by_age, &entry->age);
    g_tree_remove(cache->entries, entry);
}

static bool is_of(const struct entry *entry, const struct td_chunk_range *range)
{
    return entry->index >= 0 && g_str_equal(entry->key, range->key);
}

static void add_entry(struct td_chunk_cache *cache, const struct td_chunk_range *range,
                      int64_t from, const rd_kafka_message_t *record)
{
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){.partition = range->partition,
                            .offset = record->offset,
                            .from = from,
                            .index = -1,
                            .stored_at = -1,
                            .age.data = entry};
    if (record->key_len && record->key_len < sizeof entry->key &&
        !memchr(record->key, 0, record->key_len)) {
        memcpy(entry->key, record->key, record->key_len);
        entry->index = index_header(record);
    }

    struct entry *replaced = g_tree_lookup(cache->entries, entry);
    if (replaced || cache->by_age.length == MAX_ENTRIES)
        remove_entry(cache, replaced ? replaced : g_queue_peek_head(&cache->by_age));
    if (entry->index >= 0 && !is_of(entry, range))
        store_value(cache, entry, td_bytes(record->payload, record->len));
    g_tree_insert(cache->entries, entry, entry);
    g_queue_push_tail_link(&cache->by_age, &entry->age);
}

/* The partition's first entry at or after the offset, or NULL. */
static struct entry *entry_from(struct td_chunk_cache *cache, int32_t partition, int64_t offset)
{
    GTreeNode *node = g_tree_lower_bound(cache->entries,
                                         &(struct entry){.partition = partition, .offset = offset});
    struct entry *entry = node ? g_tree_node_value(node) : NULL;
    return entry && entry->partition == partition ? entry : NULL;
}

static bool spares_a_fetch(const struct td_chunk_cache *cache, const struct entry *entry,
                           const struct td_chunk_range *range)
{
    return !is_of(entry, range) || has_value(cache, entry);
}

bool td_chunk_cache_take(struct td_chunk_cache *cache, const struct td_chunk_range *range,
                         int64_t offset, struct td_known_record *record)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->lock);
    struct entry *entry = entry_from(cache, range->partition, offset);
    if (!entry || entry->from > offset || !spares_a_fetch(cache, entry, range))
        return false;
    *record = (struct td_known_record){.offset = entry->offset, .index = -1};
    if (!is_of(entry, range))
        return true;
    record->index = entry->index;
    record->value = take_value(cache, entry);
    return record->value;
}

/* How many of these offsets come before the first that is claimed. */
static int64_t count_unclaimed(const struct td_chunk_cache *cache, struct td_chunk_claim wish)
{
    for (unsigned i = 0; i < cache->claims->len; i++) {
        const struct td_chunk_claim *other = cache->claims->pdata[i];
        if (other->partition == wish.partition && other->first + other->count > wish.first)
            wish.count = MIN(wish.count, MAX(other->first - wish.first, 0));
    }
    return wish.count;
}

bool td_chunk_cache_claim(struct td_chunk_cache *cache, const struct td_chunk_range *range,
                          struct td_chunk_claim *claim)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->lock);
    claim->count = count_unclaimed(cache, *claim);
    for (const struct entry *entry = entry_from(cache, claim->partition, claim->first);
         entry && entry->from < claim->first + claim->count;
         entry = entry_from(cache, claim->partition, entry->offset + 1))
        if (spares_a_fetch(cache, entry, range))
            claim->count = MAX(entry->from - claim->first, 0);
    if (claim->count)
        g_ptr_array_add(cache->claims, claim);
    return claim->count;
}

void td_chunk_cache_release(struct td_chunk_cache *cache, const struct td_chunk_range *range,
                            struct td_chunk_claim *claim, const GPtrArray *records)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->lock);
    int64_t from = claim->first;
    for (unsigned i = 0; records && i < records->len; i++) {
        const rd_kafka_message_t *record = records->pdata[i];
        add_entry(cache, range, from, record);
        from = record->offset + 1;
    }
    g_ptr_array_remove_fast(cache->claims, claim);
    claim->count = 0;
    g_cond_broadcast(&cache->released);
}

void td_chunk_cache_wait(struct td_chunk_cache *cache, int32_t partition, int64_t offset)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->lock);
    if (!count_unclaimed(cache, (struct td_chunk_claim){partition, offset, 1}))
        g_cond_wait_until(&cache->released, &cache->lock,
                          g_get_monotonic_time() + TD_KAFKA_TICK_MS * G_TIME_SPAN_MILLISECOND);
}

void td_chunk_cache_forget(struct td_chunk_cache *cache, const struct td_chunk_range *range)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->lock);
    struct entry *entry;
    while ((entry = entry_from(cache, range->partition, range->first_offset)) &&
           entry->from <= range->last_offset)
        remove_entry(cache, entry);
}

void td_chunk_cache_drop_values(struct td_chunk_cache *cache)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->lock);
    for (const GList *link = cache->by_age.head; link; link = link->next)
        drop_value(cache, link->data);
}
