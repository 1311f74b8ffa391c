#include "codec/formats/trace_event/metadata.h"

#include "codec/core/json_stream.h"

#include <glib.h>
#include <inttypes.h>

/* Chromium records with Perfetto's service, and copies its statistics. */
#define BUFFER_PATH ".trace_processor_stats.traced_buf[]"

enum path {
    BYTES_WRITTEN,
    BYTES_OVERWRITTEN,
    CHUNKS_WRITTEN,
    CHUNKS_OVERWRITTEN,
    CHUNKS_DISCARDED,
    PACKET_LOSS,
    ABI_VIOLATIONS,
    PATCHES_FAILED,
    BUFFER, /* those before it are its counts */
    FLUSH_FAILED,
    ORIGIN,
    OVERFLOW,
};

static const char *const paths[] = {
    [BYTES_WRITTEN] = BUFFER_PATH ".bytes_written",
    [BYTES_OVERWRITTEN] = BUFFER_PATH ".bytes_overwritten",
    [CHUNKS_WRITTEN] = BUFFER_PATH ".chunks_written",
    [CHUNKS_OVERWRITTEN] = BUFFER_PATH ".chunks_overwritten",
    [CHUNKS_DISCARDED] = BUFFER_PATH ".chunks_discarded",
    [PACKET_LOSS] = BUFFER_PATH ".trace_writer_packet_loss",
    [ABI_VIOLATIONS] = BUFFER_PATH ".abi_violations",
    [PATCHES_FAILED] = BUFFER_PATH ".patches_failed",
    [BUFFER] = BUFFER_PATH,
    [FLUSH_FAILED] = ".trace_processor_stats.traced_final_flush_failed",
    [ORIGIN] = ".ts_origin_ns",
    [OVERFLOW] = ".overflow", /* VizTracer's */
};

struct parser {
    struct td_trace *trace;
    struct td_json_metadata *metadata;
    double counts[BUFFER]; /* of the buffer at hand */
};

bool td_json_metadata_is_named(struct td_bytes member)
{
    return td_bytes_is(member, "metadata") || td_bytes_is(member, "viztracer_metadata");
}

/* One lost event among thousands would not keep the run out of a gate, though most of the recording
 * may be missing. */
void td_json_note_full_buffer(struct td_trace *trace)
{
    td_trace_count(trace, TD_Q_LOST_EVENTS, "trace_buffer_overflowed", 1);
    trace->summary->unfinished = true;
}

static struct td_buffer_counts counts_of(const double *counts)
{
    return (struct td_buffer_counts){
        .bytes_written = counts[BYTES_WRITTEN],
        .bytes_overwritten = counts[BYTES_OVERWRITTEN],
        .chunks_written = counts[CHUNKS_WRITTEN],
        .chunks_overwritten = counts[CHUNKS_OVERWRITTEN],
        .chunks_discarded = counts[CHUNKS_DISCARDED],
        .trace_writer_packet_loss = counts[PACKET_LOSS],
        .abi_violations = counts[ABI_VIOLATIONS],
        .patches_failed = counts[PATCHES_FAILED],
    };
}

static bool take_value(void *context, const struct td_json_value *value)
{
    struct parser *parser = context;
    int64_t number = 0;
    bool is_count = td_parse_int(value->text, &number) && number >= 0;
    switch (value->path) {
    case ORIGIN:
        parser->metadata->origin = number;
        return is_count && number <= TD_MAX_TIME;
    case OVERFLOW:
        if (td_bytes_is(value->text, "true"))
            td_json_note_full_buffer(parser->trace);
        return true;
    case FLUSH_FAILED:
        parser->metadata->losses.flush_failed = is_count && number;
        return true;
    case BUFFER:
        td_buffer_losses_add(&parser->metadata->losses, counts_of(parser->counts));
        memset(parser->counts, 0, sizeof parser->counts);
        return true;
    default:
        parser->counts[value->path] = is_count ? (double)number : 0;
        return true;
    }
}

bool td_json_metadata_read(struct td_trace *trace, struct td_bytes value,
                           struct td_json_metadata *metadata, struct td_error *err)
{
    struct parser parser = {.trace = trace, .metadata = metadata};
    struct td_json *json =
        td_json_open(trace->heap, (struct td_json_reader){paths, G_N_ELEMENTS(paths), take_value,
                                                          &parser, true});
    td_json_feed(json, value);
    return td_json_close(json) ||
           td_fail(err, TD_E_MALFORMED,
                   "the metadata at byte %" PRIu64 " is not JSON, or its ts_origin_ns is no time",
                   td_trace_offset(trace, value.data));
}

void td_json_metadata_count_losses(struct td_trace *trace, const struct td_json_metadata *metadata)
{
    td_buffer_losses_count(trace, &metadata->losses,
                           (double)trace->summary->events / MAX(metadata->losses.kept_bytes, 1));
}
