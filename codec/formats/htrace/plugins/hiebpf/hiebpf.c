/* A header, then items: a type, a length and a packed structure. Several threads write them, so
 * what an event needs can come after it. A first pass collects that, and a second the events. */
#include "codec/formats/htrace/plugins/hiebpf/hiebpf.h"

#include "base/map.h"
#include "codec/core/owners.h"
#include "codec/formats/htrace/plugins/hiebpf/addresses.h"

#include <glib.h>
#include <inttypes.h>

#define EVENT_COLUMNS(X) \
    X(I64, ts)           \
    X(I64, dur)          \
    X(I64, itid)         \
    X(I64, ipid)         \
    X(TEXT, kind)        \
    X(I32, callchain_id)

#define FILE_IO_COLUMNS(X) \
    EVENT_COLUMNS(X)       \
    X(I32, fd)             \
    X(TEXT, path)          \
    X(I32, size)           \
    X(I64, file_offset)    \
    X(I32, error)
TD_TABLE(file_io, TD_BLOCKS, FILE_IO_COLUMNS);

#define PAGE_FAULT_COLUMNS(X) \
    EVENT_COLUMNS(X)          \
    X(I64, addr)              \
    X(I32, pages)
TD_TABLE(page_fault, TD_BLOCKS, PAGE_FAULT_COLUMNS);

#define BLOCK_IO_COLUMNS(X) \
    EVENT_COLUMNS(X)        \
    X(TEXT, path)           \
    X(I64, size)            \
    X(I64, sector)          \
    X(I32, priority)
TD_TABLE(block_io, TD_BLOCKS, BLOCK_IO_COLUMNS);

enum item_type {
    MAPPING = 0,
    ELF_SYMBOLS = 1,
    FILE_CALL = 2,
    PAGE_FAULT = 3,
    BLOCK_REQUEST = 4,
    PATH = 5,
    KERNEL_SYMBOLS = 0x10001,
    DISCARDED = 0x10002, /* room for an event that the recorder then failed to write */
};

enum {
    HEADER_SIZE = 1024,
    TRACER_NAME_SIZE = 8,
    NAME_SIZE = 16,
    ARGUMENTS = 4,
};

enum call {
    OPENAT2 = 1,
    PREAD64 = 4,
    PWRITE64 = 5,
    PREADV = 8,
    PWRITEV = 9,
    CLOSE = 10,
};

/* By number, from 1. */
static const char *const call_names[] = {"openat2",  "read",  "write",  "pread64",
                                         "pwrite64", "readv", "writev", "preadv",
                                         "pwritev",  "close", NULL};
static const char *const fault_names[] = {
    "file_backed_in", "page_cache_hit", "swap_from_zram", "swap_from_disk",
    "zero_fill_page", "fake_zero_page", "copy_on_write",  NULL};
static const char *const request_names[] = {
    "data_read", "data_write", "metadata_read", "metadata_write", "page_in", "page_out", NULL};

/* By the header's number. The recorder always writes 1 and calls that the boot clock, but it stamps
 * events with bpf_ktime_get_ns, which is the monotonic one. */
static const enum td_clock clocks[] = {TD_CLOCK_REALTIME, TD_CLOCK_MONOTONIC, TD_CLOCK_MONOTONIC,
                                       TD_CLOCK_MONOTONIC_RAW};

struct recording {
    struct td_trace *trace;
    enum td_clock clock;
    struct td_hiebpf_addresses *addresses;
    struct td_map paths; /* see path_of */
};

/* What the three kinds of event share. */
struct event {
    int32_t pid, tid;
    uint64_t start, end;
    uint32_t kind, depth;
    struct td_bytes kind_name, thread_name;

    /* Set by finish_event. */
    int64_t ts, dur, itid, ipid, callchain_id;
};

#define EVENT_CELLS(of)                                                                           \
    .ts = (of).ts, .dur = (of).dur, .itid = (of).itid, .ipid = (of).ipid, .kind = (of).kind_name, \
    .callchain_id = (of).callchain_id

static struct td_bytes read_name(struct td_reader *in)
{
    return td_bytes_until_nul(td_read_bytes(in, NAME_SIZE));
}

static void read_ids(struct td_reader *in, struct event *event)
{
    event->pid = (int32_t)td_read_u32(in);
    event->tid = (int32_t)td_read_u32(in);
}

static void read_times(struct td_reader *in, struct event *event)
{
    event->start = td_read_u64(in);
    event->end = td_read_u64(in);
}

/* A path is an item of its own, tied to its event by type, thread and start. */
static uint64_t path_key(uint32_t type, const struct event *event)
{
    return (uint64_t)type << 32 | (uint32_t)event->tid;
}

