/* An address space: which mapping holds each address. A later mapping replaces the parts of
 * earlier ones that it covers. A mapping is whatever struct the caller keeps for it.
 *
 * Mapping and finding take logarithmic time and a copy takes constant time, because copies share
 * what neither has changed. Zero-initialised, a space is empty. One thread at a time. */
#ifndef TD_SPACE_H
#define TD_SPACE_H

#include "base/arena.h"

/* What spaces that are copied from one another have in common. */
struct td_space_pool {
    struct td_arena arena;
    uint64_t last_stamp;
};

struct td_space {
    struct td_boundary *root;
    uint64_t version; /* spaces of one pool with equal versions are equal: a key for caches */
    uint64_t owner;   /* the stamp on the nodes that no copy shares; 0 if there are none */

    /* Of a process: the functions in its anonymous memory, or NULL. perf/jit.h keeps them. */
    struct td_space *jit_code, *inherited_jit_code;
};

/* Gives `size` bytes from `start` to `mapping`, which is borrowed, or to nothing if it is NULL. */
void td_space_map(struct td_space_pool *pool, struct td_space *space, uint64_t start, uint64_t size,
                  const void *mapping);

/* NULL if nothing is mapped there. */
const void *td_space_find(const struct td_space *space, uint64_t address);

/* Later changes to either do not show in the other. */
struct td_space td_space_copy(struct td_space *space);

#endif
