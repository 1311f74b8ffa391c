#include "codec/formats/ftrace/raw/recording.h"

#include "codec/core/owners.h"

#include <glib.h>
#include <inttypes.h>

struct task {
    struct td_bytes name;
    int32_t pid;
};

/* An event that is enabled in two buffers is written to both. So that none counts twice, each kind
 * is read from one buffer: the one that has the most of it. */
struct td_raw_source {
    uint16_t buffer;
    uint64_t count;
};

struct td_raw_recording td_raw_recording_make(struct td_trace *trace)
{
    return (struct td_raw_recording){.trace = trace,
                                     .events = td_raw_events_make(trace->heap),
                                     .symbols = td_kernel_symbols_make(trace->heap),
                                     .tasks = td_map_make(trace->heap, sizeof(struct task)),
                                     .counts = td_map_make(trace->heap, sizeof(uint64_t))};
}

/* "tid name" or "tid pid". */
static void read_task(struct td_raw_recording *recording, enum td_raw_table table,
                      struct td_bytes line)
{
    struct td_bytes key, value;
    int64_t tid = 0, pid = 0;
    if (!td_bytes_split(line, " ", &key, &value) || !td_parse_int(key, &tid))
        return;
    struct task *task = td_map_put(&recording->tasks, (uint64_t)tid, 0);
    if (table == TD_RAW_NAMES)
        task->name = td_bytes_is(value, "<...>") ? TD_NO_BYTES : value; /* the kernel forgot it */
    else if (td_parse_int(value, &pid))
        task->pid = (int32_t)pid;
}

/* "address type name[\tmodule]" */
static void read_symbol(struct td_raw_recording *recording, struct td_bytes line)
{
    struct td_bytes key, type, name, module;
    uint64_t address = 0;
    if (!td_bytes_split(line, " ", &key, &name) || !td_bytes_split(name, " ", &type, &name) ||
        !td_parse_hex(key, &address))
        return;
    td_bytes_split(name, "\t", &name, &module);
    td_kernel_symbols_add(&recording->symbols, address, td_text_head(name));
}

void td_raw_recording_add_table(struct td_raw_recording *recording, enum td_raw_table table,
                                struct td_bytes text)
{
    if (table == TD_RAW_KALLSYMS && recording->trace->is_survey)
        return;
    while (text.size && !td_heap_exceeded(recording->trace->heap, 0)) {
        struct td_bytes line = td_bytes_trim(td_bytes_take_line(&text));
        if (table == TD_RAW_STRINGS)
            td_raw_events_add_string(&recording->events, line);
        else if (table == TD_RAW_KALLSYMS)
            read_symbol(recording, line);
        else
            read_task(recording, table, line);
    }
}

void td_raw_recording_add_pages(struct td_raw_recording *recording, struct td_raw_pages pages)
{
    struct td_heap *heap = recording->trace->heap;
    for (; pages.bytes.size && !td_heap_exceeded(heap, 0);
         pages.bytes = td_bytes_skip(pages.bytes, pages.page_size)) {
        recording->has_instances |=
            recording->pages.count && recording->pages.items[0].flags != pages.buffer;
        TD_VEC_PUSH(heap, &recording->pages) =
            (struct td_chunk){.bytes = td_bytes_head(pages.bytes, pages.page_size),
                              .cpu = pages.cpu,
                              .flags = pages.buffer};
    }
}

void td_raw_recording_add_losses(struct td_raw_recording *recording, uint32_t cpu, uint64_t count)
{
    TD_VEC_AT(recording->trace->heap, &recording->unnoticed, cpu) += count;
}

static int64_t time_of(const struct td_raw_clock *clock, uint64_t ticks)
{
    if (clock->multiplier) {
        __uint128_t ns = (__uint128_t)ticks * clock->multiplier >> clock->shift;
        ticks = (uint64_t)MIN(ns, UINT64_MAX);
    }
    return td_time_shift(ticks, clock->offset);
}

static void count_event(struct td_raw_recording *recording, struct td_reader event, uint16_t buffer)
{
    uint16_t id = td_read_u16(&event);
    uint64_t count = ++*(uint64_t *)td_map_put(&recording->counts, id, buffer);
    struct td_raw_source *source = &TD_VEC_AT(recording->trace->heap, &recording->from, id);
    if (count > source->count)
        *source = (struct td_raw_source){buffer, count};
}