static void read_path(struct recording *recording, struct td_reader *in)
{
    struct event event = {0};
    read_ids(in, &event);
    event.start = td_read_u64(in);
    uint32_t type = td_read_u32(in);
    td_read_u32(in); /* the event's kind */
    uint32_t size = td_read_u32(in);
    td_read_u32(in); /* padding */
    *(struct td_bytes *)td_map_put(&recording->paths, path_key(type, &event), event.start) =
        td_bytes_until_nul(td_read_bytes(in, size));
}

static struct td_bytes path_of(const struct recording *recording, uint32_t type,
                               const struct event *event)
{
    const struct td_bytes *path =
        td_map_find(&recording->paths, path_key(type, event), event->start);
    return path && path->size ? *path : TD_NO_BYTES;
}

static void find_owner(struct td_trace *trace, struct event *event)
{
    struct td_tasks *tasks = trace->tasks;
    struct td_thread *thread = td_tasks_thread_at(tasks, event->tid, event->ts);
    td_owners_claim(trace, thread, event->pid, TD_BY_PERF, event->ts);
    td_tasks_name_thread(tasks, thread, event->thread_name, TD_FROM_LOOKUP, event->ts);
    event->itid = thread->itid;
    event->ipid = td_process_id(td_tasks_process_at(tasks, event->pid, event->ts));
}

/* Reads the stack, which ends each event. A kind that is not in `names` keeps the recorder's. */
static bool finish_event(struct recording *recording, struct td_reader *in, struct event *event,
                         const char *const *names, struct td_error *err)
{
    struct td_trace *trace = recording->trace;
    struct td_bytes ips = td_read_bytes(in, (uint64_t)event->depth * sizeof(uint64_t));
    if (in->failed || !td_trace_check_depth(trace, event->depth, err))
        return false;
    event->callchain_id = td_hiebpf_stack(recording->addresses, event->pid, ips);
    for (uint32_t i = 0; names[i]; i++)
        if (event->kind == i + 1)
            event->kind_name = td_str(names[i]);

    event->ts = td_clocks_convert(&trace->clocks, recording->clock, event->start);
    event->dur = td_clocks_convert(&trace->clocks, recording->clock, event->end) - event->ts;
    if (event->end < event->start) {
        event->dur = TD_NULL;
        td_trace_count(trace, TD_Q_BAD_VALUES, "hiebpf event that ends before it starts", 1);
    }
    find_owner(trace, event);
    trace->summary->events++;
    return true;
}

/* File calls and page faults begin alike. */
static struct event read_event_start(struct td_reader *in)
{
    struct event event = {0};
    read_ids(in, &event);
    td_read_bytes(in, TRACER_NAME_SIZE);
    read_times(in, &event);
    event.kind_name = read_name(in);
    return event;
}

static int64_t descriptor_of(uint32_t call, const uint64_t *arguments, int32_t result)
{
    if (call == OPENAT2)
        return result < 0 ? TD_NULL : result;
    /* close is traced inside the kernel, where the table of files comes first. */
    return (int32_t)arguments[call == CLOSE ? 1 : 0];
}

static bool add_file_call(struct recording *recording, struct td_reader *in, struct td_error *err)
{
    struct event event = read_event_start(in);
    int32_t result = (int32_t)td_read_u32(in);
    event.depth = td_read_u16(in);
    uint32_t call = event.kind = td_read_u16(in);
    uint64_t arguments[ARGUMENTS];
    for (size_t i = 0; i < ARGUMENTS; i++)
        arguments[i] = td_read_u64(in);
    event.thread_name = read_name(in);
    if (!finish_event(recording, in, &event, call_names, err))
        return false;

    bool moves_bytes = call > OPENAT2 && call < CLOSE && result >= 0;
    bool has_offset = call == PREAD64 || call == PWRITE64 || call == PREADV || call == PWRITEV;
    TD_ADD_ROW(
        recording->trace, file_io, EVENT_CELLS(event), .fd = descriptor_of(call, arguments, result),
        .path = path_of(recording, FILE_CALL, &event), .size = moves_bytes ? result : TD_NULL,
        .file_offset = has_offset ? (int64_t)arguments[3] : TD_NULL,
        .error = result < 0 ? -(int64_t)result : TD_NULL);
    return true;
}

static bool add_page_fault(struct recording *recording, struct td_reader *in, struct td_error *err)
{
    struct event event = read_event_start(in);
    uint64_t address = td_read_u64(in);
    uint32_t pages = td_read_u32(in);
    event.depth = td_read_u16(in);
    event.kind = td_read_u16(in);
    event.thread_name = read_name(in);
    if (!finish_event(recording, in, &event, fault_names, err))
        return false;
    TD_ADD_ROW(recording->trace, page_fault, EVENT_CELLS(event), .addr = (int64_t)address,
               .pages = pages);
    return true;
}

