/* process_stats. With a cache, the recorder leaves out each figure that has not changed, and so
 * whole processes, until it next lists everything. Those are filled in here: a mean over rows would
 * otherwise be one over changes. */
#include "codec/formats/perfetto/polls/polls.h"
#include "codec/formats/perfetto/polls/unread.h"
#include "codec/metrics/by_task.h"
#include "codec/model/memory.h"

#include <glib.h>
#include <perfetto_polls.pb-c.h>

static const char *const unread[] = {
    [11] = "process_stats.threads",
    [12] = "process_stats.is_peak_rss_resettable",
    [13] = "process_stats.chrome_private_footprint_kb",
    [14] = "process_stats.chrome_peak_resident_set_kb",
    [15] = "process_stats.fds",
    [16] = "process_stats.smr_rss_kb",
    [18] = "process_stats.smr_pss_anon_kb",
    [19] = "process_stats.smr_pss_file_kb",
    [20] = "process_stats.smr_pss_shmem_kb",
    [21] = "process_stats.runtime_user_mode",
    [22] = "process_stats.runtime_kernel_mode",
    [23] = "process_stats.smr_swap_pss_kb",
    [24] = "process_stats.dmabuf_rss_kb",
};

#define STATUS_FIGURES(X) \
    X(vm_size_kb)         \
    X(vm_rss_kb)          \
    X(rss_anon_kb)        \
    X(rss_file_kb)        \
    X(rss_shmem_kb)       \
    X(vm_swap_kb)         \
    X(vm_locked_kb)       \
    X(vm_hwm_kb)

struct figures {
    struct td_process_memory row;
    int64_t pss_kb;
};

#define UNKNOWN(name) .name = TD_NULL,
static const struct figures unknown = {{STATUS_FIGURES(UNKNOWN).oom_score_adj = TD_NULL,
                                        .purgeable_kb = TD_NULL, .purgeable_pinned_kb = TD_NULL,
                                        .gl_pss_kb = TD_NULL, .graph_pss_kb = TD_NULL},
                                       TD_NULL};

struct poller {
    TD_VEC(int64_t) times; /* of its polls */
    size_t fresh_from;     /* what was listed before this poll says nothing about later ones */
};

/* A process as one poller last listed it. */
struct listed {
    const struct poller *poller;
    const struct td_process *process;
    size_t poll;
    struct figures figures;
};

struct reader {
    struct td_trace *trace;
    struct td_scratch scratch;
    bool has_cache;
    struct td_dict pollers; /* by sequence */
    struct td_dict listed;  /* by sequence and pid */
    uint64_t filled_rows;
};

static void add_row(struct td_trace *trace, const struct listed *listed, int64_t ts)
{
    struct td_process_memory row = listed->figures.row;
    row.ts = ts;
    td_memory_add_process(trace, listed->process, row);
    td_by_task_add_memory(trace, listed->process, TD_GAUGE_PSS, ts, listed->figures.pss_kb);
}

static bool still_holds(const struct reader *reader, const struct listed *listed)
{
    return reader->has_cache && listed->poller && listed->poll >= listed->poller->fresh_from;
}

/* Repeats its figures for the polls since it was listed, up to and without `end`. */
static bool fill_in(struct reader *reader, const struct listed *listed, size_t end,
                    struct td_error *err)
{
    struct td_trace *trace = reader->trace;
    for (size_t poll = listed->poll + 1; poll < end; poll++) {
        int64_t ts = listed->poller->times.items[poll];
        if (td_thread_had_ended(listed->process->main, ts))
            break;
        add_row(trace, listed, ts);
        reader->filled_rows++;
    }
    /* A listing with all its figures takes about this many bytes. */
    enum {
        LISTING_BYTES = 40
    };
    return td_trace_check_expansion(trace, trace->file.size, reader->filled_rows * LISTING_BYTES,
                                    err);
}

static bool has_figures(const Polls__ProcessStatus *status)
{
#define HAS(name) status->has_##name ||
    return STATUS_FIGURES(HAS) status->has_oom_score_adj || status->has_smr_pss_kb;
}

