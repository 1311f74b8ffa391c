/* The copies of tracefs's files that say how to read the pages. */
#include "codec/formats/tracedat/file.h"

static struct td_bytes read_named_file(struct td_reader *in)
{
    td_read_string(in);
    return td_read_bytes(in, td_read_u64(in));
}

static bool read_headers(struct td_dat *dat, struct td_reader *in, struct td_error *err)
{
    struct td_bytes page = read_named_file(in), event = read_named_file(in);
    if (in->failed ||
        (td_page_layout_read(&dat->recording.layout, page) && td_bytes_contains(event, "type_len")))
        return true;
    return td_fail(err, TD_E_UNKNOWN_FORMAT,
                   "the trace-cmd file does not describe the pages of Linux 2.6.31 or later");
}

static bool read_formats(struct td_dat *dat, struct td_reader *in, struct td_error *err)
{
    for (uint32_t left = td_read_u32(in); left && !in->failed; left--)
        if (!td_raw_events_add_formats(&dat->recording.events, dat->trace,
                                       td_read_bytes(in, td_read_u64(in)), err))
            return false;
    return true;
}

static bool read_systems(struct td_dat *dat, struct td_reader *in, struct td_error *err)
{
    for (uint32_t left = td_read_u32(in); left && !in->failed; left--) {
        td_read_string(in); /* its name */
        if (!read_formats(dat, in, err))
            return false;
    }
    return true;
}

static bool read_table(struct td_dat *dat, enum td_raw_table table, struct td_bytes text,
                       struct td_error *err)
{
    td_raw_recording_add_table(&dat->recording, table, text);
    return td_trace_check(dat->trace, 0, err);
}

bool td_dat_read_part(struct td_dat *dat, enum td_dat_part part, struct td_reader *in,
                      struct td_error *err)
{
    switch (part) {
    case TD_DAT_HEADERS:
        return read_headers(dat, in, err);
    case TD_DAT_FTRACE_FORMATS:
        return read_formats(dat, in, err);
    case TD_DAT_EVENT_FORMATS:
        return read_systems(dat, in, err);
    case TD_DAT_KALLSYMS:
        return read_table(dat, TD_RAW_KALLSYMS, td_read_bytes(in, td_read_u32(in)), err);
    case TD_DAT_STRINGS:
        return read_table(dat, TD_RAW_STRINGS, td_read_bytes(in, td_read_u32(in)), err);
    default:
        return read_table(dat, TD_RAW_NAMES, td_read_bytes(in, td_read_u64(in)), err);
    }
}
