#include "codec/formats/perf/chains.h"

/* The process in whose maps a part of a chain lies. */
struct owner {
    const struct td_space *process;
    bool is_service;
};

bool td_perf_chains_init(struct td_perf_chains *chains, struct td_trace *trace,
                         const struct td_perf_header *header, struct td_perf_maps *maps,
                         struct td_error *err)
{
    *chains = (struct td_perf_chains){
        .trace = trace, .maps = maps, .frames = td_perf_frames_make(trace, maps)};
    return td_perf_dedup_read(trace, header, &chains->dedup, err);
}

static enum td_perf_context context_after(uint64_t marker, enum td_perf_context unmarked)
{
    switch (marker) {
    case TD_PERF_USER_MARKER:
        return TD_PERF_USER;
    case TD_PERF_KERNEL_MARKER:
        return TD_PERF_KERNEL;
    case TD_PERF_FIRST_MARKER:
        return unmarked;
    default:
        return TD_PERF_FOREIGN;
    }
}

/* On HongMeng a call can pass into other processes, and a sample names one for each part of its
 * chain. Takes the next from `server_pids`; without one, the part is the sampled process's. */
static struct owner next_owner(struct td_perf_chains *chains, struct td_reader *server_pids,
                               int32_t pid)
{
    if (server_pids->left)
        pid = (int32_t)td_read_u64(server_pids);
    if (!chains->last_process || chains->last_pid != pid)
        chains->last_process = td_perf_maps_process(chains->maps, pid);
    chains->last_pid = pid;
    return (struct owner){chains->last_process, td_hiperf_is_service(chains->maps->services, pid)};
}

static inline int32_t location_id(struct td_perf_chains *chains, struct owner owner,
                                  enum td_perf_context context, uint64_t ip, bool is_return_address)
{
    if (owner.is_service && td_space_find(owner.process, ip))
        context = TD_PERF_SERVICE;
    return td_perf_location_at(&chains->frames, owner.process, context, ip, is_return_address);
}

/* Adds the origin of each branch before `first`, and returns the new start. */
static int32_t *add_callers(struct td_perf_chains *chains, struct owner owner,
                            struct td_reader branches, int32_t *first)
{
    while (branches.left) {
        uint64_t from = td_read_u64(&branches);
        td_read_bytes(&branches, 2 * sizeof from); /* target and flags */
        if (from)
            *--first = location_id(chains, owner, TD_PERF_USER, from, false);
    }
    return first;
}

/* simpleperf steps back from each return address into its call. So does hiperf, on HongMeng and
 * where it unwinds on the device. */
static bool has_return_addresses(const struct td_perf_maps *maps,
                                 const struct td_perf_sample *sample)
{
    if (maps->dialect == TD_PERF_LINUX || sample->user_stack.left)
        return true;
    return maps->dialect == TD_PERF_HIPERF && !maps->services.sysmgr &&
           !td_perf_has(sample->event, TD_PERF_STACK_USER);
}

/* The file has the leaf first and we want it last, so this fills backwards from `end`. Returns
 * the number of frames. */
static size_t resolve(struct td_perf_chains *chains, const struct td_perf_sample *sample,
                      struct td_reader chain, enum td_perf_context unmarked, int32_t *end)
{
    struct td_reader server_pids = sample->server_pids;
    struct owner leaf_owner = next_owner(chains, &server_pids, sample->pid), owner = leaf_owner;
    enum td_perf_context context = unmarked;
    int32_t *first = end;
    bool callers_return = has_return_addresses(chains->maps, sample), is_return_address = false;
    bool branches_are_calls = td_perf_branches_are_calls(sample->event);
    for (bool at_start = true; chain.left; at_start = false) {
        uint64_t ip = td_read_u64(&chain);
        if (ip >= TD_PERF_FIRST_MARKER) {
            context = context_after(ip, unmarked);
            is_return_address = false;
            if (!at_start && sample->server_pids.left)
                owner = next_owner(chains, &server_pids, sample->pid);
        } else if (ip > 1) { /* unwinders leave 0 or 1 where they find no caller */
            *--first = location_id(chains, owner, context, ip, is_return_address);
            is_return_address = callers_return;
            /* The rest follows frame pointers, which programs that are recorded this way lack. */
            if (branches_are_calls && context == TD_PERF_USER)
                return (size_t)(end - add_callers(chains, owner, sample->branches, first));
        }
    }
    if (first == end && td_perf_has(sample->event, TD_PERF_IP))
        *--first = location_id(chains, leaf_owner, unmarked, sample->ip, false);
    return (size_t)(end - first);
}

bool td_perf_chain_of(struct td_perf_chains *chains, const struct td_perf_sample *sample,
                      enum td_perf_context unmarked, int64_t *id, struct td_error *err)
{
    struct td_reader chain = sample->chain;
    if (sample->stack_id && !td_perf_dedup_expand(&chains->dedup, sample, &chain, err))
        return false;
    size_t most_frames = (chain.left + sample->branches.left) / sizeof(uint64_t) + 1;
    TD_VEC_RESERVE(chains->trace->heap, &chains->scratch, most_frames);
    int32_t *end = chains->scratch.items + most_frames;
    size_t depth = resolve(chains, sample, chain, unmarked, end);
    if (!td_trace_check_depth(chains->trace, depth, err))
        return false;
    *id = td_stacks_add(
        chains->frames.stacks,
        &(struct td_stack){TD_RECORDER_PERF, sample->pid, sample->cut_short, end - depth, depth});
    return true;
}
