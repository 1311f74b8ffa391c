#include "base/heap.h"

#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
    PROBE_INTERVAL = 4 << 20, /* of growth, between two questions to the system */
    SPARE_ROOM = 32 << 20,    /* for the way to a checkpoint, and for what is not on a heap */
};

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
    uint64_t probed_at; /* `used` when the system was last asked for room */
    size_t largest;     /* of the allocations that made it ask */
    atomic_bool exceeded, starved;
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

bool td_heap_starved(const struct td_heap *heap)
{
    return heap->starved;
}

uint64_t td_heap_left(const struct td_heap *heap)
{
    return heap->exceeded ? 0 : heap->budget - heap->used;
}

uint64_t td_heap_seed(const struct td_heap *heap)
{
    return heap->seed;
}

/* A mapping that is never touched costs nothing, but counts against the process's limits. */
static bool system_has_room(size_t size)
{
    void *probe = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return probe != MAP_FAILED && munmap(probe, size) == 0;
}

/* After an allocation of `size`. Arrays double, so the next may be twice as large. */
static void check_room(struct td_heap *heap, size_t size)
{
    if (heap->used > heap->budget)
        heap->exceeded = true;
    if (heap->exceeded || heap->used < heap->probed_at + PROBE_INTERVAL)
        return;
    heap->probed_at = heap->used;
    heap->largest = MAX(heap->largest, size);
    if (!system_has_room(SPARE_ROOM + MIN(2 * heap->largest, heap->budget - heap->used)))
        heap->starved = heap->exceeded = true;
}

static void *adopt(struct td_heap *heap, struct allocation *allocation, size_t size)
{
    pthread_mutex_lock(&heap->lock);
    *allocation = (struct allocation){.next = heap->newest, .size = size};
    if (heap->newest)
        heap->newest->previous = allocation;
    heap->newest = allocation;
    heap->used += sizeof *allocation + size;
    check_room(heap, size);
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

void *td_heap_extend(struct td_heap *heap, void *items, size_t *count, size_t *capacity,
                     size_t wanted, size_t item_size)
{
    if (wanted > *capacity)
        items = td_heap_grow(heap, items, capacity, wanted, item_size);
    memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return items;
}

bool td_heap_lets_grow(struct td_heap *heap, size_t count, size_t capacity, size_t slot_size)
{
    if (!td_heap_exceeded(heap, 2 * capacity * slot_size))
        return true;
    heap->exceeded = true;
    return count + 1 >= capacity - capacity / 16;
}
