#include "base/heap.h"

#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>

struct allocation {
    struct allocation *previous, *next;
    size_t size;
    max_align_t memory[];
};

struct td_heap {
    pthread_mutex_t lock;
    struct allocation *newest;
    uint64_t budget, seed;
    _Atomic uint64_t used;
    atomic_bool exceeded;
};

struct td_heap *td_heap_new(uint64_t budget)
{
    struct td_heap *heap = g_new0(struct td_heap, 1);
    pthread_mutex_init(&heap->lock, NULL);
    heap->budget = budget;
    heap->seed = (uint64_t)g_random_int() << 32 | g_random_int();
    return heap;
}

void td_heap_free(struct td_heap *heap)
{
    for (struct allocation *at = heap->newest, *next = NULL; at; at = next) {
        next = at->next;
        g_free(at);
    }
    pthread_mutex_destroy(&heap->lock);
    g_free(heap);
}

bool td_heap_exceeded(const struct td_heap *heap, size_t more)
{
    return heap->exceeded || more > heap->budget || heap->used > heap->budget - more;
}

uint64_t td_heap_left(const struct td_heap *heap)
{
    return heap->exceeded ? 0 : heap->budget - heap->used;
}

uint64_t td_heap_seed(const struct td_heap *heap)
{
    return heap->seed;
}

static void *adopt(struct td_heap *heap, struct allocation *allocation, size_t size)
{
    pthread_mutex_lock(&heap->lock);
    *allocation = (struct allocation){.next = heap->newest, .size = size};
    if (heap->newest)
        heap->newest->previous = allocation;
    heap->newest = allocation;
    heap->used += sizeof *allocation + size;
    if (heap->used > heap->budget)
        heap->exceeded = true;
    pthread_mutex_unlock(&heap->lock);
    return allocation->memory;
}

static struct allocation *disown(struct td_heap *heap, void *memory)
{
    if (!memory)
        return NULL;
    struct allocation *allocation = (void *)((char *)memory - offsetof(struct allocation, memory));
    pthread_mutex_lock(&heap->lock);
    *(allocation->previous ? &allocation->previous->next : &heap->newest) = allocation->next;
    if (allocation->next)
        allocation->next->previous = allocation->previous;
    heap->used -= sizeof *allocation + allocation->size;
    pthread_mutex_unlock(&heap->lock);
    return allocation;
}

void *td_heap_zeroed(struct td_heap *heap, size_t size)
{
    return adopt(heap, g_malloc0(sizeof(struct allocation) + size), size);
}

void *td_heap_resize(struct td_heap *heap, void *memory, size_t size)
{
    return adopt(heap, g_realloc(disown(heap, memory), sizeof(struct allocation) + size), size);
}

void td_heap_release(struct td_heap *heap, void *memory)
{
    g_free(disown(heap, memory));
}

void *td_heap_grow(struct td_heap *heap, void *items, size_t *capacity, size_t wanted,
                   size_t item_size)
{
    *capacity = MAX(wanted, MAX(4, *capacity * 2));
    return td_heap_resize(heap, items, *capacity * item_size);
}
