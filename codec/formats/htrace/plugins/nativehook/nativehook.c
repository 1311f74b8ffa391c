/* nativehook. A first pass collects the dictionaries and cuts the rest into chunks. Threads report
 * their allocations out of order, so those then go through the merge. */
#include "codec/core/owners.h"
#include "codec/formats/htrace/plugins/chunks.h"
#include "codec/formats/htrace/plugins/nativehook/allocations.h"
#include "codec/formats/htrace/plugins/nativehook/dictionary.h"
#include "codec/formats/htrace/plugins/records.h"
#include "codec/model/napi.h"
#include "codec/model/stacks/statistics.h"

#include <config.pb-c.h>
#include <glib.h>

struct nativehook {
    struct td_trace *trace;
    const Pb__NativeHookConfig *config;
    enum td_clock clock;
    td_chunks chunks;
    struct td_hook_dictionary *dictionary;
    struct td_allocations *allocations;
    struct td_statistics *statistics;
    int32_t last_pid;
};

/* What the first pass finds in one record. */
struct scan {
    struct td_chunk_list chunks;
    struct entry {
        const Pb__NativeHookData *data;
        struct entry *next;
    } * first_entry, *last_entry;
};

static bool is_timed(uint32_t field)
{
    return (field >= PB__NATIVE_HOOK_DATA__EVENT_ALLOC_EVENT &&
            field <= PB__NATIVE_HOOK_DATA__EVENT_TAG_EVENT) ||
           (field >= PB__NATIVE_HOOK_DATA__EVENT_STATISTICS_EVENT &&
            field <= PB__NATIVE_HOOK_DATA__EVENT_TRACE_FREE_REGION_EVENT &&
            field != PB__NATIVE_HOOK_DATA__EVENT_SMO_MAP);
}

/* Not so a dictionary entry. */
static bool is_merged(struct td_bytes event)
{
    struct td_reader in = td_reader(event);
    for (struct td_field field; td_next_field(&in, &field);)
        if (is_timed(td_field_number(&field)))
            return true;
    return false;
}

static bool scan_entry(struct scan *scan, struct td_bytes message, struct td_scratch *scratch,
                       struct td_error *err)
{
    struct entry *entry = TD_ARENA_NEW(&scratch->arena, struct entry);
    entry->data = td_unpack(scratch, &pb__native_hook_data__descriptor, message, err);
    if (!entry->data)
        return false;
    *(scan->last_entry ? &scan->last_entry->next : &scan->first_entry) = entry;
    scan->last_entry = entry;
    if (entry->data->event_case != PB__NATIVE_HOOK_DATA__EVENT_STACK_MAP)
        return true;
    const Pb__StackMap *stack = entry->data->stack_map;
    return td_trace_check_depth(scratch->trace, MAX(stack->n_ip, stack->n_frame_map_id), err);
}

static bool scan_event(void *context, struct td_bytes field, struct td_bytes event,
                       struct td_scratch *scratch, struct td_error *err)
{
    struct scan *scan = context;
    if (!is_merged(event))
        return scan_entry(scan, event, scratch, err);
    td_chunk_list_add(&scan->chunks, &scratch->arena, field, td_listed_event_time(event));
    return true;
}

static void *scan_record(G_GNUC_UNUSED const void *context, const struct td_record *record,
                         struct td_scratch *scratch, struct td_error *err)
{
    const ProtobufCMessageDescriptor *type = &pb__batch_native_hook_data__descriptor;
    struct scan *scan = TD_ARENA_NEW(&scratch->arena, struct scan);
    return td_scan_listed_events(scratch, type, record->data, scan_event, scan, err) ? scan : NULL;
}

static bool use_scan(void *context, G_GNUC_UNUSED const struct td_record *record,
                     const void *result, G_GNUC_UNUSED struct td_error *err)
{
    struct nativehook *hook = context;
    const struct scan *scan = result;
    td_chunk_list_append_to(&scan->chunks, hook->trace->heap, &hook->chunks);
    for (const struct entry *entry = scan->first_entry; entry; entry = entry->next)
        td_hook_dictionary_add(hook->dictionary, entry->data);
    return true;
}

static bool decode_chunk(G_GNUC_UNUSED const void *source, const struct td_chunk *chunk,
                         struct td_batch *batch, struct td_error *err)
{
    struct td_reader in = td_reader(chunk->bytes);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag != TD_LISTED_EVENT || !is_merged(field.bytes))
            continue;
        struct td_hook_event event;
        if (!td_hook_event_read(td_batch_scratch(batch), field.bytes, &event, err))
            return false;
        if (event.action)
            *(struct td_hook_event *)td_batch_add(batch) = event;
    }
    return true;
}

static bool is_configured_process(const Pb__NativeHookConfig *config, int32_t pid)
{
    return config->pid > 0 ? pid == config->pid : !config->n_expand_pids;
}

