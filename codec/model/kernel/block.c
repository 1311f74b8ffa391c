/* Requests have no id in these events, so they pair by device, operation and first sector. */
#include "codec/model/kernel/block.h"

#include "base/map.h"
#include "codec/metrics/durations.h"
#include "codec/model/slices.h"

#include <glib.h>

#define BLOCK_REQUEST_COLUMNS(X) \
    X(I64, ts)                   \
    X(I64, dur)                  \
    X(I64, itid)                 \
    X(I64, device)               \
    X(I64, sector)               \
    X(I64, bytes)                \
    X(TEXT, operation)           \
    X(TEXT, rwbs)                \
    X(I32, error)                \
    X(I64, queue_dur)            \
    X(I64, submitter_itid)
TD_TABLE(block_request, TD_BLOCKS, BLOCK_REQUEST_COLUMNS);

enum {
    SECTOR_SIZE = 512,
};

enum operation {
    READ,
    WRITE,
    DISCARD,
    FLUSH,
    OTHER,
    OPERATION_COUNT
};
static const char *const operation_names[] = {"read", "write", "discard", "flush", "other"};

struct request {
    struct block_request_row row; /* while it is queued, `ts` and `itid` are those of the insert */
    uint64_t serial;              /* 0 in a new entry of a map */
    uint64_t losses_before;
    int64_t sectors_left;
};

struct td_block_requests {
    struct td_trace *trace;
    struct td_dict flags;         /* each `rwbs`; there are few */
    struct td_map queued, issued; /* device and operation, sector -> struct request */
    uint64_t count, losses;
    struct sums {
        double bytes;
        struct td_durations latencies;
    } sums[OPERATION_COUNT];
};

struct td_block_requests *td_block_requests_new(struct td_trace *trace)
{
    struct td_block_requests *requests = TD_ARENA_NEW(&trace->arena, struct td_block_requests);
    requests->trace = trace;
    requests->flags = td_dict_make(trace->heap, 0);
    requests->queued = td_map_make(trace->heap, sizeof(struct request));
    requests->issued = td_map_make(trace->heap, sizeof(struct request));
    return requests;
}

/* `rwbs` is an F if a flush comes first, the operation's letter, then modifiers. */
static enum operation operation_of(const struct td_event *event)
{
    struct td_bytes rwbs = event->block.rwbs;
    if (td_bytes_starts(rwbs, "F") && !event->block.sectors)
        return FLUSH;
    rwbs = td_bytes_skip(rwbs, td_bytes_starts(rwbs, "F"));
    if (td_bytes_starts(rwbs, "R"))
        return READ;
    if (td_bytes_starts(rwbs, "W"))
        return WRITE;
    return td_bytes_starts(rwbs, "D") ? DISCARD : OTHER;
}

static uint64_t queue_key(const struct td_event *event)
{
    return (uint64_t)(uint32_t)event->block.device * OPERATION_COUNT + operation_of(event);
}

/* A request without sectors, such as a flush, is issued at sector 0 and completes at -1. */
static bool has_sector(const struct td_event *event)
{
    return event->block.sectors && operation_of(event) != OTHER;
}

static uint64_t sector_key(const struct td_event *event)
{
    return has_sector(event) ? (uint64_t)event->block.sector : UINT64_MAX;
}

static void count_unmatched(struct td_block_requests *requests, const char *subject, uint64_t count)
{
    td_trace_count(requests->trace, TD_Q_UNMATCHED_SLICES, subject, count);
}

static void write_unfinished(struct td_block_requests *requests, const struct request *request)
{
    count_unmatched(requests, "block issue without completion", 1);
    td_writer_add(&requests->trace->writer, block_request_table(), &request->row);
}

/* An earlier request in its place was put back in the queue, or its completion is lost. */
static void put_issued(struct td_block_requests *requests, struct request request, uint64_t queue,
                       uint64_t sector)
{
    struct request *place = td_map_put(&requests->issued, queue, sector);
    if (place->serial)
        write_unfinished(requests, place);
    *place = request;
}

