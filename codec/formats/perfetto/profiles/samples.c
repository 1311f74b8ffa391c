/* perf_sample packets: samples, and what the profiler says about those that it did not take. */
#include "codec/core/unpack.h"
#include "codec/formats/perfetto/profiles/callstacks.h"
#include "codec/formats/perfetto/profiles/profiles.h"
#include "codec/formats/perfetto/profiles/weights.h"
#include "codec/model/stacks/gaps.h"

#include <glib.h>

enum skip_reason {
    SKIPPED_AT_READING = 1,
    SKIPPED_AT_UNWINDING,
    SKIPPED_AT_QUEUEING,
    OUT_OF_SCOPE,
};

static const char *const why_no_stack[OUT_OF_SCOPE] = {
    TD_NO_STACK_PREFIX "skipped)",
    [SKIPPED_AT_READING] = TD_NO_STACK_PREFIX "the process could not be read)",
    [SKIPPED_AT_UNWINDING] = TD_NO_STACK_PREFIX "the process could not be unwound)",
    [SKIPPED_AT_QUEUEING] = TD_NO_STACK_PREFIX "the unwinder was behind)",
};

/* A sampler, and the signs of whether the trace has all of its samples. */
struct sequence {
    struct td_sampler sampler;
    bool has_losses, has_stacks, shows_idle_task, shows_out_of_scope;
};

struct reader {
    struct td_trace *trace;
    struct td_scratch scratch;
    struct td_callstacks *callstacks;
    struct td_dict sequences, name_uses[2];
    td_taken_samples samples;

    size_t config_count;
    bool is_scoped;
    uint32_t configured_frequency;
};

static bool use_config(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reader *reader = context;
    td_arena_reset(&reader->scratch.arena);
    const Profiles__Config *config =
        td_unpack_uncounted(&reader->scratch, &profiles__config__descriptor, packet->body, err);
    for (size_t i = 0; config && i < config->n_sources; i++) {
        const Profiles__Config__Settings *settings = config->sources[i]->settings;
        const Profiles__Config__Sampling *perf = settings ? settings->perf : NULL;
        if (!perf)
            continue;
        reader->configured_frequency = reader->config_count++ ? 0 : perf->frequency;
        reader->is_scoped |= (perf->stacks && perf->stacks->scope.len) || perf->n_target_pids ||
                             perf->n_target_commands || perf->n_excluded_pids ||
                             perf->n_excluded_commands || perf->n_installed_by;
    }
    return config != NULL;
}

/* NULL on failure. */
static struct sequence *sequence_of(struct reader *reader, const struct td_packet *packet,
                                    const Profiles__PerfSample *sample, struct td_error *err)
{
    struct td_bytes key = td_bytes(&packet->sequence, sizeof packet->sequence);
    struct sequence *sequence = td_dict_put(&reader->sequences, key, NULL);
    if (sequence->sampler.timebase.row.name.data)
        return sequence;
    const Profiles__PacketDefaults *defaults = td_unpack_uncounted(
        &reader->scratch, &profiles__packet_defaults__descriptor, packet->defaults, err);
    if (!defaults)
        return NULL;
    /* Android 11 states no timebase and no count. It could only sample the CPU's clock. */
    Profiles__Timebase cpu_clock = PROFILES__TIMEBASE__INIT;
    cpu_clock.frequency = reader->configured_frequency;
    const Profiles__Timebase *stated = defaults->samples ? defaults->samples->timebase : NULL;
    if (!stated && !sample->has_timebase_count)
        stated = &cpu_clock;
    sequence->sampler.timebase = td_timebase_make(reader->trace, stated, reader->name_uses);
    sequence->sampler.timebase.row.event_type_id = td_dict_id(sequence);
    return sequence;
}

static bool find_stack(struct reader *reader, const struct td_packet *packet,
                       const Profiles__PerfSample *sample, int64_t *callchain_id,
                       struct td_error *err)
{
    struct td_callstack stack = {TD_NULL, false};
    if (sample->has_callstack_id &&
        !td_callstacks_find(reader->callstacks, packet, sample->callstack_id, &stack, err))
        return false;
    *callchain_id = stack.callchain_id;
    if (stack.is_cut_short)
        td_trace_count(reader->trace, TD_Q_CUT_STACKS, TD_CUT_ON_DEVICE, 1);
    else if (sample->has_skip_reason)
        td_trace_count(reader->trace, TD_Q_CUT_STACKS,
                       why_no_stack[sample->skip_reason < OUT_OF_SCOPE ? sample->skip_reason : 0],
                       1);
    return true;
}