/* Roll-ups go by its name, so it needs the same one in every mode. */
static struct td_process *process_of(struct nativehook *hook, int32_t pid, int64_t ts)
{
    if (pid <= 0)
        return NULL;
    struct td_tasks *tasks = hook->trace->tasks;
    struct td_process *process = td_tasks_process_at(tasks, pid, ts);
    if (!process->name.size && is_configured_process(hook->config, pid))
        td_tasks_name_process(tasks, process, td_pb(hook->config->process_name), ts);
    if (!process->main->name.size)
        td_tasks_name_thread(tasks, process->main,
                             td_hook_thread_name(hook->dictionary, pid, (uint32_t)pid),
                             TD_FROM_LOOKUP, ts);
    return process;
}

static struct td_thread *thread_of(struct nativehook *hook, const struct td_hook_event *event,
                                   int64_t ts)
{
    if (!event->tid)
        return NULL;
    struct td_tasks *tasks = hook->trace->tasks;
    struct td_thread *thread = td_tasks_thread_at(tasks, event->tid, ts);
    td_owners_claim(hook->trace, thread, event->pid, TD_BY_POLL, ts);
    td_tasks_name_thread(tasks, thread,
                         td_hook_thread_name(hook->dictionary, event->pid, event->thread_name_id),
                         TD_FROM_LOOKUP, ts);
    return thread;
}

/* Up to release 6.0, what a program reports through memtrace() arrives as mmap and munmap. It lies
 * inside real mappings, and statistics count it apart. */
static bool is_memtrace(const struct nativehook *hook, const struct td_hook_event *event,
                        const struct td_process *process)
{
    if (event->kind != TD_ALLOCATION_MMAP)
        return false;
    bool enabled = hook->config->memtrace_enable || hook->config->n_restrace_tag;
    if (event->action == TD_HOOK_ALLOCATE)
        return td_bytes_starts(event->tag, "napi:") ||
               (enabled && event->tag.size && !td_bytes_starts(event->tag, "FilePage:") &&
                !td_bytes_starts(event->tag, "Anonymous:"));
    return event->action == TD_HOOK_RELEASE &&
           ((enabled && event->address % TD_PAGE_SIZE) ||
            td_allocations_has(hook->allocations, process, TD_ALLOCATION_OTHER, event->address));
}

static void add_statistic(struct nativehook *hook, const struct td_hook_change *change)
{
    const struct td_hook_event *event = change->event;
    const Pb__RecordStatisticsEvent *reported = event->statistic;
    struct td_stack_totals totals = {.ts = change->ts,
                                     .process = change->process,
                                     .kind = event->kind,
                                     .stack_id = event->stack_id,
                                     .callchain_id = change->callchain_id,
                                     .tag = event->tag,
                                     .apply_count = reported->apply_count,
                                     .release_count = reported->release_count,
                                     .apply_size = reported->apply_size,
                                     .release_size = reported->release_size};
    td_statistics_add(hook->statistics, &totals);
}

static void apply(void *target, void *item)
{
    struct nativehook *hook = target;
    struct td_trace *trace = hook->trace;
    struct td_hook_event *event = item;
    if (!event->pid) /* nothing has one in release 3.1, nor a tag before 4.1 */
        event->pid = hook->last_pid;
    hook->last_pid = event->pid;

    struct td_hook_change change = {
        .event = event,
        .ts = td_clocks_convert(&trace->clocks, hook->clock, (uint64_t)event->time)};
    change.thread = thread_of(hook, event, change.ts);
    change.process = process_of(hook, event->pid, change.ts);
    change.callchain_id = td_hook_callchain(hook->dictionary, event);
    if (is_memtrace(hook, event, change.process))
        event->kind = TD_ALLOCATION_OTHER;

    if (event->action == TD_HOOK_STATISTIC)
        add_statistic(hook, &change);
    else
        td_allocations_apply(hook->allocations, &change);
    if (event->action == TD_HOOK_ALLOCATE)
        td_napi_note_allocation(trace, event->tag, change.callchain_id);
    trace->summary->events++;
}

bool td_nativehook_plugin(struct td_trace *trace, const struct td_recording *recording,
                          struct td_error *err)
{
    const Pb__NativeHookConfig *config =
        td_recording_config(trace, recording, &pb__native_hook_config__descriptor, err);
    if (!config)
        return false;
    struct td_ledger *ledger = td_ledger_new(trace);
    struct nativehook hook = {.trace = trace,
                              .config = config,
                              .clock = td_clock_from_name(td_pb(config->clock), TD_CLOCK_REALTIME),
                              .dictionary = td_hook_dictionary_new(trace, config->fp_unwind),
                              .allocations = td_allocations_new(trace, ledger),
                              .statistics = td_statistics_new(trace, ledger),
                              .last_pid = config->pid};
    struct td_record_pass scan = {
        .read = scan_record, .use = use_scan, .context = &hook, .preliminary = true};
    struct td_merge merge = {.event_size = sizeof(struct td_hook_event),
                             .decode = decode_chunk,
                             .apply = apply,
                             .target = &hook};
    bool ok = td_records_pass(trace, recording, &scan, err) &&
              td_merge_run(trace, &merge, &hook.chunks, err);
    if (ok) {
        td_allocations_finish(hook.allocations);
        td_statistics_finish(hook.statistics);
        td_ledger_write(ledger);
    }
    td_allocations_close(hook.allocations);
    return ok;
}
