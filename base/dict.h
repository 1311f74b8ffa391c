/* A dictionary from byte strings to values of fixed size, numbered from 0 in order of arrival.
 *
 * Keys are copied. Entries never move. One thread at a time, or many that
 * only read. */
#ifndef TD_DICT_H
#define TD_DICT_H

#include "base/arena.h"

struct td_dict {
    struct td_arena arena;
    TD_VEC(struct td_dict_entry *) entries;
    struct td_dict_slot *slots;
    size_t capacity, value_size;
};

struct td_dict td_dict_make(struct td_heap *heap, size_t value_size);

/* The key's value, zeroed if the key is new. `added` may be NULL. */
void *td_dict_put(struct td_dict *dict, struct td_bytes key, bool *added);

/* NULL if the key is absent. */
void *td_dict_find(const struct td_dict *dict, struct td_bytes key);

static inline size_t td_dict_count(const struct td_dict *dict)
{
    return dict->entries.count;
}

void *td_dict_at(const struct td_dict *dict, size_t id);

/* Forgets every entry and releases the memory. */
void td_dict_clear(struct td_dict *dict);

/* The key (aligned to 8, followed by a NUL) and the number of a value from this dictionary. */
struct td_bytes td_dict_key(const void *value);
uint32_t td_dict_id(const void *value);

#endif
