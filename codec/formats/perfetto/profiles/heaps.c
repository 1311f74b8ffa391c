/* profile_packet: heapprofd's dumps, each with the running totals of a heap's stacks. A dump can
 * run on through several packets, and its stacks are defined only before the last of them. */
#include "codec/core/unpack.h"
#include "codec/formats/perfetto/profiles/callstacks.h"
#include "codec/formats/perfetto/profiles/profiles.h"
#include "codec/model/stacks/statistics.h"

#include <glib.h>
#include <perfetto_profiles.pb-c.h>

/* Its runtime reports allocations only. */
#define JAVA_HEAP "com.android.art"

struct sequence {
    uint64_t next_index;
    uint64_t round; /* counts the packets that were not continued */
    bool has_losses;
    TD_VEC(struct reported) pending; /* of the dump under way */
};

/* One allocator of one process. */
struct heap {
    struct sequence *sequence;
    const struct td_process *process;
    enum td_allocation_kind kind;
    struct td_bytes name;
    bool was_abandoned;
    uint64_t dump_count;
    int64_t dump_ts;
    uint64_t round;                         /* its sequence's, at the latest dump */
    TD_VEC(struct td_stack_totals) at_peak; /* a later dump's replace these */
};

struct reported {
    struct heap *heap;
    uint64_t dump, iid;
    bool is_at_peak;
    struct td_stack_totals totals;
};

/* One run of a stack's totals. */
struct run {
    uint32_t stack_id; /* 0 before the first */
    uint64_t dump, apply_size;
    bool is_all_freed;
};

struct reader {
    struct td_trace *trace;
    const struct td_packets *packets;
    struct td_scratch scratch;
    struct td_callstacks *callstacks;
    struct td_ledger *ledger;
    struct td_statistics *statistics;
    struct td_dict sequences, heaps, runs;
    uint32_t last_stack_id;
};

static const char *why_abandoned(const Profiles__HeapDump *dump)
{
    if (dump->rejected_concurrent)
        return "heap profile: another session had the process";
    if (dump->buffer_overran)
        return "heap profile: its buffer overran";
    if (dump->buffer_corrupted || dump->client_error)
        return "heap profile: an error in the process";
    return dump->hit_guardrail ? "heap profile: stopped at the profiler's limits" : NULL;
}

static struct heap *heap_of(struct reader *reader, struct sequence *sequence,
                            const Profiles__HeapDump *dump, int64_t ts)
{
    struct td_trace *trace = reader->trace;
    const struct td_process *process =
        dump->pid && dump->pid <= INT32_MAX
            ? td_tasks_process_at(trace->tasks, (int32_t)dump->pid, ts)
            : NULL;
    struct td_bytes name = td_stacks_text(td_stacks_of(trace), td_pb(dump->heap_name));
    uintptr_t key[] = {(uintptr_t)sequence, (uintptr_t)process, (uintptr_t)name.data};
    struct heap *heap = td_dict_put(&reader->heaps, td_bytes(key, sizeof key), NULL);
    if (!heap->sequence) {
        /* Before heaps had names there was only this one. */
        bool is_malloc =
            !name.size || td_bytes_is(name, "libc.malloc") || td_bytes_is(name, "malloc");
        *heap = (struct heap){.sequence = sequence,
                              .process = process,
                              .kind = is_malloc ? TD_ALLOCATION_MALLOC : TD_ALLOCATION_OTHER,
                              .name = is_malloc ? TD_NO_BYTES : name};
    }
    return heap;
}

static struct reported reported_of(struct heap *heap, const Profiles__HeapSample *sample,
                                   int64_t ts)
{
    bool is_at_peak = sample->has_at_peak;
    return (struct reported){
        heap,
        heap->dump_count,
        sample->callstack_id,
        is_at_peak,
        {.ts = ts,
         .process = heap->process,
         .kind = heap->kind,
         .tag = heap->name,
         .apply_count = is_at_peak ? sample->count_at_peak : sample->allocation_count,
         .apply_size = is_at_peak ? sample->at_peak : sample->allocated,
         .release_count = sample->free_count,
         .release_size = sample->freed,
         .lacks_releases = td_bytes_is(heap->name, JAVA_HEAP)}};
}

