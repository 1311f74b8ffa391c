/* The memory of one job: counted against a budget, and freed all at once.
 *
 * Arenas, vectors, maps and dictionaries draw on a heap, so none of them needs a destructor.
 * Allocation does not fail. Going over the budget is noticed at the decoder's next checkpoint
 * (td_trace_check), which keeps error paths out of the state machines. In return, no caller may
 * allocate by a number from the input that the input's own size does not bound.
 *
 * The system may give less than the budget, as under `ulimit -v`. The heap then counts as over its
 * budget while there is still room to reach the checkpoint.
 *
 * A heap is safe on any thread. What is built on it belongs to one thread at a time. */
#ifndef TD_HEAP_H
#define TD_HEAP_H

#include "base/bytes.h"

#include <stdlib.h>

struct td_heap;

struct td_heap *td_heap_new(uint64_t budget);
void td_heap_free(struct td_heap *heap);

/* Whether the heap has ever been, or with `more` bytes would be, over its budget. */
bool td_heap_exceeded(const struct td_heap *heap, size_t more);

/* Whether it was the system, and not the budget, that had too little. */
bool td_heap_starved(const struct td_heap *heap);

uint64_t td_heap_left(const struct td_heap *heap);

/* A random number per heap, so that input cannot be made to collide in hash tables. */
uint64_t td_heap_seed(const struct td_heap *heap);

void *td_heap_zeroed(struct td_heap *heap, size_t size);
void *td_heap_resize(struct td_heap *heap, void *memory, size_t size); /* as realloc */
void td_heap_release(struct td_heap *heap, void *memory);              /* optional, early */

/* A growing array; zero-initialised it is empty. Growing moves the items. */
#define TD_VEC(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define TD_VEC_RESERVE(heap, vec, wanted)                                                   \
    ((wanted) > (vec)->capacity || !(vec)->items                                            \
         ? (void)((vec)->items = td_heap_grow(heap, (vec)->items, &(vec)->capacity, wanted, \
                                              sizeof(__typeof__(*(vec)->items))))           \
         : (void)0)

/* The new, uninitialised last item, to assign to: TD_VEC_PUSH(heap, &vec) = item; */
#define TD_VEC_PUSH(heap, vec) \
    (*(TD_VEC_RESERVE(heap, vec, (vec)->count + 1), &(vec)->items[(vec)->count++]))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare
#define TD_VEC_APPEND(heap, vec, from, added)                        \
    ((added) ? (TD_VEC_RESERVE(heap, vec, (vec)->count + (added)),   \
                memcpy((vec)->items + (vec)->count, from,            \
                       (added) * sizeof(__typeof__(*(vec)->items))), \
                (void)((vec)->count += (added)))                     \
             : (void)0)

/* The item at `index`; if the array is shorter, it is first extended with zeroed items. */
#define TD_VEC_AT(heap, vec, index)                                                             \
    (*((index) >= (vec)->count                                                                  \
           ? (void)((vec)->items =                                                              \
                        td_heap_extend(heap, (vec)->items, &(vec)->count, &(vec)->capacity,     \
                                       (size_t)(index) + 1, sizeof(__typeof__(*(vec)->items)))) \
           : (void)0,                                                                           \
       &(vec)->items[index]))

#define TD_VEC_EACH(item, vec)                             \
    for (__typeof__((vec)->items + 0) item = (vec)->items; \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)
// NOLINTEND(bugprone-macro-parentheses)

#define TD_VEC_SORT(vec, compare)                                                                 \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare) \
                  : (void)0)

/* -1, 0 or 1, for comparison functions. */
#define TD_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* For the macros above. "Cold" keeps their callers' usual path short. */
__attribute__((cold)) void *td_heap_grow(struct td_heap *heap, void *items, size_t *capacity,
                                         size_t wanted, size_t item_size);
__attribute__((cold)) void *td_heap_extend(struct td_heap *heap, void *items, size_t *count,
                                           size_t *capacity, size_t wanted, size_t item_size);

/* Whether a hash table must double before it takes another entry. Doubling touches all of the new
 * memory, so a table that the budget has no room for gets fuller instead, until the checkpoint. */
#define TD_MUST_GROW(heap, count, capacity, slot_size) \
    ((count)*3 >= (capacity)*2 && td_heap_lets_grow(heap, count, capacity, slot_size))

bool td_heap_lets_grow(struct td_heap *heap, size_t count, size_t capacity, size_t slot_size);

#endif
