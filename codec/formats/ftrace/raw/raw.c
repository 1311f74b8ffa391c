/* A header, then blocks. Names and formats can follow the pages, so those are read last. */
#include "codec/formats/ftrace/raw/raw.h"

#include "codec/core/owners.h"
#include "codec/formats/ftrace/raw/events.h"
#include "codec/formats/ftrace/raw/page.h"
#include "codec/model/kernel/timeline.h"

#include <glib.h>
#include <inttypes.h>

enum {
    PAGE_SIZE = 4096,
    FILE_LINUX = 0,
    FILE_HONGMENG = 1,
    IS_32_BIT = 1,
};

enum block_type {
    FORMATS = 1,
    NAMES = 2,
    PROCESSES = 3,
    FIRST_PAGES = 4, /* on Linux, plus the CPU's number */
    PAGE_HEADER = 30,
    STRINGS = 31,
    KALLSYMS = 32,
    BASE_INFO = 33,
};

struct task {
    struct td_bytes name;
    int32_t pid;
};

struct raw {
    struct td_trace *trace;
    struct td_page_layout layout;
    struct td_raw_events events;
    struct td_kernel_symbols symbols;
    struct td_map tasks; /* by tid */
    td_chunks pages;
    bool has_names;
};

bool td_raw_recognise(struct td_bytes file)
{
    return td_bytes_starts(file, "\x49\xdf");
}

/* "tid name" or "tid pid". */
static void read_task(struct raw *raw, enum block_type type, struct td_bytes line)
{
    struct td_bytes key, value;
    int64_t tid = 0, pid = 0;
    if (!td_bytes_split(line, " ", &key, &value) || !td_parse_int(key, &tid))
        return;
    struct task *task = td_map_put(&raw->tasks, (uint64_t)tid, 0);
    if (type == NAMES)
        task->name = td_bytes_is(value, "<...>") ? TD_NO_BYTES : value; /* the kernel forgot it */
    else if (td_parse_int(value, &pid))
        task->pid = (int32_t)pid;
}

/* "address type name[\tmodule]" */
static void read_symbol(struct raw *raw, struct td_bytes line)
{
    struct td_bytes key, type, name, module;
    uint64_t address = 0;
    if (!td_bytes_split(line, " ", &key, &name) || !td_bytes_split(name, " ", &type, &name) ||
        !td_parse_hex(key, &address))
        return;
    td_bytes_split(name, "\t", &name, &module);
    td_kernel_symbols_add(&raw->symbols, address, name);
}

static void read_line(struct raw *raw, enum block_type type, struct td_bytes line)
{
    if (type == NAMES || type == PROCESSES)
        read_task(raw, type, line);
    else if (type == STRINGS)
        td_raw_events_add_string(&raw->events, line);
    else if (type == KALLSYMS)
        read_symbol(raw, line);
    /* The file's own flag is about the recorder, which can be 32-bit under a 64-bit kernel. */
    else if (type == PAGE_HEADER && td_bytes_contains(line, " commit;"))
        raw->layout.long_size = td_bytes_contains(line, "size:4;") ? 4 : 8;
}

static void add_pages(struct raw *raw, struct td_bytes block, uint32_t cpu)
{
    for (; block.size; block = td_bytes_skip(block, PAGE_SIZE))
        TD_VEC_PUSH(raw->trace->heap, &raw->pages) =
            (struct td_chunk){.bytes = td_bytes_head(block, PAGE_SIZE), .cpu = cpu};
}

static bool read_block(struct raw *raw, struct td_reader *in, struct td_error *err)
{
    struct td_trace *trace = raw->trace;
    uint64_t offset = td_trace_offset(trace, in->at);
    unsigned type = td_read_u32(in) & UINT8_MAX;
    struct td_bytes block = td_read_bytes(in, td_read_u32(in));
    if (in->failed)
        return td_fail(err, TD_E_TRUNCATED, "the raw trace ends inside its block at byte %" PRIu64,
                       offset);
    if (!type)
        return td_fail(err, TD_E_MALFORMED, "no block of a raw trace starts at byte %" PRIu64,
                       offset);

    raw->has_names |= type == NAMES;
    if (type == FORMATS)
        return td_raw_events_add_formats(&raw->events, trace, block, err);
    if (type >= FIRST_PAGES && type < PAGE_HEADER) {
        add_pages(raw, block, type - FIRST_PAGES);
    } else if (type > BASE_INFO) {
        g_autofree char *subject = g_strdup_printf("raw block %u", type);
        td_trace_count(trace, TD_Q_SKIPPED_RECORDS, subject, 1);
    } else {
        while (block.size && !td_heap_exceeded(trace->heap, 0))
            read_line(raw, type, td_bytes_trim(td_bytes_take_line(&block)));
    }
    return td_trace_check(trace, 0, err);
}

