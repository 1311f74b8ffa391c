#include "base/arena.h"

#include <glib.h>
#include <stdarg.h>

/* Pages double, so that a small arena stays small and a big one allocates rarely. */
enum {
    FIRST_PAGE = 1024,
    LARGEST_PAGE = 256 * 1024,
};

struct td_arena_page {
    struct td_arena_page *older;
    size_t size;
    uint8_t memory[];
};

static void start_page(struct td_arena *arena, struct td_arena_page *page)
{
    arena->page = page;
    arena->next = page->memory;
    arena->left = page->size;
}

void td_arena_add_page(struct td_arena *arena, size_t size)
{
    size = MAX(size, arena->page ? MIN(arena->page->size * 2, LARGEST_PAGE) : FIRST_PAGE);
    struct td_arena_page *page = td_heap_resize(arena->heap, NULL, sizeof *page + size);
    *page = (struct td_arena_page){arena->page, size};
    start_page(arena, page);
}

struct td_bytes td_arena_copy(struct td_arena *arena, struct td_bytes bytes)
{
    if (!bytes.data)
        return bytes;
    uint8_t *copy = memcpy(td_arena_alloc(arena, bytes.size + 1), bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return td_bytes(copy, bytes.size);
}

struct td_bytes td_arena_printf(struct td_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return td_arena_copy(arena, td_str(text));
}

static void release_pages(struct td_heap *heap, struct td_arena_page *page)
{
    for (struct td_arena_page *older = NULL; page; page = older) {
        older = page->older;
        td_heap_release(heap, page);
    }
}

void td_arena_reset(struct td_arena *arena)
{
    if (!arena->page)
        return;
    release_pages(arena->heap, arena->page->older);
    arena->page->older = NULL;
    start_page(arena, arena->page);
}

void td_arena_free(struct td_arena *arena)
{
    release_pages(arena->heap, arena->page);
    *arena = td_arena_make(arena->heap);
}
