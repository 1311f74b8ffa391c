/* Allocation sites: the innermost function of a stack that is not part of an allocator, under its
 * stable name. Tables native_hook_site and allocation_site. The decoding thread only. */
#ifndef TD_STACK_SITES_H
#define TD_STACK_SITES_H

#include "codec/model/stacks/stacks.h"

enum {
    TD_MAX_SITES = 1000, /* stored per kind by live bytes, and as many by allocated bytes */
};

/* Sizes come from the input; this holds any sum of them. Arenas align to 8. */
__extension__ typedef __int128 td_sum __attribute__((aligned(8)));

/* For an I64 column: NULL, and counted, if it is beyond a bigint. */
int64_t td_sum_cell(struct td_trace *trace, const char *subject, td_sum sum);

struct td_usage {
    td_sum allocated_bytes, allocated_count, live_bytes, live_count;
};

void td_usage_add(struct td_usage *sum, struct td_usage more);

/* The start of a table of usage, and its cells. */
#define TD_USAGE_COLUMNS(X) \
    X(TEXT, process)        \
    X(I16, kind)            \
    X(I64, allocated_bytes) \
    X(I64, allocated_count) \
    X(I64, live_bytes)      \
    X(I64, live_count)
#define TD_USAGE_CELLS(trace, table, usage)                                 \
    .allocated_bytes = td_sum_cell(trace, #table, (usage).allocated_bytes), \
    .allocated_count = td_sum_cell(trace, #table, (usage).allocated_count), \
    .live_bytes = td_sum_cell(trace, #table, (usage).live_bytes),           \
    .live_count = td_sum_cell(trace, #table, (usage).live_count)

/* What a process allocated of one kind, in one of nativehook's stacks. */
struct td_allocating_stack {
    struct td_bytes process; /* its stable name */
    uint16_t kind;
    int64_t callchain_id; /* or TD_NULL */
    struct td_usage usage;
};

void td_sites_add(struct td_stacks *stacks, struct td_allocating_stack allocating);

/* Whether stored symbols apply to any of nativehook's locations. */
bool td_sites_may_change(const struct td_stacks *stacks);

/* If so, stores what was added. */
void td_sites_write_input(struct td_stacks *stacks);

/* Once the locations are named. */
void td_sites_write(struct td_stacks *stacks);

#endif
