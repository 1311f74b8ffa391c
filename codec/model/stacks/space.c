/* A treap of the addresses at which the mapping changes, copied on write. Priorities come from the
 * heap's random seed, so no input can unbalance it. */
#include "codec/model/stacks/space.h"

#include <xxhash.h>

struct td_boundary {
    uint64_t address;
    const void *mapping; /* from here to the next boundary */
    uint64_t priority, owner;
    struct td_boundary *below, *above;
};

struct edit {
    struct td_arena *arena;
    uint64_t owner;
};

struct halves {
    struct td_boundary *below, *above;
};

static struct td_boundary *new_boundary(struct edit edit, uint64_t address, const void *mapping)
{
    uint64_t seed = td_heap_seed(edit.arena->heap);
    struct td_boundary *node = td_arena_alloc(edit.arena, sizeof *node);
    *node = (struct td_boundary){.address = address,
                                 .mapping = mapping,
                                 .priority = XXH64(&address, sizeof address, seed),
                                 .owner = edit.owner};
    return node;
}

static struct td_boundary *writable(struct edit edit, struct td_boundary *node)
{
    if (node->owner == edit.owner)
        return node;
    struct td_boundary *copy = td_arena_alloc(edit.arena, sizeof *copy);
    *copy = *node;
    copy->owner = edit.owner;
    return copy;
}

/* A boundary at `address` itself is in neither half. */
static struct halves split(struct edit edit, struct td_boundary *node, uint64_t address)
{
    struct halves halves;
    struct td_boundary **below = &halves.below, **above = &halves.above;
    while (node && node->address != address) {
        node = writable(edit, node);
        if (node->address < address) {
            *below = node;
            below = &node->above;
            node = node->above;
        } else {
            *above = node;
            above = &node->below;
            node = node->below;
        }
    }
    *below = node ? node->below : NULL;
    *above = node ? node->above : NULL;
    return halves;
}

static struct td_boundary *join(struct edit edit, struct td_boundary *below,
                                struct td_boundary *above)
{
    struct td_boundary *root = NULL, **link = &root;
    while (below && above) {
        if (below->priority > above->priority) {
            *link = writable(edit, below);
            link = &(*link)->above;
            below = *link;
        } else {
            *link = writable(edit, above);
            link = &(*link)->below;
            above = *link;
        }
    }
    *link = below ? below : above;
    return root;
}

void td_space_map(struct td_space_pool *pool, struct td_space *space, uint64_t start, uint64_t size,
                  const void *mapping)
{
    if (!size)
        return;
    space->version = ++pool->last_stamp;
    if (!space->owner)
        space->owner = space->version;
    struct edit edit = {&pool->arena, space->owner};

    uint64_t end = start + size;
    const void *at_end = td_space_find(space, end);
    struct halves old = split(edit, space->root, start);
    space->root = join(edit, old.below, new_boundary(edit, start, mapping));
    if (end > start) { /* otherwise it reaches the top of memory */
        space->root = join(edit, space->root, new_boundary(edit, end, at_end));
        space->root = join(edit, space->root, split(edit, old.above, end).above);
    }
}

const void *td_space_find(const struct td_space *space, uint64_t address)
{
    const void *mapping = NULL;
    for (const struct td_boundary *node = space->root; node;) {
        if (node->address <= address) {
            mapping = node->mapping;
            node = node->above;
        } else {
            node = node->below;
        }
    }
    return mapping;
}

struct td_space td_space_copy(struct td_space *space)
{
    space->owner = 0;
    return *space;
}
