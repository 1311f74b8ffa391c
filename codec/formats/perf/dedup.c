/* A node is an address, the index of its caller's node and a flag for addresses whose upper bits
 * are ones. A stack id is the index of the leaf's node and the number of entries. */
#include "codec/formats/perf/dedup.h"

#include "codec/formats/perf/hiperf.h"

#include <glib.h>
#include <inttypes.h>

enum {
    ADDRESS_BITS = 40,
    INDEX_BITS = 23,
    PRERELEASE_INDEX_BITS = 20,
    PROCESS_HEAD_SIZE = 12,
    NODE_SIZE = 12,
};

struct node {
    uint32_t pid, index;
    uint64_t value;
};

/* Walks the nodes of all processes. */
struct cursor {
    struct td_reader in;
    size_t processes_left, nodes_left;
    uint32_t pid;
};

static uint64_t low_bits(uint64_t value, unsigned count)
{
    return value & ((1ULL << count) - 1);
}

static struct cursor cursor_at(struct td_reader in)
{
    size_t processes = td_reader_count(&in, td_read_u32(&in), PROCESS_HEAD_SIZE);
    return (struct cursor){.in = in, .processes_left = processes};
}

static bool next_node(struct cursor *cursor, struct node *out)
{
    struct td_reader *in = &cursor->in;
    for (; !cursor->nodes_left; cursor->processes_left--) {
        if (!cursor->processes_left)
            return false;
        cursor->pid = td_read_u32(in);
        td_read_u32(in); /* the capacity that the table had on the device */
        cursor->nodes_left = td_reader_count(in, td_read_u32(in), NODE_SIZE);
    }
    cursor->nodes_left--;
    out->pid = cursor->pid;
    out->index = td_read_u32(in);
    out->value = td_read_u64(in);
    return true;
}

/* The file does not state the width of an index. At the wrong one, callers do not exist. */
static size_t count_missing_callers(const struct td_perf_dedup *dedup, struct td_reader table,
                                    unsigned index_bits)
{
    size_t missing = 0;
    struct node node;
    for (struct cursor cursor = cursor_at(table); next_node(&cursor, &node);) {
        uint64_t caller = low_bits(node.value >> ADDRESS_BITS, index_bits);
        missing += (caller && !td_map_find(&dedup->nodes, node.pid, caller)) ||
                   node.value >> ADDRESS_BITS >> index_bits > 1;
    }
    return missing;
}

bool td_perf_dedup_read(struct td_trace *trace, const struct td_perf_header *header,
                        struct td_perf_dedup *out, struct td_error *err)
{
    *out = (struct td_perf_dedup){.trace = trace,
                                  .nodes = td_map_make(trace->heap, sizeof(uint64_t)),
                                  .index_bits = INDEX_BITS};
    unsigned feature = td_hiperf_stack_table(header);
    if (!feature)
        return true;
    struct td_reader table = header->features[feature];
    struct cursor cursor = cursor_at(table);
    for (struct node node; next_node(&cursor, &node);) {
        *(uint64_t *)td_map_put(&out->nodes, node.pid, node.index) = node.value;
        if (!td_trace_check_memory(trace, 0, err))
            return false;
    }
    if (cursor.in.failed)
        return td_perf_fail_feature(trace, header, feature, err);

    size_t missing = count_missing_callers(out, table, INDEX_BITS);
    if (missing && count_missing_callers(out, table, PRERELEASE_INDEX_BITS) < missing)
        out->index_bits = PRERELEASE_INDEX_BITS;
    return true;
}

static uint64_t address_of(uint64_t node, unsigned index_bits)
{
    bool high = node >> ADDRESS_BITS >> index_bits & 1;
    return low_bits(node, ADDRESS_BITS) | (high ? UINT64_MAX << ADDRESS_BITS : 0);
}

bool td_perf_dedup_expand(struct td_perf_dedup *dedup, const struct td_perf_sample *sample,
                          struct td_reader *chain, struct td_error *err)
{
    struct td_trace *trace = dedup->trace;
    uint64_t index = low_bits(sample->stack_id, dedup->index_bits);
    uint64_t entries = sample->stack_id >> dedup->index_bits;
    dedup->chain.count = 0;
    while (index && dedup->chain.count < entries) {
        const uint64_t *node = td_map_find(&dedup->nodes, (uint32_t)sample->pid, index);
        if (!node) {
            td_trace_count(trace, TD_Q_SKIPPED_FIELDS, "perf deduplicated stack", 1);
            break;
        }
        if (dedup->chain.count == dedup->nodes.count)
            return td_fail(err, TD_E_MALFORMED,
                           "the perf.data's stack table for process %" PRId32 " has a loop",
                           sample->pid);
        /* At most every other entry is a marker, so this chain is too deep already. */
        if (dedup->chain.count / 2 > trace->options->limits.max_stack_depth)
            return td_trace_check_depth(trace, entries, err);
        TD_VEC_PUSH(trace->heap, &dedup->chain) = htole64(address_of(*node, dedup->index_bits));
        index = low_bits(*node >> ADDRESS_BITS, dedup->index_bits);
    }
    *chain = td_reader(td_bytes(dedup->chain.items, dedup->chain.count * sizeof(uint64_t)));
    return true;
}