static struct request request_of(struct td_block_requests *requests, const struct td_event *event,
                                 const struct td_thread *emitter)
{
    int64_t sectors = (uint32_t)event->block.sectors;
    return (struct request){
        .row = {.ts = event->ts,
                .dur = TD_NULL,
                .itid = emitter->itid,
                .device = (uint32_t)event->block.device,
                .sector = has_sector(event) ? event->block.sector : TD_NULL,
                .bytes = event->block.bytes == TD_NULL ? sectors * SECTOR_SIZE : event->block.bytes,
                .operation = td_str(operation_names[operation_of(event)]),
                .rwbs = td_dict_key(td_dict_put(&requests->flags, event->block.rwbs, NULL)),
                .error = TD_NULL,
                .queue_dur = TD_NULL,
                .submitter_itid = TD_NULL},
        .serial = ++requests->count,
        .losses_before = requests->losses,
        .sectors_left = sectors};
}

static void on_insert(struct td_block_requests *requests, const struct td_event *event,
                      const struct td_thread *emitter)
{
    struct request *place = td_map_put(&requests->queued, queue_key(event), sector_key(event));
    count_unmatched(requests, "block insert without issue", place->serial != 0);
    *place = request_of(requests, event, emitter);
}

static void on_issue(struct td_block_requests *requests, const struct td_event *event,
                     const struct td_thread *emitter)
{
    struct request request = request_of(requests, event, emitter);
    struct request *queued = td_map_find(&requests->queued, queue_key(event), sector_key(event));
    if (queued && queued->losses_before == requests->losses) {
        request.row.queue_dur = event->ts - queued->row.ts;
        request.row.submitter_itid = queued->row.itid;
        td_map_remove(&requests->queued, queued);
    }
    put_issued(requests, request, queue_key(event), sector_key(event));
}

static void on_complete(struct td_block_requests *requests, const struct td_event *event)
{
    struct request *issued = td_map_find(&requests->issued, queue_key(event), sector_key(event));
    if (!issued || issued->losses_before != requests->losses) {
        count_unmatched(requests, "block completion without issue", 1);
        return;
    }
    struct request request = *issued;
    td_map_remove(&requests->issued, issued);
    if (request.row.error == TD_NULL || !request.row.error)
        request.row.error = event->block.error == TD_NULL ? TD_NULL : (int32_t)event->block.error;

    /* A driver may complete a request in parts. */
    uint32_t sectors = (uint32_t)event->block.sectors;
    request.sectors_left -= sectors;
    if (has_sector(event) && request.sectors_left > 0) {
        put_issued(requests, request, queue_key(event), sector_key(event) + sectors);
        return;
    }
    request.row.dur = event->ts - request.row.ts;
    td_writer_add(&requests->trace->writer, block_request_table(), &request.row);
    struct sums *sums = &requests->sums[operation_of(event)];
    sums->bytes += (double)request.row.bytes;
    td_durations_add(requests->trace->heap, &sums->latencies, request.row.dur);
}

void td_block_requests_apply(struct td_block_requests *requests, const struct td_event *event,
                             const struct td_thread *emitter)
{
    if (requests->trace->is_survey)
        return;
    if (event->kind == TD_EV_BLOCK_INSERT)
        on_insert(requests, event, emitter);
    else if (event->kind == TD_EV_BLOCK_ISSUE)
        on_issue(requests, event, emitter);
    else
        on_complete(requests, event);
}

void td_block_requests_note_loss(struct td_block_requests *requests)
{
    requests->losses++;
}

static void report(struct td_trace *trace, const char *operation, struct sums *sums)
{
    double count = (double)sums->latencies.count;
    const struct td_metric metrics[] = {
        {.family = TD_M_DISK_REQUESTS, .value = count},
        {.family = TD_M_DISK_BYTES, .value = sums->bytes},
        {.family = TD_M_DISK_LATENCY_MAX, .value = (double)sums->latencies.max},
    };
    for (size_t i = 0; count && i < G_N_ELEMENTS(metrics); i++) {
        struct td_metric metric = metrics[i];
        metric.of = td_str(operation);
        metric.importance = count;
        td_metrics_add(trace, metric);
    }
    td_durations_report(trace, &sums->latencies,
                        (struct td_metric){.family = TD_M_DISK_LATENCY_P50,
                                           .of = td_str(operation),
                                           .importance = count});
}

static int compare_serials(const void *a, const void *b)
{
    return TD_COMPARE(((const struct request *)a)->serial, ((const struct request *)b)->serial);
}

void td_block_requests_finish(struct td_block_requests *requests)
{
    size_t count = 0;
    const struct request *open = td_map_drain(&requests->issued, compare_serials, &count);
    for (size_t i = 0; i < count; i++)
        write_unfinished(requests, &open[i]);
    count_unmatched(requests, "block insert without issue", requests->queued.count);
    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++)
        report(requests->trace, operation_names[operation], &requests->sums[operation]);
}
