/* memory-plugin: one record per poll of /proc. */
#include "codec/model/memory.h"
#include "base/map.h"
#include "codec/core/tasks.h"
#include "codec/formats/htrace/plugins/memory/buffers.h"
#include "codec/formats/htrace/plugins/memory/smaps.h"
#include "codec/formats/htrace/plugins/records.h"

#include <config.pb-c.h>
#include <glib.h>
#include <memory.pb-c.h>

/* SysMeminfoType from TD_MEMINFO_OWN on. */
static const char *const own_meminfo[] = {"KReclaimable", "Active(purg)", "Inactive(purg)",
                                          "Pined(purg)", NULL};

static void add_system_rows(struct td_trace *trace, int64_t ts, const Pb__MemoryData *poll)
{
    for (size_t i = 0; i < poll->n_meminfo; i++)
        td_memory_add_meminfo(trace, ts, poll->meminfo[i]->key, own_meminfo,
                              poll->meminfo[i]->value);
    for (size_t i = 0; i < poll->n_vmeminfo; i++)
        td_memory_add_vmstat(trace, ts, poll->vmeminfo[i]->key, NULL, poll->vmeminfo[i]->value);
    /* zram is read with meminfo, and left out of the message when it is zero. */
    if (poll->has_zram || poll->n_meminfo)
        td_memory_add_system(trace, ts, "zram", "zram", poll->zram);
}

/* Zeros are left out of a message too. So a figure that no process has was not recorded (NULL),
 * while one that only this process lacks, as kernel threads do, is 0. */
struct recorded {
    bool status, purgeable;
};

/* A poll can list a process up to three times: among all processes, among the chosen ones, and
 * once more for its graphics memory alone. It gets one row. */
struct listing {
    const Pb__ProcessMemoryInfo *status, *graphics; /* either may be NULL */
};

struct session {
    struct td_trace *trace;
    const Pb__MemoryConfig *config;
    struct td_scratch scratch;
    struct td_map listings; /* by pid; empty between polls */
};

static bool has_status(const Pb__ProcessMemoryInfo *info)
{
    return info->has_vm_size_kb || info->has_vm_rss_kb || info->has_rss_anon_kb ||
           info->has_oom_score_adj;
}

static struct recorded what_was_recorded(const Pb__MemoryData *poll)
{
    struct recorded recorded = {0};
    for (size_t i = 0; i < poll->n_processesinfo; i++) {
        const Pb__ProcessMemoryInfo *info = poll->processesinfo[i];
        recorded.status |= has_status(info);
        recorded.purgeable |= info->has_purg_sum_kb || info->has_purg_pin_kb;
    }
    return recorded;
}

static void list_process(struct session *session, const Pb__ProcessMemoryInfo *info)
{
    struct listing *listing = td_map_put(&session->listings, (uint32_t)info->pid, 0);
    bool is_status = has_status(info) || (info->name.len && !listing->status);
    if (is_status)
        listing->status = info;
    if (info->has_gl_pss_kb || info->has_graph_pss_kb)
        listing->graphics = info;
}

static int64_t figure(struct td_trace *trace, bool recorded, uint64_t kb)
{
    return recorded || kb ? td_trace_quantity(trace, "process_memory", kb) : TD_NULL;
}