static void take_figures(struct td_trace *trace, struct figures *figures,
                         const Polls__ProcessStatus *status)
{
#define TAKE(name)          \
    if (status->has_##name) \
        figures->row.name = td_trace_quantity(trace, "process_memory", status->name);
    STATUS_FIGURES(TAKE)
    if (status->has_oom_score_adj)
        figures->row.oom_score_adj = status->oom_score_adj;
    if (status->has_smr_pss_kb)
        figures->pss_kb = td_trace_quantity(trace, "process_memory", status->smr_pss_kb);
}

static bool use_status(struct reader *reader, const struct td_packet *packet,
                       const struct poller *poller, const Polls__ProcessStatus *status,
                       struct td_error *err)
{
    struct td_trace *trace = reader->trace;
    td_count_unread(trace, &status->base, unread, G_N_ELEMENTS(unread));
    if (!has_figures(status))
        return true;
    if (status->pid <= 0) {
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "process_stats of no process", 1);
        return true;
    }
    uint32_t key[] = {packet->sequence, (uint32_t)status->pid};
    struct listed *listed = td_dict_put(&reader->listed, td_bytes(key, sizeof key), NULL);
    size_t poll = poller->times.count - 1;
    if (!still_holds(reader, listed))
        listed->figures = unknown;
    else if (!fill_in(reader, listed, poll, err))
        return false;
    struct td_process *process = td_tasks_process_at(trace->tasks, status->pid, packet->ts);
    td_tasks_name_process(trace->tasks, process, TD_NO_BYTES, packet->ts);
    *listed = (struct listed){poller, process, poll, listed->figures};
    take_figures(trace, &listed->figures, status);
    add_row(trace, listed, packet->ts);
    return true;
}

/* Whether the recorder has dropped its cache, which shows in a figure that it repeats. A process
 * that such a poll lacks has ended, at a time that is not known. */
static bool lists_everything(const struct reader *reader, const struct td_packet *packet,
                             const Polls__ProcessStats *poll)
{
    for (size_t i = 0; i < poll->n_processes; i++) {
        const Polls__ProcessStatus *status = poll->processes[i];
        uint32_t key[] = {packet->sequence, (uint32_t)status->pid};
        const struct listed *listed = td_dict_find(&reader->listed, td_bytes(key, sizeof key));
        if (listed && still_holds(reader, listed) && status->has_vm_locked_kb &&
            status->vm_locked_kb == (uint64_t)listed->figures.row.vm_locked_kb)
            return true;
    }
    return false;
}

static bool use_poll(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reader *reader = context;
    struct td_trace *trace = reader->trace;
    struct poller *poller =
        td_dict_put(&reader->pollers, td_bytes(&packet->sequence, sizeof packet->sequence), NULL);
    if (packet->follows_loss || packet->ts == TD_NULL)
        poller->fresh_from = poller->times.count;
    if (packet->ts == TD_NULL) {
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "process_stats without a time", 1);
        return true;
    }
    td_arena_reset(&reader->scratch.arena);
    const Polls__ProcessStats *poll =
        td_unpack_uncounted(&reader->scratch, &polls__process_stats__descriptor, packet->body, err);
    if (!poll)
        return false;
    td_count_unread(trace, &poll->base, NULL, 0);
    /* Between its polls the recorder also writes packets that hold only descriptors. */
    bool is_poll = !poll->n_processes;
    for (size_t i = 0; i < poll->n_processes; i++)
        is_poll |= !poll->processes[i]->base.n_unknown_fields || has_figures(poll->processes[i]);
    if (is_poll)
        TD_VEC_PUSH(trace->heap, &poller->times) = packet->ts;

    bool is_whole = lists_everything(reader, packet, poll);
    for (size_t i = 0; i < poll->n_processes; i++)
        if (!use_status(reader, packet, poller, poll->processes[i], err))
            return false;
    if (is_whole)
        poller->fresh_from = poller->times.count - 1;
    trace->summary->events++;
    return td_trace_check(trace, packet->whole.size, err);
}

static bool use_config(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reader *reader = context;
    td_arena_reset(&reader->scratch.arena);
    const Polls__Config *config =
        td_unpack_uncounted(&reader->scratch, &polls__config__descriptor, packet->body, err);
    for (size_t i = 0; config && i < config->n_sources; i++) {
        const Polls__Config__Settings *settings = config->sources[i]->settings;
        const Polls__Config__Polling *polling = settings ? settings->process_stats : NULL;
        reader->has_cache |=
            polling && polling->poll_ms && polling->cache_ttl_ms > polling->poll_ms;
    }
    return config != NULL;
}

bool td_perfetto_read_process_stats(struct td_trace *trace, struct td_packets *packets,
                                    struct td_error *err)
{
    if (!td_packets_count(packets, TD_PACKET_PROCESS_STATS))
        return true;
    struct reader reader = {.trace = trace,
                            .scratch = td_scratch_make(trace),
                            .pollers = td_dict_make(trace->heap, sizeof(struct poller)),
                            .listed = td_dict_make(trace->heap, sizeof(struct listed))};
    bool ok =
        td_packets_each(packets, TD_KINDS(TD_PACKET_TRACE_CONFIG), use_config, &reader, err) &&
        td_packets_each(packets, TD_KINDS(TD_PACKET_PROCESS_STATS), use_poll, &reader, err);
    for (size_t i = 0; ok && i < td_dict_count(&reader.listed); i++) {
        const struct listed *listed = td_dict_at(&reader.listed, i);
        if (still_holds(&reader, listed))
            ok = fill_in(&reader, listed, listed->poller->times.count, err) &&
                 td_trace_check(trace, 0, err);
    }
    return ok;
}
