#include "codec/formats/perf/parts.h"

#include "codec/formats/perf/sample.h"

#include <glib.h>

struct part {
    struct td_perf_records records;
    struct td_perf_record next;
    uint64_t time;                   /* of `next` */
    const struct td_companion *file; /* NULL for `data` */
};

struct td_perf_parts {
    struct td_perf_records *main;
    TD_VEC(struct part) all;         /* `data`, then by number */
    GSequence *waiting;              /* the parts that have a next record, earliest first */
    struct part *current;            /* whose record was given last; it is not waiting */
    uint64_t unpacked, decoder_size; /* of all zstd streams, which share the limits */
};

static int compare_parts(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    const struct part *a = left, *b = right;
    return a->time != b->time ? TD_COMPARE(a->time, b->time) : TD_COMPARE(a, b);
}

static int compare_numbers(const void *left, const void *right)
{
    const struct td_companion *a = ((const struct part *)left)->file;
    const struct td_companion *b = ((const struct part *)right)->file;
    return TD_COMPARE(a ? a->number + 1 : 0, b ? b->number + 1 : 0);
}

static bool read_within_limits(struct td_perf_parts *parts, struct part *part)
{
    struct td_perf_records *records = &part->records;
    struct td_perf_zstd before = records->zstd;
    bool found = td_perf_records_next(records, &part->next);
    if (records->error.code != TD_OK || records->zstd.total_unpacked == before.total_unpacked)
        return found;
    parts->unpacked += records->zstd.total_unpacked - before.total_unpacked;
    parts->decoder_size += records->zstd.decoder_size - before.decoder_size;
    struct td_trace *trace = records->trace;
    return td_trace_check_memory(trace, parts->decoder_size, &records->error) &&
           td_trace_check_expansion(trace, trace->file.size, parts->unpacked, &records->error) &&
           found;
}

/* Makes the part wait with its next record, if it has one. */
static void advance(struct td_perf_parts *parts, struct part *part)
{
    struct td_perf_records *main = parts->main;
    while (read_within_limits(parts, part)) {
        if (part->next.type == TD_PERF_FINISHED_ROUND)
            continue; /* it says nothing about the other parts */
        part->time = td_perf_record_time(main->header, &part->next);
        g_sequence_insert_sorted(parts->waiting, part, compare_parts, NULL);
        return;
    }
    main->trailing_bytes += part->records.trailing_bytes;
    main->cut |= part->records.cut;
    main->error = part->records.error;
    if (main->error.code != TD_OK && part->file)
        td_fail_within(&main->error, "%.*s", TD_BYTES_ARG(part->file->name));
}

static void add_part(struct td_perf_parts *parts, struct td_companion *file)
{
    struct part part = {.records = *parts->main, .file = file};
    part.records.in = td_reader(file->bytes);
    part.records.in.big_endian = parts->main->in.big_endian;
    part.records.left_at_check = file->bytes.size;
    TD_VEC_PUSH(parts->main->trace->heap, &parts->all) = part;
    file->is_used = true;
}

static bool check_complete(const struct td_perf_parts *parts, struct td_error *err)
{
    if (parts->all.count == 1)
        return td_fail(err, TD_E_TRUNCATED,
                       "this is only the header of a `perf record --threads` recording, whose "
                       "samples are in data.0, data.1 and so on; give the whole folder, or an "
                       "archive of it");
    for (size_t i = 1; i < parts->all.count; i++)
        if (parts->all.items[i].file->number != i - 1)
            return td_fail(err, TD_E_TRUNCATED,
                           "the `perf record --threads` recording lacks data.%zu, or has a file "
                           "twice; give one whole folder",
                           i - 1);
    return true;
}

struct td_perf_parts *td_perf_parts_open(struct td_perf_records *main)
{
    struct td_trace *trace = main->trace;
    struct td_perf_parts *parts = TD_ARENA_NEW(&trace->arena, struct td_perf_parts);
    *parts = (struct td_perf_parts){.main = main, .waiting = g_sequence_new(NULL)};
    TD_VEC_PUSH(trace->heap, &parts->all) = (struct part){.records = *main};
    TD_VEC_EACH(file, &trace->companions)
        if (file->kind == TD_PERF_PART)
            add_part(parts, file);
    TD_VEC_SORT(&parts->all, compare_numbers);
    check_complete(parts, &main->error);
    for (size_t i = 0; i < parts->all.count && main->error.code == TD_OK; i++)
        advance(parts, &parts->all.items[i]);
    return parts;
}

void td_perf_parts_close(struct td_perf_parts *parts)
{
    TD_VEC_EACH(part, &parts->all)
        td_perf_records_close(&part->records);
    g_sequence_free(parts->waiting);
}

bool td_perf_parts_next(struct td_perf_parts *parts, struct td_perf_record *out)
{
    if (parts->current) /* only now, since its record's body may lie in its buffer */
        advance(parts, g_steal_pointer(&parts->current));
    if (parts->main->error.code != TD_OK || g_sequence_is_empty(parts->waiting))
        return false;
    GSequenceIter *first = g_sequence_get_begin_iter(parts->waiting);
    parts->current = g_sequence_get(first);
    g_sequence_remove(first);
    *out = parts->current->next;
    return true;
}