static void add_process_row(struct td_trace *trace, int64_t ts, int32_t pid, struct listing listing,
                            struct recorded has)
{
    static const Pb__ProcessMemoryInfo nothing = PB__PROCESS_MEMORY_INFO__INIT;
    const Pb__ProcessMemoryInfo *info = listing.status ? listing.status : &nothing;
    const Pb__ProcessMemoryInfo *graphics = listing.graphics ? listing.graphics : &nothing;
    if (!listing.status)
        has = (struct recorded){0};
    struct td_process *process = td_tasks_process_at(trace->tasks, pid, ts);
    td_tasks_name_process(trace->tasks, process, td_pb(info->name), ts);
    struct td_process_memory row = {
        .ts = ts,
        .vm_size_kb = figure(trace, has.status, info->vm_size_kb),
        .vm_rss_kb = figure(trace, has.status, info->vm_rss_kb),
        .rss_anon_kb = figure(trace, has.status, info->rss_anon_kb),
        .rss_file_kb = figure(trace, has.status, info->rss_file_kb),
        .rss_shmem_kb = figure(trace, has.status, info->rss_shmem_kb),
        .vm_swap_kb = figure(trace, has.status, info->vm_swap_kb),
        .vm_locked_kb = figure(trace, has.status, info->vm_locked_kb),
        .vm_hwm_kb = figure(trace, has.status, info->vm_hwm_kb),
        .oom_score_adj = has.status ? info->oom_score_adj : TD_NULL,
        .purgeable_kb = figure(trace, has.purgeable, info->purg_sum_kb),
        .purgeable_pinned_kb = figure(trace, has.purgeable, info->purg_pin_kb),
        .gl_pss_kb = figure(trace, listing.graphics != NULL, graphics->gl_pss_kb),
        .graph_pss_kb = figure(trace, listing.graphics != NULL, graphics->graph_pss_kb)};
    td_memory_add_process(trace, process, row);
}

/* An entry without a pid is that of a chosen process whose status was not read. */
static void add_process_rows(struct session *session, int64_t ts, const Pb__MemoryData *poll)
{
    struct recorded recorded = what_was_recorded(poll);
    for (size_t i = 0; i < poll->n_processesinfo; i++)
        if (poll->processesinfo[i]->pid)
            list_process(session, poll->processesinfo[i]);
    for (size_t i = 0; i < poll->n_processesinfo; i++) {
        int32_t pid = poll->processesinfo[i]->pid;
        struct listing *listing = td_map_find(&session->listings, (uint32_t)pid, 0);
        if (!listing)
            continue;
        add_process_row(session->trace, ts, pid, *listing, recorded);
        td_map_remove(&session->listings, listing);
    }
}

/* The recorder reads the smaps of the first chosen process only, and need not say its pid. */
static bool add_smaps(struct session *session, int64_t ts, const Pb__ProcessMemoryInfo *info,
                      struct td_error *err)
{
    if (!info->n_smapinfo && !info->memsummary)
        return true;
    struct td_trace *trace = session->trace;
    int32_t pid = info->pid || !session->config->n_pid ? info->pid : session->config->pid[0];
    struct td_process *process = pid ? td_tasks_process_at(trace->tasks, pid, ts) : NULL;
    bool ok = td_smaps_write(trace, &session->scratch, ts, process, info, err);
    td_tally_move(&trace->tally, &session->scratch.tally);
    td_arena_reset(&session->scratch.arena);
    return ok;
}

static bool use_poll(void *context, const struct td_record *record, const void *message,
                     struct td_error *err)
{
    struct session *session = context;
    struct td_trace *trace = session->trace;
    const Pb__MemoryData *poll = message;
    int64_t ts = td_record_ts(trace, record);
    add_process_rows(session, ts, poll);
    for (size_t i = 0; i < poll->n_processesinfo; i++) {
        if (add_smaps(session, ts, poll->processesinfo[i], err))
            continue;
        /* A mapping is a copy, so only its record has a place in the file. */
        return err->code == TD_E_MALFORMED &&
               td_fail_message(trace, &pb__memory_data__descriptor, record->data, err);
    }
    add_system_rows(trace, ts, poll);
    td_buffers_write(trace, ts, poll, session->config->n_pid == 1 ? session->config->pid[0] : 0);
    trace->summary->events++;
    return true;
}

bool td_memory_plugin(struct td_trace *trace, const struct td_recording *recording,
                      struct td_error *err)
{
    struct session session = {
        trace, td_recording_config(trace, recording, &pb__memory_config__descriptor, err),
        td_scratch_make(trace), td_map_make(trace->heap, sizeof(struct listing))};
    struct td_record_pass pass = {
        .type = &pb__memory_data__descriptor, .use = use_poll, .context = &session};
    return session.config && td_records_pass(trace, recording, &pass, err);
}
