#include "codec/formats/perf/records.h"

#include "codec/formats/perf/sample.h"

#include <glib.h>
#include <inttypes.h>

enum {
    SAMPLE_HEAD_SIZE = 128, /* no sample with registers has less beside its stack */
    BYTES_PER_CHECK = 64 << 10,
};

enum framing {
    WHOLE,
    CUT,
    TOO_SMALL,
};

struct td_perf_records td_perf_records_make(struct td_trace *trace,
                                            const struct td_perf_header *header)
{
    return (struct td_perf_records){.trace = trace,
                                    .header = header,
                                    .in = header->data,
                                    .zstd = td_perf_zstd_make(trace, header->data.big_endian),
                                    .left_at_check = header->data.left};
}

void td_perf_records_close(struct td_perf_records *records)
{
    td_perf_zstd_close(&records->zstd);
}

bool td_perf_check_record(const struct td_perf_record *record, struct td_error *err)
{
    if (!record->body.failed)
        return true;
    return td_fail(err, TD_E_MALFORMED,
                   "the perf record of type %" PRIu32 " at byte %" PRIu64
                   " is too short for its fields",
                   record->type, record->offset);
}

/* The bytes that follow a record without counting in its size. */
static uint64_t payload_size(const struct td_perf_header *header, struct td_perf_record record)
{
    if (record.type == TD_PERF_AUXTRACE)
        return td_read_u64(&record.body);
    if (record.type == TD_PERF_TRACING_DATA_RECORD && header->is_pipe)
        return td_read_u32(&record.body);
    return 0;
}

/* Moves `from` only past a whole record. */
static enum framing take_record(const struct td_perf_header *header, struct td_reader *from,
                                struct td_perf_record *out)
{
    struct td_reader in = *from;
    out->type = td_read_u32(&in);
    out->misc = td_read_u16(&in);
    uint64_t size = td_read_u16(&in);
    if (out->type >= TD_SIMPLEPERF_FIRST_RECORD && out->type <= TD_SIMPLEPERF_LAST_RECORD)
        size |= (uint64_t)out->misc << 16;
    if (size < TD_PERF_RECORD_HEADER_SIZE)
        return in.failed ? CUT : TOO_SMALL;

    struct td_reader body = in;
    out->body = td_read_part(&in, size - TD_PERF_RECORD_HEADER_SIZE);
    td_read_bytes(&in, payload_size(header, *out));
    if (in.failed)
        return CUT;
    out->body = td_read_part(&body, body.left - in.left);
    *from = in;
    return WHOLE;
}

static bool fail_framing(struct td_perf_records *records, const char *place, uint64_t offset,
                         enum framing framing)
{
    return td_fail(&records->error, TD_E_MALFORMED, "the perf record %s byte %" PRIu64 " %s", place,
                   offset,
                   framing == TOO_SMALL ? "claims fewer bytes than its own header"
                                        : "runs past the end of the data");
}

/* `perf record -o - 2>&1` leaves its messages behind the records. A record's type has a NUL. */
static bool is_console_text(struct td_bytes rest)
{
    return rest.size >= sizeof(uint32_t) &&
           g_utf8_validate_len((const char *)rest.data, rest.size, NULL);
}

/* Ends the walk at what does not start with a whole record. A killed recorder leaves a cut one, or
 * zeros where the file system had not stored the last blocks. */
static bool stop(struct td_perf_records *records, enum framing framing)
{
    struct td_bytes rest = td_reader_rest(&records->in);
    bool may_be_cut = records->header->unfinished || records->header->is_pipe;
    if (rest.size && (!may_be_cut || (framing == TOO_SMALL && !td_bytes_all_zero(rest))))
        return fail_framing(records, "at", td_trace_offset(records->trace, rest.data), framing);

    size_t packed = records->zstd.unpacked.left + records->pieces.count;
    records->trailing_bytes = rest.size + packed;
    records->cut = packed || (rest.size && !is_console_text(rest));
    return false;
}

