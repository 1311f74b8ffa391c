#include "codec/formats/tracedat/tracedat.h"

#include "codec/formats/tracedat/file.h"

#define MAGIC "\x17\x08\x44tracing"

bool td_tracedat_recognise(struct td_bytes file)
{
    return td_bytes_starts(file, MAGIC);
}

bool td_tracedat_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    struct td_dat dat = {
        .trace = trace, .file = td_reader(file), .recording = td_raw_recording_make(trace)};
    struct td_reader in = td_dat_at(&dat, strlen(MAGIC));
    struct td_bytes version_text = td_read_string(&in);
    dat.file.big_endian = dat.recording.layout.big_endian = in.big_endian = td_read_u8(&in);
    td_read_u8(&in); /* the size of a long in trace-cmd, which need not be the kernel's */
    dat.page_size = td_read_u32(&in);
    if (in.failed)
        return td_fail(err, TD_E_TRUNCATED, "the trace-cmd file ends inside its header");

    int64_t version = 0;
    if (!td_parse_int(version_text, &version) || (version != 6 && version != 7))
        return td_fail(err, TD_E_UNKNOWN_FORMAT,
                       "the trace-cmd file is of neither version 6 nor version 7");
    return (version == 6 ? td_dat_read_version6 : td_dat_read_version7)(&dat, in, err) &&
           td_dat_run(&dat, err);
}