static void note_dump(struct heap *heap, int64_t ts)
{
    if (heap->dump_count && heap->round == heap->sequence->round && ts == heap->dump_ts)
        return;              /* it is continued */
    if (ts != heap->dump_ts) /* that of a peak is when it was reached */
        heap->at_peak.count = 0;
    heap->round = heap->sequence->round;
    heap->dump_ts = ts;
    heap->dump_count++;
}

static void take_dump(struct reader *reader, const struct td_packet *packet,
                      struct sequence *sequence, const Profiles__HeapDump *dump)
{
    struct td_trace *trace = reader->trace;
    int64_t ts = dump->timestamp ? td_packets_time(reader->packets, packet->sequence,
                                                   TD_PERFETTO_MONOTONIC_COARSE, dump->timestamp)
                                 : TD_NULL;
    if (ts == TD_NULL)
        ts = packet->ts;
    if (ts == TD_NULL) {
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "heap dump without a time", 1);
        sequence->has_losses = true;
        return;
    }
    struct heap *heap = heap_of(reader, sequence, dump, ts);
    note_dump(heap, ts);
    const char *reason = why_abandoned(dump);
    if (reason && !heap->was_abandoned)
        td_trace_count(trace, TD_Q_LOST_EVENTS, reason, 1);
    heap->was_abandoned |= reason != NULL;
    for (size_t i = 0; i < dump->n_samples; i++) {
        struct reported reported = reported_of(heap, dump->samples[i], ts);
        /* The release that added this field also mended the count. */
        if (reported.is_at_peak && !dump->first_sampling_interval) {
            reported.totals.apply_count = 0;
            td_trace_count(trace, TD_Q_MISSING_VALUES, "count at a heap's peak", 1);
        }
        TD_VEC_PUSH(trace->heap, &sequence->pending) = reported;
    }
}

/* The recorder forgets a stack some time after all of its blocks were freed. A dump then lacks it,
 * and if it comes back its totals start again. */
static uint32_t stack_id_of(struct reader *reader, const struct reported *reported)
{
    const struct heap *heap = reported->heap;
    const struct td_stack_totals *totals = &reported->totals;
    uint64_t key[] = {td_dict_id(heap), reported->iid, (uint64_t)totals->callchain_id};
    struct run *run = td_dict_put(&reader->runs, td_bytes(key, sizeof key), NULL);
    bool was_absent = run->dump + 1 < reported->dump && !heap->sequence->has_losses;
    bool starts_again = run->is_all_freed && (was_absent || totals->apply_size < run->apply_size);
    *run = (struct run){run->stack_id && !starts_again ? run->stack_id : ++reader->last_stack_id,
                        reported->dump, totals->apply_size,
                        totals->release_size >= totals->apply_size};
    return run->stack_id;
}

static bool end_dump(struct reader *reader, const struct td_packet *packet,
                     struct sequence *sequence, struct td_error *err)
{
    struct td_trace *trace = reader->trace;
    TD_VEC_EACH(reported, &sequence->pending) {
        struct td_callstack stack;
        if (!td_callstacks_find(reader->callstacks, packet, reported->iid, &stack, err))
            return false;
        reported->totals.callchain_id = stack.callchain_id;
        uint32_t known_ids = reader->last_stack_id;
        reported->totals.stack_id = stack_id_of(reader, reported);
        if (stack.is_cut_short && reported->totals.stack_id > known_ids)
            td_trace_count(trace, TD_Q_CUT_STACKS, "(unwinding of an allocation failed)", 1);
        if (!reported->is_at_peak)
            td_statistics_add(reader->statistics, &reported->totals);
        else if (reported->dump == reported->heap->dump_count)
            TD_VEC_PUSH(trace->heap, &reported->heap->at_peak) = reported->totals;
        trace->summary->events++;
    }
    td_callstacks_end_dump(reader->callstacks, packet);
    sequence->pending.count = 0;
    sequence->round++;
    return true;
}