static bool scan_page(const struct raw *raw, struct td_chunk *chunk, struct td_error *err)
{
    struct td_page page = td_page_open(raw->layout, chunk->bytes);
    chunk->first_time = TD_MAX_TIME;
    while (td_page_next(&page))
        chunk->first_time = MIN(chunk->first_time, td_time_clamp(page.time));
    if (raw->layout.is_hongmeng)
        chunk->cpu = page.cpu;
    chunk->rank = (uint16_t)chunk->cpu; /* as the kernel's own reader breaks ties */
    return !page.in.failed ||
           td_fail(err, TD_E_MALFORMED, "an event overruns the page at byte %" PRIu64,
                   td_trace_offset(raw->trace, chunk->bytes.data));
}

static bool decode_page(const void *context, const struct td_chunk *chunk, struct td_batch *batch,
                        G_GNUC_UNUSED struct td_error *err)
{
    const struct raw *raw = context;
    struct td_tally *tally = &td_batch_scratch(batch)->tally;
    struct td_page page = td_page_open(raw->layout, chunk->bytes);
    if (page.lost)
        td_batch_add_loss(batch, chunk->cpu, chunk->first_time, page.lost);
    while (td_page_next(&page)) {
        struct td_event *event = td_batch_add(batch);
        event->ts = td_time_clamp(page.time);
        event->cpu = chunk->cpu;
        td_raw_event_read(&raw->events, page.event, event, tally);
        const struct task *task = td_map_find(&raw->tasks, (uint64_t)event->tid, 0);
        if (task) {
            event->comm = task->name;
            event->tgid = task->pid;
        }
    }
    return true;
}

/* For those that were woken or switched to, but wrote no event of their own. */
static void complete_threads(const struct raw *raw)
{
    struct td_tasks *tasks = raw->trace->tasks;
    for (size_t i = 0; i < td_tasks_count(tasks); i++) {
        struct td_thread *thread = td_tasks_by_index(tasks, i);
        const struct task *task = td_map_find(&raw->tasks, (uint64_t)thread->tid, 0);
        if (!task || thread != td_tasks_latest(tasks, thread->tid))
            continue;
        td_tasks_look_up(tasks, thread, task->name, true);
        td_owners_claim(raw->trace, thread, task->pid, TD_BY_TGID, TD_MAX_TIME);
    }
}

static bool read_header(struct raw *raw, struct td_reader *in, struct td_error *err)
{
    td_read_u16(in); /* magic */
    unsigned kernel = td_read_u16(in) & UINT8_MAX;
    td_read_u32(in); /* version */
    raw->layout =
        (struct td_page_layout){kernel == FILE_HONGMENG, td_read_u32(in) & IS_32_BIT ? 4 : 8};
    if (!in->left)
        return td_fail(err, TD_E_TRUNCATED, "the raw trace ends before its first block");
    return kernel == FILE_LINUX || kernel == FILE_HONGMENG ||
           td_fail(err, TD_E_UNKNOWN_FORMAT, "the raw trace is of unknown type %u", kernel);
}

bool td_raw_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    struct raw raw = {.trace = trace,
                      .events = td_raw_events_make(trace->heap),
                      .symbols = td_kernel_symbols_make(trace->heap),
                      .tasks = td_map_make(trace->heap, sizeof(struct task))};
    struct td_reader in = td_reader(file);
    if (!read_header(&raw, &in, err))
        return false;
    while (in.left)
        if (!read_block(&raw, &in, err))
            return false;
    if (raw.pages.count && !raw.events.by_id.count)
        return td_fail(err, TD_E_MALFORMED,
                       "the raw trace has events, but no formats to read them by");
    TD_VEC_EACH(page, &raw.pages)
        if (!scan_page(&raw, page, err))
            return false;

    struct td_event_source source = {.chunks = &raw.pages,
                                     .decode = decode_page,
                                     .context = &raw,
                                     .symbols = &raw.symbols,
                                     .lookups_are_final = true};
    if (!td_timeline_run(trace, &source, err))
        return false;
    complete_threads(&raw);
    trace->summary->unfinished |= !raw.has_names; /* hitrace writes them after the pages */
    return true;
}
