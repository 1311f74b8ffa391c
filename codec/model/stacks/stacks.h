/* A trace's call stacks, whatever recorded them. A stack is a list of locations, a location is an
 * address in a mapping, and it has several lines where code was inlined. Each is kept once.
 *
 * Decoders only add to the model; stages.h names, stores and sums it at the end. Everything is
 * copied to the trace's heap and never moves. The decoding thread only. */
#ifndef TD_STACKS_H
#define TD_STACKS_H

#include "codec/metrics/call_tree.h"

enum td_recorder {
    TD_RECORDER_PERF,
    TD_RECORDER_NATIVEHOOK,
    TD_RECORDER_HIEBPF,
    TD_RECORDER_ARKTS,
    TD_RECORDER_COUNT,
};

/* As stored, in the columns `source`. */
extern const char *const td_recorder_names[TD_RECORDER_COUNT];

/* The kernel's path in a mapping, as perf spells it. */
#define TD_KERNEL_PATH "[kernel.kallsyms]"

struct td_mapping {
    struct td_bytes path, build_id; /* no value if unknown; the second is hex text */
};

struct td_location {
    enum td_recorder recorder;
    int32_t pid; /* of a plugin's: the first process seen there */
    const struct td_mapping *mapping;
    uint64_t ip;
    int64_t file_offset; /* or TD_NULL */
    bool is_kernel, is_return_address;

    /* Where to find it among its build id's symbols. */
    bool has_anchor;
    enum td_anchor anchor;
    uint64_t anchor_offset;

    struct td_bytes name; /* no value without a symbol */
    bool is_embedded;     /* the recording gave the name, so it stays */
    uint64_t vaddr, distance;
    struct td_bytes label;       /* shown while there is no name */
    const struct td_line *lines; /* as in td_lookup */
    size_t line_count;

    int32_t file_id, symbol_id; /* in perf_files, or -1 */
    int64_t symbol_offset;      /* as a plugin gave it, or TD_NULL */
    uint64_t uses;              /* in distinct stacks */
};

struct td_stack {
    enum td_recorder recorder;
    int32_t owner; /* equal stacks of different owners stay apart */
    bool cut_short;
    const int32_t *locations; /* outermost first */
    size_t depth;
};

/* The samples of one event and thread in one stack. Names are stable ones (metrics/names.h). */
struct td_sampled_stack {
    enum td_recorder recorder;
    struct td_bytes event, process, thread;
    int64_t callchain_id; /* or TD_NULL */
    struct td_weight weight;
};

struct td_stacks {
    struct td_trace *trace;
    struct td_dict texts, mappings, locations;
    struct td_dict of_perf, of_plugins; /* each counts its callchain ids from 1 */
    TD_VEC(uint8_t) key;
    TD_VEC(struct td_sampled_stack) sampled;
    TD_VEC(struct td_allocating_stack) allocating; /* see sites.h */

    /* For a decoder with rows that depend on names. */
    void (*when_named)(struct td_stacks *stacks, void *context);
    void *when_named_context;
};

/* The trace's, made on first use. */
struct td_stacks *td_stacks_of(struct td_trace *trace);

/* A lasting copy, the same for equal texts. "No value" stays so. */
struct td_bytes td_stacks_text(struct td_stacks *stacks, struct td_bytes text);

const struct td_mapping *td_stacks_mapping(struct td_stacks *stacks, struct td_bytes path,
                                           struct td_bytes build_id);

/* The location that a recorder knows by `key`. If it is `added`, the caller fills it in, with
 * texts from td_stacks_text. */
struct td_location *td_stacks_locate(struct td_stacks *stacks, enum td_recorder recorder,
                                     struct td_bytes key, bool *added);

static inline int32_t td_location_id(const struct td_location *location)
{
    return (int32_t)td_dict_id(location);
}

static inline struct td_location *td_stacks_location(const struct td_stacks *stacks, size_t id)
{
    return td_dict_at(&stacks->locations, id);
}

/* A frame as a plugin reports it. */
struct td_reported_frame {
    uint64_t ip, offset, symbol_offset;
    struct td_bytes symbol, label, path; /* no value if unknown */
    int32_t pid;
    bool is_return_address, has_anchor;
    enum td_anchor anchor;
    uint64_t anchor_offset;
};

/* The id of its location. */
int32_t td_stacks_report(struct td_stacks *stacks, enum td_recorder recorder,
                         const struct td_reported_frame *frame);

/* The stack's callchain_id; TD_NULL if it is empty. */
int64_t td_stacks_add(struct td_stacks *stacks, const struct td_stack *stack);

/* Of the stacks that share their ids with this recorder's. */
size_t td_stacks_count(const struct td_stacks *stacks, enum td_recorder recorder);

/* An empty one for TD_NULL. */
struct td_stack td_stacks_at(const struct td_stacks *stacks, enum td_recorder recorder,
                             int64_t callchain_id);

void td_stacks_add_samples(struct td_stacks *stacks, struct td_sampled_stack samples);

/* A location is one frame, and one more for each function that was inlined there. */
static inline size_t td_location_frames(const struct td_location *location)
{
    return location->line_count ? location->line_count : 1;
}

static inline struct td_bytes td_location_function(const struct td_location *location, size_t frame)
{
    return frame ? location->lines[frame].function : location->name;
}

#endif