static void note_loss(struct td_trace *trace, struct sequence *sequence)
{
    td_trace_count(trace, TD_Q_LOST_EVENTS, "heap profile: a dump is not whole", 1);
    sequence->has_losses = true;
}

static bool use_packet(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reader *reader = context;
    td_arena_reset(&reader->scratch.arena);
    const Profiles__ProfilePacket *profile = td_unpack_uncounted(
        &reader->scratch, &profiles__profile_packet__descriptor, packet->body, err);
    if (!profile)
        return false;
    struct sequence *sequence =
        td_dict_put(&reader->sequences, td_bytes(&packet->sequence, sizeof packet->sequence), NULL);
    if (packet->follows_loss || (profile->has_index && profile->index != sequence->next_index))
        note_loss(reader->trace, sequence);
    if (profile->has_index)
        sequence->next_index = profile->index + 1;
    td_callstacks_add_tables(reader->callstacks, packet);
    for (size_t i = 0; i < profile->n_dumps; i++)
        take_dump(reader, packet, sequence, profile->dumps[i]);
    return (profile->continued || end_dump(reader, packet, sequence, err)) &&
           td_trace_check(reader->trace, packet->whole.size, err);
}

static void finish_heap(struct reader *reader, const struct heap *heap)
{
    struct td_trace *trace = reader->trace;
    TD_VEC_EACH(totals, &heap->at_peak)
        td_statistics_add(reader->statistics, totals);
    td_trace_count(trace, TD_Q_ESTIMATED_VALUES, "heap dumped at its peak",
                   heap->at_peak.count > 0);
    if (td_bytes_is(heap->name, JAVA_HEAP))
        td_trace_count(trace, TD_Q_MISSING_VALUES, "releases of the heap " JAVA_HEAP, 1);
    struct td_account *account = td_ledger_find(reader->ledger, heap->process, heap->kind);
    if (account) {
        account->is_partial |= heap->was_abandoned || heap->sequence->has_losses;
        account->ends_at_peak |= heap->at_peak.count > 0;
        bool is_dumped_once = heap->dump_count == 1 && !heap->at_peak.count;
        account->lacks_peak |= is_dumped_once;
        td_trace_count(trace, TD_Q_MISSING_VALUES, "peak of a heap that was dumped once",
                       is_dumped_once);
    }
}

bool td_perfetto_read_heaps(struct td_trace *trace, struct td_packets *packets,
                            struct td_error *err)
{
    if (!td_packets_count(packets, TD_PACKET_PROFILE_PACKET))
        return true;
    struct td_ledger *ledger = td_ledger_new(trace);
    struct reader reader = {.trace = trace,
                            .packets = packets,
                            .scratch = td_scratch_make(trace),
                            .callstacks =
                                td_callstacks_new(trace, packets, TD_RECORDER_NATIVEHOOK, err),
                            .ledger = ledger,
                            .statistics = td_statistics_new(trace, ledger),
                            .sequences = td_dict_make(trace->heap, sizeof(struct sequence)),
                            .heaps = td_dict_make(trace->heap, sizeof(struct heap)),
                            .runs = td_dict_make(trace->heap, sizeof(struct run))};
    if (!reader.callstacks ||
        !td_packets_each(packets, TD_KINDS(TD_PACKET_PROFILE_PACKET), use_packet, &reader, err))
        return false;
    for (size_t i = 0; i < td_dict_count(&reader.sequences); i++) {
        struct sequence *sequence = td_dict_at(&reader.sequences, i);
        if (sequence->pending.count)
            note_loss(trace, sequence);
    }
    for (size_t i = 0; i < td_dict_count(&reader.heaps); i++)
        finish_heap(&reader, td_dict_at(&reader.heaps, i));
    td_statistics_finish(reader.statistics);
    td_ledger_write(ledger);
    return td_trace_check(trace, 0, err);
}
