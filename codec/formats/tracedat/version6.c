/* Version 6 is read in one go: the parts, the options, and where each CPU's pages lie. */
#include "codec/formats/tracedat/file.h"

#include <inttypes.h>

struct version6 {
    struct td_dat *dat;
    uint32_t cpu_count;
    TD_VEC(struct td_reader) instances; /* their options */
};

/* Takes the word that says what follows, if it is this one. */
static bool take_label(struct td_reader *in, const char *label)
{
    struct td_reader ahead = *in;
    if (!td_bytes_is(td_read_string(&ahead), label))
        return false;
    *in = ahead;
    return true;
}

static bool read_options(struct version6 *file, struct td_reader *in, struct td_error *err)
{
    for (unsigned id = 0; (id = td_read_u16(in)) != TD_DAT_DONE;) {
        struct td_reader option = td_read_part(in, td_read_u32(in));
        if (option.failed)
            break;
        if (id == TD_DAT_BUFFER)
            TD_VEC_PUSH(file->dat->trace->heap, &file->instances) = option;
        if (!td_dat_read_option(file->dat, id, option, err))
            return false;
    }
    return true;
}

/* If the file ends first, `in` has failed and nothing is added. */
static bool read_buffer(struct version6 *file, struct td_bytes name, struct td_reader *in,
                        struct td_error *err)
{
    struct td_dat *dat = file->dat;
    struct td_bytes label = td_read_bytes(in, sizeof "flyrecord");
    if (td_bytes_starts(label, "latency"))
        return td_dat_refuse_latency(err);
    if (!in->failed && !td_bytes_starts(label, "flyrecord"))
        return td_fail(err, TD_E_MALFORMED,
                       "no buffer of the trace-cmd file starts at byte %" PRIu64,
                       td_trace_offset(dat->trace, label.data));

    struct td_dat_buffer buffer = {.name = name, .page_size = dat->page_size};
    for (uint32_t cpu = 0; cpu < file->cpu_count && !in->failed; cpu++) {
        uint64_t offset = td_read_u64(in), size = td_read_u64(in);
        if (size)
            TD_VEC_PUSH(dat->trace->heap, &buffer.cpus) = (struct td_dat_cpu){cpu, offset, size};
    }
    if (dat->has_clock)
        buffer.clock = td_dat_chosen_clock(td_bytes_until_nul(td_read_bytes(in, td_read_u64(in))));
    return in->failed || td_dat_add_buffer(dat, buffer, err);
}

static bool read_instance(struct version6 *file, struct td_reader option, struct td_error *err)
{
    uint64_t offset = td_read_u64(&option);
    struct td_reader in = td_dat_at(file->dat, offset);
    if (!offset) /* the recorder did not get so far */
        td_reader_fail(&in);
    bool ok = read_buffer(file, td_read_string(&option), &in, err);
    file->dat->trace->summary->unfinished |= in.failed;
    return ok;
}

bool td_dat_read_version6(struct td_dat *dat, struct td_reader in, struct td_error *err)
{
    for (enum td_dat_part part = TD_DAT_HEADERS; part < TD_DAT_PARTS_END; part++)
        if (!td_dat_read_part(dat, part, &in, err))
            return false;
    struct version6 file = {.dat = dat, .cpu_count = td_read_u32(&in)};
    if (file.cpu_count > TD_MAX_CPUS)
        return td_fail(err, TD_E_MALFORMED, "the trace-cmd file claims %" PRIu32 " CPUs",
                       file.cpu_count);
    while (take_label(&in, "options  "))
        if (!read_options(&file, &in, err))
            return false;
    if (!read_buffer(&file, TD_NO_BYTES, &in, err))
        return false;
    if (in.failed)
        return td_fail(err, TD_E_TRUNCATED, "the trace-cmd file ends before its first event");
    if (!td_dat_check_buffer_count(1 + file.instances.count, err))
        return false;
    TD_VEC_EACH(option, &file.instances)
        if (!read_instance(&file, *option, err))
            return false;
    return true;
}
