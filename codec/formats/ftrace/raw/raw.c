/* A header, then blocks. Names and formats can follow the pages, so those are read last. */
#include "codec/formats/ftrace/raw/raw.h"

#include "codec/formats/ftrace/raw/recording.h"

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

struct raw {
    struct td_raw_recording recording;
    bool has_names;
};

bool td_raw_recognise(struct td_bytes file)
{
    return td_bytes_starts(file, "\x49\xdf");
}

static void read_text(struct td_raw_recording *recording, enum block_type type,
                      struct td_bytes text)
{
    static const enum td_raw_table tables[] = {[NAMES] = TD_RAW_NAMES,
                                               [PROCESSES] = TD_RAW_PROCESSES,
                                               [STRINGS] = TD_RAW_STRINGS,
                                               [KALLSYMS] = TD_RAW_KALLSYMS};
    if (type == PAGE_HEADER)
        td_page_layout_read(&recording->layout, text);
    else if (type != BASE_INFO)
        td_raw_recording_add_table(recording, tables[type], text);
}

static bool read_block(struct raw *raw, struct td_reader *in, struct td_error *err)
{
    struct td_trace *trace = raw->recording.trace;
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
        return td_raw_events_add_formats(&raw->recording.events, trace, block, err);
    if (type >= FIRST_PAGES && type < PAGE_HEADER) {
        td_raw_recording_add_pages(&raw->recording,
                                   (struct td_raw_pages){.bytes = block,
                                                         .page_size = PAGE_SIZE,
                                                         .cpu = type - FIRST_PAGES});
    } else if (type > BASE_INFO) {
        td_tally_printf(&trace->tally, TD_Q_SKIPPED_RECORDS, 1, "raw block %u", type);
    } else {
        read_text(&raw->recording, type, block);
    }
    return td_trace_check(trace, 0, err);
}

static bool read_header(struct raw *raw, struct td_reader *in, struct td_error *err)
{
    td_read_u16(in); /* magic */
    unsigned kernel = td_read_u16(in) & UINT8_MAX;
    td_read_u32(in); /* version */
    raw->recording.layout = (struct td_page_layout){
        .is_hongmeng = kernel == FILE_HONGMENG, .long_size = td_read_u32(in) & IS_32_BIT ? 4 : 8};
    if (!in->left)
        return td_fail(err, TD_E_TRUNCATED, "the raw trace ends before its first block");
    return kernel == FILE_LINUX || kernel == FILE_HONGMENG ||
           td_fail(err, TD_E_UNKNOWN_FORMAT, "the raw trace is of unknown type %u", kernel);
}

bool td_raw_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    struct raw raw = {.recording = td_raw_recording_make(trace)};
    struct td_reader in = td_reader(file);
    if (!read_header(&raw, &in, err))
        return false;
    while (in.left)
        if (!read_block(&raw, &in, err))
            return false;
    trace->summary->unfinished |= !raw.has_names; /* hitrace writes them after the pages */
    return td_raw_recording_run(&raw.recording, err);
}