static bool add_block_request(struct recording *recording, struct td_reader *in,
                              struct td_error *err)
{
    struct td_trace *trace = recording->trace;
    struct event event = {0};
    read_ids(in, &event);
    event.thread_name = read_name(in);
    read_times(in, &event);
    uint32_t priority = td_read_u32(in), size = td_read_u32(in);
    uint64_t sector = td_read_u64(in); /* which the recorder calls a block count */
    event.depth = td_read_u32(in);
    event.kind = td_read_u32(in);
    event.kind_name = read_name(in);
    if (!finish_event(recording, in, &event, request_names, err))
        return false;
    TD_ADD_ROW(trace, block_io, EVENT_CELLS(event),
               .path = path_of(recording, BLOCK_REQUEST, &event), .size = size,
               .sector = td_trace_quantity(trace, "block_io", sector), .priority = priority);
    return true;
}

/* Fails either `in` or `err` if something is wrong. */
typedef bool item_reader(struct recording *recording, uint32_t type, struct td_reader *in,
                         struct td_error *err);

static bool read_definition(struct recording *recording, uint32_t type, struct td_reader *in,
                            G_GNUC_UNUSED struct td_error *err)
{
    if (type == MAPPING)
        td_hiebpf_read_mapping(recording->addresses, in);
    else if (type == ELF_SYMBOLS)
        td_hiebpf_read_elf_symbols(recording->addresses, in);
    else if (type == KERNEL_SYMBOLS)
        td_hiebpf_read_kernel_symbols(recording->addresses, in);
    else if (type == PATH)
        read_path(recording, in);
    return true;
}

static bool read_event(struct recording *recording, uint32_t type, struct td_reader *in,
                       struct td_error *err)
{
    switch (type) {
    case FILE_CALL:
        return add_file_call(recording, in, err);
    case PAGE_FAULT:
        return add_page_fault(recording, in, err);
    case BLOCK_REQUEST:
        return add_block_request(recording, in, err);
    case MAPPING: /* again, since after a dlopen an address can belong to another file */
        td_hiebpf_read_mapping(recording->addresses, in);
        return true;
    case ELF_SYMBOLS:
    case KERNEL_SYMBOLS:
    case PATH:
        return true;
    case DISCARDED:
        td_trace_count(recording->trace, TD_Q_LOST_EVENTS, "hiebpf", 1);
        return true;
    default:
        td_tally_printf(&recording->trace->tally, TD_Q_SKIPPED_RECORDS, 1, "hiebpf item %" PRIu32,
                        type);
        return true;
    }
}

static bool each_item(struct recording *recording, struct td_reader in, item_reader *read,
                      struct td_error *err)
{
    struct td_trace *trace = recording->trace;
    while (in.left) {
        uint64_t offset = td_trace_offset(trace, in.at);
        struct td_bytes rest = td_reader_rest(&in);
        uint32_t type = td_read_u32(&in), size = td_read_u32(&in);
        if (!type && !size && td_bytes_all_zero(rest)) {
            trace->summary->unfinished = true; /* a killed recorder leaves room that it reserved */
            return true;
        }
        struct td_reader body = td_read_part(&in, size);
        bool ok = !body.failed && read(recording, type, &body, err);
        if (body.failed)
            return td_fail(err, TD_E_MALFORMED,
                           "the item of type %" PRIu32 " at byte %" PRIu64 " is broken or cut",
                           type, offset);
        if (!ok || !td_trace_check(trace, read == read_event ? size : 0, err))
            return false;
    }
    return true;
}

bool td_hiebpf_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    struct td_reader in = td_reader(file), header = td_read_part(&in, HEADER_SIZE);
    if (!td_bytes_is(td_read_bytes(&header, strlen("EBPFFILE")), "EBPFFILE") ||
        td_read_u32(&header) != HEADER_SIZE)
        return td_fail(err, TD_E_MALFORMED, "it has no EBPFFILE header");
    td_read_u32(&header); /* the version, always 0 */
    uint32_t clock = td_read_u32(&header);
    if (clock >= G_N_ELEMENTS(clocks))
        return td_fail(err, TD_E_MALFORMED, "its clock, %" PRIu32 ", is unknown", clock);

    struct recording recording = {trace, clocks[clock], td_hiebpf_addresses_new(trace),
                                  td_map_make(trace->heap, sizeof(struct td_bytes))};
    return each_item(&recording, in, read_definition, err) &&
           each_item(&recording, in, read_event, err);
}
