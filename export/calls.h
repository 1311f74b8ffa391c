/* Call stacks merged by name: one call tree per event, whose first level is the processes.
 *
 * Each node has a weight for each of two sides, so a profile can hold a comparison.
 * It owns its memory and knows no SQL. One thread at a time. */
#ifndef TD_EXPORT_CALLS_H
#define TD_EXPORT_CALLS_H

#include "base/dict.h"
#include "base/map.h"

#include <glib.h>

enum td_side {
    TD_CANDIDATE, /* the only side, unless two are compared */
    TD_BASELINE,
    TD_SIDES,
};

/* Where in its source a function is, in one frame. Known by its number; 0 is nowhere. */
struct td_position {
    uint32_t file; /* for td_calls_text; empty if unknown */
    uint32_t is_inlined;
    int64_t line; /* 0 if unknown */
};

/* Nodes are known by their index. Index 0 is none. */
struct td_call {
    uint32_t name;     /* for td_calls_text */
    uint32_t position; /* the heaviest, if the node has several */
    uint32_t parent, first_child, next_sibling;
    uint32_t depth; /* 0 is the event, 1 a process, 2 an outermost function */
    int64_t self[TD_SIDES];
};

struct td_calls_event {
    const char *name;
    uint32_t root;
    uint32_t runs[TD_SIDES]; /* that recorded it */
    int64_t last_run[TD_SIDES];
};

struct td_calls {
    struct td_heap *heap;
    bool splits_by_position; /* set before anything is added: a node then has only one */
    struct td_dict names, positions;
    struct td_map children;         /* (parent, name and perhaps position) to node */
    struct td_map position_weights; /* (node, position) to weight */
    TD_VEC(struct td_call) nodes;
    TD_VEC(struct td_calls_event) events; /* in order of arrival */
    const char *losses[TD_SIDES];         /* a sentence on the side's lost samples, or NULL */
};

struct td_calls *td_calls_new(void);
void td_calls_free(struct td_calls *profile);
typedef struct td_calls td_calls;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_calls, td_calls_free)

/* Names are numbered from 0, and must be valid UTF-8. */
uint32_t td_calls_name(struct td_calls *profile, const char *text);
const char *td_calls_text(const struct td_calls *profile, uint32_t name);

uint32_t td_calls_position(struct td_calls *profile, const char *file, int64_t line,
                           bool is_inlined);
const struct td_position *td_calls_position_at(const struct td_calls *profile, uint32_t position);

/* The root of an event's tree. It also counts `run`, whose calls must follow one another. */
uint32_t td_calls_root(struct td_calls *profile, const char *event, enum td_side side, int64_t run);

/* Finds or makes a node. */
uint32_t td_calls_child(struct td_calls *profile, uint32_t parent, uint32_t name);

/* The same for a frame that is at `position` in a stack of this weight. */
uint32_t td_calls_child_at(struct td_calls *profile, uint32_t parent, uint32_t name,
                           uint32_t position, int64_t weight);

/* Adds to a node's own weight, which stops at INT64_MAX. */
void td_calls_add(struct td_calls *profile, uint32_t node, enum td_side side, int64_t weight);

/* Before writing: orders each node's children by name, so that output does not depend on the order
 * of input, and puts events without a stack last. */
void td_calls_finish(struct td_calls *profile);

/* The node after this one in its tree, callers before callees; 0 after the last. */
uint32_t td_calls_next(const struct td_calls *profile, uint32_t node);

/* What an event's periods are: "nanoseconds" or "count". */
const char *td_calls_unit(const char *event);

#endif
