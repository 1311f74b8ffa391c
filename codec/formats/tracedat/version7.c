/* Version 7 is a chain of sections of options, which point to all the other sections. */
#include "codec/formats/tracedat/file.h"

#include <inttypes.h>

enum {
    OPTIONS_SECTION = 0,
    IS_COMPRESSED = 1,
    CPU_ENTRY_SIZE = 20,
};

struct version7 {
    struct td_dat *dat;
    uint64_t parts[TD_DAT_PARTS_END]; /* their offsets; 0 if absent */
    uint64_t next_options;
    uint64_t text_buffers;
};

struct section {
    unsigned id;
    bool is_compressed;
    struct td_reader body; /* has failed if the file ends inside it */
};

static struct section find_section(const struct td_dat *dat, uint64_t offset)
{
    struct td_reader in = td_dat_at(dat, offset);
    struct section section = {.id = td_read_u16(&in)};
    section.is_compressed = td_read_u16(&in) & IS_COMPRESSED;
    td_read_u32(&in); /* its description */
    section.body = td_read_part(&in, td_read_u64(&in));
    return section;
}

static bool fail_damaged(uint64_t offset, struct td_error *err)
{
    return td_fail(err, TD_E_MALFORMED,
                   "the section at byte %" PRIu64 " of the trace-cmd file is damaged", offset);
}

static bool open_section(struct td_dat *dat, uint64_t offset, unsigned id, struct td_reader *out,
                         struct td_error *err)
{
    struct section section = find_section(dat, offset);
    *out = section.body;
    if (section.body.failed)
        return td_fail(err, TD_E_TRUNCATED,
                       "the trace-cmd file ends before the end of its section at byte %" PRIu64,
                       offset);
    if (section.id != id)
        return fail_damaged(offset, err);
    struct td_bytes content = td_reader_rest(out);
    if (section.is_compressed &&
        !td_dat_unpack(dat, &section.body, &dat->trace->arena, &content, err))
        return false;
    out->at = content.data;
    out->left = content.size;
    return true;
}

static bool read_buffer(struct td_dat *dat, struct td_reader *in, struct td_error *err)
{
    struct section data = find_section(dat, td_read_u64(in));
    struct td_dat_buffer buffer = {.is_compressed = data.is_compressed};
    buffer.name = td_read_string(in);
    buffer.clock = td_dat_chosen_clock(td_read_string(in));
    buffer.page_size = td_read_u32(in);
    for (size_t left = td_reader_count(in, td_read_u32(in), CPU_ENTRY_SIZE); left; left--) {
        struct td_dat_cpu cpu = {.cpu = td_read_u32(in)};
        cpu.offset = td_read_u64(in);
        cpu.size = td_read_u64(in);
        if (cpu.cpu >= TD_MAX_CPUS || buffer.cpus.count == TD_MAX_CPUS)
            td_reader_fail(in);
        else if (cpu.size)
            TD_VEC_PUSH(dat->trace->heap, &buffer.cpus) = cpu;
    }
    return in->failed || td_dat_add_buffer(dat, buffer, err);
}

static bool read_option(struct version7 *file, unsigned id, struct td_reader *in,
                        struct td_error *err)
{
    if (id == TD_DAT_DONE)
        file->next_options = td_read_u64(in);
    else if (id >= TD_DAT_HEADERS && id < TD_DAT_PARTS_END)
        file->parts[id] = td_read_u64(in);
    else if (id == TD_DAT_TEXT_BUFFER)
        file->text_buffers++;
    else if (id == TD_DAT_BUFFER)
        return read_buffer(file->dat, in, err);
    else
        return td_dat_read_option(file->dat, id, *in, err);
    return true;
}

static bool read_options(struct version7 *file, struct td_error *err)
{
    uint64_t offset = file->next_options;
    struct td_reader in;
    if (!open_section(file->dat, offset, OPTIONS_SECTION, &in, err))
        return false;
    for (bool is_done = false; !is_done;) {
        unsigned id = td_read_u16(&in);
        struct td_reader option = td_read_part(&in, td_read_u32(&in));
        if (!option.failed && !read_option(file, id, &option, err))
            return false;
        if (option.failed)
            return fail_damaged(offset, err);
        is_done = id == TD_DAT_DONE;
    }
    /* A chain that only goes forward cannot be a loop. */
    return !file->next_options ||
           file->next_options > offset + find_section(file->dat, offset).body.left ||
           fail_damaged(offset, err);
}

static bool read_part(struct version7 *file, enum td_dat_part part, struct td_error *err)
{
    struct td_reader in;
    return open_section(file->dat, file->parts[part], part, &in, err) &&
           td_dat_read_part(file->dat, part, &in, err) &&
           (!in.failed || fail_damaged(file->parts[part], err));
}

bool td_dat_read_version7(struct td_dat *dat, struct td_reader in, struct td_error *err)
{
    dat->compression = td_read_string(&in);
    td_read_string(&in); /* the compressor's version */
    struct version7 file = {.dat = dat, .next_options = td_read_u64(&in)};
    if (!in.failed && !td_dat_check_compression(dat, err))
        return false;
    bool is_cut = !file.next_options;
    while (file.next_options && !(is_cut = find_section(dat, file.next_options).body.failed))
        if (!read_options(&file, err))
            return false;

    if (file.text_buffers && !dat->buffers.count)
        return td_dat_refuse_latency(err);
    if (is_cut && !dat->buffers.count) /* the list follows the pages, which name no CPU */
        return td_fail(err, TD_E_TRUNCATED,
                       "the trace-cmd file ends before the list of which CPU each page is from");
    if (!file.parts[TD_DAT_HEADERS])
        return td_fail(err, TD_E_MALFORMED, "the trace-cmd file does not describe its pages");
    dat->trace->summary->unfinished |= is_cut;
    td_trace_count(dat->trace, TD_Q_SKIPPED_RECORDS, "latency trace", file.text_buffers);
    for (enum td_dat_part part = TD_DAT_HEADERS; part < TD_DAT_PARTS_END; part++)
        if (file.parts[part] && !read_part(&file, part, err))
            return false;
    return true;
}
