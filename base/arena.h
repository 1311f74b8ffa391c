/* Many small allocations that end together. Whoever makes an arena resets or frees it, or leaves
 * that to the heap; callees only allocate. One thread at a time. */
#ifndef TD_ARENA_H
#define TD_ARENA_H

#include "base/heap.h"

struct td_arena {
    struct td_heap *heap;
    struct td_arena_page *page;
    uint8_t *next;
    size_t left;
};

static inline struct td_arena td_arena_make(struct td_heap *heap)
{
    return (struct td_arena){.heap = heap};
}

void td_arena_add_page(struct td_arena *arena, size_t size);

/* Uninitialised, aligned to 8, never NULL. */
static inline void *td_arena_alloc(struct td_arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size >= arena->left)
        td_arena_add_page(arena, size);
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

#define TD_ARENA_NEW(arena, type) \
    ((type *)memset(td_arena_alloc(arena, sizeof(type)), 0, sizeof(type)))

/* The copy is followed by a NUL. "No value" stays so. */
struct td_bytes td_arena_copy(struct td_arena *arena, struct td_bytes bytes);
struct td_bytes td_arena_printf(struct td_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Both end every allocation and leave the arena usable; reset keeps a page for reuse. */
void td_arena_reset(struct td_arena *arena);
void td_arena_free(struct td_arena *arena);

#endif
