/* A hash map from a pair of integers to a value of fixed size, held in place.
 *
 * A value's address is good until the next put or remove. One thread at a time, or many that
 * only find. */
#ifndef TD_MAP_H
#define TD_MAP_H

#include "base/heap.h"

struct td_map {
    struct td_heap *heap;
    uint8_t *slots;
    size_t slot_size, capacity, count;
    uint64_t seed;
};

struct td_map td_map_make(struct td_heap *heap, size_t value_size);

/* NULL if the key is absent. */
void *td_map_find(const struct td_map *map, uint64_t key1, uint64_t key2);

/* The key's value, zeroed if the key is new. */
void *td_map_put(struct td_map *map, uint64_t key1, uint64_t key2);

/* Removes the entry that find or put returned. */
void td_map_remove(struct td_map *map, void *value);

/* Empties the map into a sorted array (so values must be a multiple of 8 bytes). There is no other
 * way to visit them: the map's own order is random and must never reach a table. */
void *td_map_drain(struct td_map *map, int (*compare)(const void *, const void *), size_t *count);

#endif