static bool fail_overrun(const struct td_raw_recording *recording, const struct td_chunk *chunk,
                         struct td_error *err)
{
    uint64_t offset = (uintptr_t)chunk->bytes.data - (uintptr_t)recording->unpacked.data;
    bool is_unpacked = offset < recording->unpacked.size;
    return td_fail(err, TD_E_MALFORMED, "an event overruns the page at byte %" PRIu64 "%s",
                   is_unpacked ? offset : td_trace_offset(recording->trace, chunk->bytes.data),
                   is_unpacked ? " of the unpacked pages" : "");
}

static bool scan_page(struct td_raw_recording *recording, struct td_chunk *chunk,
                      struct td_error *err)
{
    struct td_page page = td_page_open(recording->layout, chunk->bytes);
    uint64_t first = UINT64_MAX;
    while (td_page_next(&page)) {
        first = MIN(first, page.time);
        if (recording->has_instances)
            count_event(recording, page.event, chunk->flags);
    }
    chunk->first_time = time_of(&recording->clock, first);
    if (recording->layout.is_hongmeng)
        chunk->cpu = page.cpu;
    chunk->rank = (uint16_t)chunk->cpu; /* as the kernel's own reader breaks ties */
    if (chunk->cpu < recording->unnoticed.count)
        recording->unnoticed.items[chunk->cpu] -=
            MIN(page.lost, recording->unnoticed.items[chunk->cpu]);
    return page.in.failed ? fail_overrun(recording, chunk, err)
                          : td_trace_check_memory(recording->trace, 0, err);
}

static bool skip_repeated(const struct td_raw_recording *recording, struct td_reader event,
                          uint16_t buffer, struct td_tally *tally)
{
    uint16_t id = td_read_u16(&event);
    if (recording->from.items[id].buffer == buffer)
        return false;
    td_tally_printf(tally, TD_Q_SKIPPED_EVENTS, 1, "%.*s in a second buffer",
                    TD_BYTES_ARG(td_raw_events_name(&recording->events, id)));
    return true;
}

static bool decode_page(const void *context, const struct td_chunk *chunk, struct td_batch *batch,
                        G_GNUC_UNUSED struct td_error *err)
{
    const struct td_raw_recording *recording = context;
    struct td_tally *tally = &td_batch_scratch(batch)->tally;
    struct td_page page = td_page_open(recording->layout, chunk->bytes);
    if (page.lost)
        td_batch_add_loss(batch, chunk->cpu, chunk->first_time, page.lost);
    while (td_page_next(&page)) {
        if (recording->has_instances && skip_repeated(recording, page.event, chunk->flags, tally))
            continue;
        struct td_event *event = td_batch_add(batch);
        event->ts = time_of(&recording->clock, page.time);
        event->cpu = chunk->cpu;
        td_raw_event_read(&recording->events, page.event, event, tally);
        const struct task *task = td_map_find(&recording->tasks, (uint64_t)event->tid, 0);
        if (task) {
            event->comm = task->name;
            event->tgid = task->pid;
        }
    }
    return true;
}

/* For those that were woken or switched to, but wrote no event of their own. */
static void complete_threads(const struct td_raw_recording *recording)
{
    struct td_tasks *tasks = recording->trace->tasks;
    for (size_t i = 0; i < td_tasks_count(tasks); i++) {
        struct td_thread *thread = td_tasks_by_index(tasks, i);
        const struct task *task = td_map_find(&recording->tasks, (uint64_t)thread->tid, 0);
        if (!task || thread != td_tasks_latest(tasks, thread->tid))
            continue;
        td_tasks_look_up(tasks, thread, task->name, true);
        td_owners_claim(recording->trace, thread, task->pid, TD_BY_TGID, TD_MAX_TIME);
    }
}

bool td_raw_recording_run(struct td_raw_recording *recording, struct td_error *err)
{
    if (!td_trace_check(recording->trace, 0, err))
        return false;
    if (recording->pages.count && !recording->events.by_id.count)
        return td_fail(err, TD_E_MALFORMED,
                       "the raw trace has events, but no formats to read them by");
    TD_VEC_EACH(page, &recording->pages)
        if (!scan_page(recording, page, err))
            return false;

    struct td_event_source source = {.chunks = &recording->pages,
                                     .decode = decode_page,
                                     .context = recording,
                                     .clock = recording->clock.kind,
                                     .symbols = &recording->symbols,
                                     .lookups_are_final = true};
    if (!td_timeline_run(recording->trace, &source, err))
        return false;
    complete_threads(recording);
    for (uint32_t cpu = 0; cpu < recording->unnoticed.count; cpu++)
        td_count_cpu_losses(&recording->trace->tally, cpu, recording->unnoticed.items[cpu]);
    return true;
}
