#include "base/dict.h"

#include <xxhash.h>

struct td_dict_entry {
    struct td_bytes key;
    uint64_t id;
    uint8_t value[];
};

struct td_dict_slot {
    uint64_t hash;
    struct td_dict_entry *entry; /* NULL when empty */
};

struct td_dict td_dict_make(struct td_heap *heap, size_t value_size)
{
    return (struct td_dict){.arena = td_arena_make(heap), .value_size = value_size};
}

static uint64_t hash_of(const struct td_dict *dict, struct td_bytes key)
{
    return XXH3_64bits_withSeed(key.data, key.size, td_heap_seed(dict->arena.heap));
}

/* The key's slot, or the empty one where it belongs. */
static struct td_dict_slot *probe(const struct td_dict *dict, uint64_t hash, struct td_bytes key)
{
    for (size_t i = hash;; i++) {
        struct td_dict_slot *slot = &dict->slots[i & (dict->capacity - 1)];
        if (!slot->entry || (slot->hash == hash && td_bytes_equal(slot->entry->key, key)))
            return slot;
    }
}

static void grow(struct td_dict *dict)
{
    struct td_dict_slot *old = dict->slots;
    size_t old_capacity = dict->capacity;
    dict->capacity = old_capacity ? old_capacity * 2 : 16;
    dict->slots = td_heap_zeroed(dict->arena.heap, dict->capacity * sizeof *dict->slots);
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].entry)
            *probe(dict, old[i].hash, old[i].entry->key) = old[i];
    td_heap_release(dict->arena.heap, old);
}

static struct td_dict_entry *add_entry(struct td_dict *dict, struct td_bytes key)
{
    size_t size = sizeof(struct td_dict_entry) + dict->value_size;
    struct td_dict_entry *entry = memset(td_arena_alloc(&dict->arena, size), 0, size);
    entry->key = td_arena_copy(&dict->arena, key.data ? key : td_str(""));
    entry->id = dict->entries.count;
    TD_VEC_PUSH(dict->arena.heap, &dict->entries) = entry;
    return entry;
}

void *td_dict_put(struct td_dict *dict, struct td_bytes key, bool *added)
{
    if (TD_MUST_GROW(dict->arena.heap, dict->entries.count, dict->capacity, sizeof *dict->slots))
        grow(dict);
    uint64_t hash = hash_of(dict, key);
    struct td_dict_slot *slot = probe(dict, hash, key);
    if (added)
        *added = !slot->entry;
    if (!slot->entry)
        *slot = (struct td_dict_slot){hash, add_entry(dict, key)};
    return slot->entry->value;
}

void *td_dict_find(const struct td_dict *dict, struct td_bytes key)
{
    if (!dict->capacity)
        return NULL;
    struct td_dict_entry *entry = probe(dict, hash_of(dict, key), key)->entry;
    return entry ? entry->value : NULL;
}

void *td_dict_at(const struct td_dict *dict, size_t id)
{
    return dict->entries.items[id]->value;
}

static const struct td_dict_entry *entry_of(const void *value)
{
    return (const void *)((const char *)value - offsetof(struct td_dict_entry, value));
}

struct td_bytes td_dict_key(const void *value)
{
    return entry_of(value)->key;
}

uint32_t td_dict_id(const void *value)
{
    return (uint32_t)entry_of(value)->id;
}

void td_dict_clear(struct td_dict *dict)
{
    struct td_heap *heap = dict->arena.heap;
    td_arena_free(&dict->arena);
    td_heap_release(heap, dict->entries.items);
    td_heap_release(heap, dict->slots);
    *dict = td_dict_make(heap, dict->value_size);
}