static uint64_t stack_size(const struct td_perf_header *header, struct td_perf_record record)
{
    const struct td_perf_event *event =
        record.type == TD_PERF_SAMPLE ? td_perf_sample_event(header, &record.body) : NULL;
    /* The kernel copies less where the record would pass 64 KiB. */
    return event && td_perf_has(event, TD_PERF_STACK_USER) && record.body.left > SAMPLE_HEAD_SIZE
               ? MIN(event->user_stack_size, record.body.left - SAMPLE_HEAD_SIZE)
               : 0;
}

/* False if the compressed records so far hold no further whole one, or with `error` set. */
static bool next_unpacked(struct td_perf_records *records, struct td_perf_record *out)
{
    enum framing framing;
    while ((framing = take_record(records->header, &records->zstd.unpacked, out)) == CUT)
        if (!td_perf_zstd_unpack(&records->zstd, &records->error))
            return false;
    out->offset = records->zstd_offset;
    out->transient = true;
    if (framing == WHOLE)
        records->zstd.stack_bytes += stack_size(records->header, *out);
    return framing == WHOLE || fail_framing(records, "compressed at", out->offset, framing);
}

static bool next_in_file(struct td_perf_records *records, struct td_perf_record *out)
{
    out->offset = td_trace_offset(records->trace, records->in.at);
    out->transient = false;
    enum framing framing = take_record(records->header, &records->in, out);
    return framing == WHOLE || stop(records, framing);
}

static bool feed_zstd(struct td_perf_records *records, struct td_perf_record *record)
{
    if (record->transient)
        return td_fail(&records->error, TD_E_MALFORMED,
                       "the compressed perf record at byte %" PRIu64 " holds another",
                       record->offset);
    struct td_reader *in = &record->body;
    struct td_bytes packed =
        td_read_bytes(in, record->type == TD_PERF_COMPRESSED2 ? td_read_u64(in) : in->left);
    records->zstd_offset = record->offset;
    if (!records->skim)
        td_perf_zstd_feed(&records->zstd, packed);
    return td_perf_check_record(record, &records->error);
}

/* simpleperf cuts a big record, header and all, into pieces. */
static bool join_pieces(struct td_perf_records *records, struct td_perf_record *out)
{
    struct td_reader joined = {records->pieces.items, records->pieces.count, records->in.big_endian,
                               false};
    records->pieces.count = 0;
    out->transient = true;
    enum framing framing = take_record(records->header, &joined, out);
    return framing == WHOLE || fail_framing(records, "whose pieces end at", out->offset, framing);
}

static bool pass_checkpoint(struct td_perf_records *records, const struct td_perf_record *record)
{
    records->unchecked += TD_PERF_RECORD_HEADER_SIZE + record->body.left;
    if (records->unchecked < BYTES_PER_CHECK)
        return true;
    size_t done = records->skim ? 0 : records->left_at_check - records->in.left;
    records->left_at_check = records->in.left;
    records->unchecked = 0;
    return td_trace_check(records->trace, done, &records->error);
}

static bool next_of_any_type(struct td_perf_records *records, struct td_perf_record *out)
{
    out->time = 0;
    if (records->zstd.busy && next_unpacked(records, out))
        return true;
    return records->error.code == TD_OK && next_in_file(records, out);
}

bool td_perf_records_next(struct td_perf_records *records, struct td_perf_record *out)
{
    while (next_of_any_type(records, out) && pass_checkpoint(records, out)) {
        switch (out->type) {
        case TD_PERF_COMPRESSED:
        case TD_PERF_COMPRESSED2:
            if (!feed_zstd(records, out))
                return false;
            break;
        case TD_SIMPLEPERF_SPLIT:
            TD_VEC_APPEND(records->trace->heap, &records->pieces, out->body.at, out->body.left);
            break;
        case TD_SIMPLEPERF_SPLIT_END:
            return join_pieces(records, out);
        default:
            return true;
        }
    }
    return false;
}