static bool take_sample(struct reader *reader, const struct td_packet *packet,
                        struct sequence *sequence, const Profiles__PerfSample *sample,
                        struct td_error *err)
{
    struct td_trace *trace = reader->trace;
    struct td_taken_sample taken = {
        .sampler = &sequence->sampler,
        .position = reader->samples.count,
        .ts = packet->ts,
        .count = sample->has_timebase_count
                     ? td_trace_quantity(trace, "perf_sample", sample->timebase_count)
                     : TD_NULL,
        .cpu = sample->cpu,
        .pid = sample->pid,
        .tid = sample->tid,
        .is_out_of_scope = sample->skip_reason == OUT_OF_SCOPE};
    if (taken.is_out_of_scope)
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "perf_sample out of scope", 1);
    else if (!find_stack(reader, packet, sample, &taken.callchain_id, err))
        return false;
    sequence->has_stacks |= sample->has_callstack_id || sample->has_skip_reason;
    sequence->shows_idle_task |= sample->pid == 0;
    sequence->shows_out_of_scope |= taken.is_out_of_scope;
    TD_VEC_PUSH(trace->heap, &reader->samples) = taken;
    trace->summary->events++;
    return true;
}

static bool use_sample(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reader *reader = context;
    struct td_trace *trace = reader->trace;
    td_arena_reset(&reader->scratch.arena);
    const Profiles__PerfSample *sample = td_unpack_uncounted(
        &reader->scratch, &profiles__perf_sample__descriptor, packet->body, err);
    struct sequence *sequence = sample ? sequence_of(reader, packet, sample, err) : NULL;
    if (!sequence)
        return false;
    sequence->has_losses |= packet->follows_loss || sample->kernel_records_lost;
    td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "perf_sample.follower_counts",
                   sample->n_follower_counts);
    if (sample->has_kernel_records_lost) {
        td_trace_count(trace, TD_Q_LOST_EVENTS, "perf", sample->kernel_records_lost);
    } else if (sample->producer_event) { /* its only event is that it gave up */
        td_trace_count(trace, TD_Q_LOST_EVENTS, "perf: stopped at its memory limit", 1);
        sequence->sampler.lacks_periods = true;
    } else if (!sample->has_pid || packet->ts == TD_NULL) { /* as when counters are only polled */
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "perf_sample without a thread or a time", 1);
        sequence->has_losses = true;
    } else if (!take_sample(reader, packet, sequence, sample, err)) {
        return false;
    }
    return td_trace_check(trace, packet->whole.size, err);
}

/* A profiler that takes stacks used to drop, without a word, the samples of processes that were not
 * asked for. Before that it also dropped those of kernel threads and the idle task. */
static bool has_all_samples(const struct reader *reader, const struct sequence *sequence)
{
    bool wants_all = reader->config_count && !reader->is_scoped;
    return !sequence->has_losses && (!sequence->has_stacks || sequence->shows_out_of_scope ||
                                     (wants_all && sequence->shows_idle_task));
}

static void finish_sequence(const struct reader *reader, struct sequence *sequence)
{
    struct td_sampled_event_row *row = &sequence->sampler.timebase.row;
    sequence->sampler.may_lack_samples = !has_all_samples(reader, sequence);
    row->call_stack = sequence->has_stacks ? TD_NO_BYTES : td_str("none");
    td_samples_add_event(reader->trace, row);
    td_samples_add_report(reader->trace, row->event_type_id, "config_name", row->name);
}

bool td_perfetto_read_samples(struct td_trace *trace, struct td_packets *packets,
                              struct td_error *err)
{
    if (!td_packets_count(packets, TD_PACKET_PERF_SAMPLE))
        return true;
    struct reader reader = {.trace = trace,
                            .scratch = td_scratch_make(trace),
                            .callstacks = td_callstacks_new(trace, packets, TD_RECORDER_PERF, err),
                            .sequences = td_dict_make(trace->heap, sizeof(struct sequence)),
                            .name_uses = {td_dict_make(trace->heap, sizeof(size_t)),
                                          td_dict_make(trace->heap, sizeof(size_t))}};
    if (!reader.callstacks ||
        !td_packets_each(packets, TD_KINDS(TD_PACKET_TRACE_CONFIG), use_config, &reader, err) ||
        !td_packets_each(packets, TD_KINDS(TD_PACKET_PERF_SAMPLE), use_sample, &reader, err))
        return false;
    for (size_t i = 0; i < td_dict_count(&reader.sequences); i++)
        finish_sequence(&reader, td_dict_at(&reader.sequences, i));
    bool ok = td_taken_samples_write(trace, &reader.samples, err);
    td_heap_release(trace->heap, reader.samples.items);
    return ok;
}
