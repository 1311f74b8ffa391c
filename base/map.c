/* Open addressing with linear probing; removal shifts entries back, so there are no tombstones. */
#include "base/map.h"

struct slot {
    uint64_t hash; /* 0 when empty */
    uint64_t key1, key2;
    uint8_t value[];
};

struct td_map td_map_make(struct td_heap *heap, size_t value_size)
{
    return (struct td_map){.heap = heap,
                           .slot_size = sizeof(struct slot) + ((value_size + 7) & ~(size_t)7),
                           .seed = td_heap_seed(heap)};
}

static uint64_t mix(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
}

static uint64_t hash_of(const struct td_map *map, uint64_t key1, uint64_t key2)
{
    return mix(mix(mix(key1 ^ map->seed) + key2)) | 1ULL << 63;
}

static struct slot *slot_at(const struct td_map *map, size_t index)
{
    return (struct slot *)(map->slots + (index & (map->capacity - 1)) * map->slot_size);
}

/* The key's slot, or the empty one where it belongs. */
static struct slot *probe(const struct td_map *map, uint64_t hash, uint64_t key1, uint64_t key2)
{
    for (size_t i = hash;; i++) {
        struct slot *slot = slot_at(map, i);
        if (!slot->hash || (slot->key1 == key1 && slot->key2 == key2))
            return slot;
    }
}

static void grow(struct td_map *map)
{
    struct td_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->slots = td_heap_zeroed(map->heap, map->capacity * map->slot_size);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct slot *slot = slot_at(&old, i);
        if (slot->hash)
            memcpy(probe(map, slot->hash, slot->key1, slot->key2), slot, map->slot_size);
    }
    td_heap_release(map->heap, old.slots);
}

void *td_map_find(const struct td_map *map, uint64_t key1, uint64_t key2)
{
    if (!map->count)
        return NULL;
    struct slot *slot = probe(map, hash_of(map, key1, key2), key1, key2);
    return slot->hash ? slot->value : NULL;
}

void *td_map_put(struct td_map *map, uint64_t key1, uint64_t key2)
{
    if (TD_MUST_GROW(map->heap, map->count, map->capacity, map->slot_size))
        grow(map);
    uint64_t hash = hash_of(map, key1, key2);
    struct slot *slot = probe(map, hash, key1, key2);
    if (!slot->hash) {
        *slot = (struct slot){hash, key1, key2};
        map->count++;
    }
    return slot->value;
}

void td_map_remove(struct td_map *map, void *value)
{
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)((uint8_t *)value - map->slots) / map->slot_size;
    for (size_t i = hole + 1; slot_at(map, i)->hash; i++) {
        size_t distance_from_home = (i - slot_at(map, i)->hash) & mask;
        if (distance_from_home >= i - hole) {
            memcpy(slot_at(map, hole), slot_at(map, i), map->slot_size);
            hole = i;
        }
    }
    memset(slot_at(map, hole), 0, map->slot_size);
    map->count--;
}

void *td_map_drain(struct td_map *map, int (*compare)(const void *, const void *), size_t *count)
{
    size_t value_size = map->slot_size - sizeof(struct slot);
    uint8_t *values = td_heap_zeroed(map->heap, map->count * value_size);
    *count = 0;
    for (size_t i = 0; i < map->capacity; i++)
        if (slot_at(map, i)->hash)
            memcpy(values + (*count)++ * value_size, slot_at(map, i)->value, value_size);
    qsort(values, *count, value_size, compare);
    td_heap_release(map->heap, map->slots);
    *map = td_map_make(map->heap, value_size);
    return values;
}
