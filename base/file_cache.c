#include "base/file_cache.h"

enum {
    MAX_FILES = 4096, /* Linux gives a process 65,530 mappings */
};

struct entry {
    char *name;
    GMappedFile *file;
};

struct td_file_cache {
    uint64_t size, max_size;
    GQueue entries;    /* the last used is first */
    GHashTable *links; /* of the queue, by name */
};

struct td_file_cache *td_file_cache_new(uint64_t max_size)
{
    struct td_file_cache *cache = g_new0(struct td_file_cache, 1);
    cache->max_size = max_size;
    cache->links = g_hash_table_new(g_str_hash, g_str_equal);
    return cache;
}

static void drop_oldest(struct td_file_cache *cache)
{
    struct entry *entry = g_queue_pop_tail(&cache->entries);
    g_hash_table_remove(cache->links, entry->name);
    cache->size -= g_mapped_file_get_length(entry->file);
    g_mapped_file_unref(entry->file);
    g_free(entry->name);
    g_free(entry);
}

void td_file_cache_free(struct td_file_cache *cache)
{
    if (!cache)
        return;
    while (cache->entries.length)
        drop_oldest(cache);
    g_hash_table_unref(cache->links);
    g_free(cache);
}

GMappedFile *td_file_cache_get(struct td_file_cache *cache, const char *name)
{
    GList *link = cache ? g_hash_table_lookup(cache->links, name) : NULL;
    if (!link)
        return NULL;
    g_queue_unlink(&cache->entries, link);
    g_queue_push_head_link(&cache->entries, link);
    return g_mapped_file_ref(((struct entry *)link->data)->file);
}

void td_file_cache_put(struct td_file_cache *cache, const char *name, GMappedFile *file)
{
    uint64_t size = g_mapped_file_get_length(file);
    if (!cache || size > cache->max_size || g_hash_table_contains(cache->links, name))
        return;
    while (size > cache->max_size - cache->size || cache->entries.length >= MAX_FILES)
        drop_oldest(cache);
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){g_strdup(name), g_mapped_file_ref(file)};
    g_queue_push_head(&cache->entries, entry);
    g_hash_table_insert(cache->links, entry->name, cache->entries.head);
    cache->size += size;
}
