/* What a trace.dat says of itself. The two versions hold the same parts and options, in other
 * places; see trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5). The decoding thread only. */
#ifndef TD_DAT_FILE_H
#define TD_DAT_FILE_H

#include "codec/formats/ftrace/raw/recording.h"

/* In the order of version 6. In version 7 each is a section of this id, which the option of the
 * same id points to. */
enum td_dat_part {
    TD_DAT_HEADERS = 16,
    TD_DAT_FTRACE_FORMATS,
    TD_DAT_EVENT_FORMATS,
    TD_DAT_KALLSYMS,
    TD_DAT_STRINGS,
    TD_DAT_NAMES,
    TD_DAT_PARTS_END,
};

enum td_dat_option {
    TD_DAT_DONE = 0,
    TD_DAT_DATE = 1,
    TD_DAT_CPU_STATISTICS = 2,
    TD_DAT_BUFFER = 3,
    TD_DAT_CLOCK = 4,
    TD_DAT_OFFSET = 7,
    TD_DAT_TIME_SHIFT = 12,
    TD_DAT_TSC = 14,
    TD_DAT_TEXT_BUFFER = 22, /* the last that we know */
};

/* Where one CPU's pages lie. */
struct td_dat_cpu {
    uint32_t cpu;
    uint64_t offset, size;
};

/* The kernel's main buffer, whose name is empty, or an instance. */
struct td_dat_buffer {
    struct td_bytes name, clock; /* the clock is empty if the file names none */
    uint32_t page_size;
    bool is_compressed;
    TD_VEC(struct td_dat_cpu) cpus; /* those with data */
};

struct td_dat_loss {
    struct td_bytes buffer;
    uint32_t cpu;
    uint64_t count;
};

struct td_dat {
    struct td_trace *trace;
    struct td_reader file; /* all of it, in its byte order */
    struct td_raw_recording recording;
    uint32_t page_size;
    struct td_bytes compression;
    uint64_t unpacked_size; /* so far */
    TD_VEC(struct td_dat_buffer) buffers;

    /* From the options. */
    bool has_clock;
    struct td_bytes clock;
    bool is_scaled_guest; /* its ticks are of another length than its host's */
    TD_VEC(struct td_dat_loss) losses;
    struct td_bytes buffer_of_losses; /* the one that the next statistics are about */
};

/* A reader from `offset` to the end of the file. */
static inline struct td_reader td_dat_at(const struct td_dat *dat, uint64_t offset)
{
    return td_reader_at(dat->file, offset, dat->file.left - offset);
}

/* parts.c. If the part overruns `in`, that has failed, and it is for the caller to say so. */
bool td_dat_read_part(struct td_dat *dat, enum td_dat_part part, struct td_reader *in,
                      struct td_error *err);

/* options.c: those that are alike in both versions. */
bool td_dat_read_option(struct td_dat *dat, unsigned id, struct td_reader in, struct td_error *err);

/* "mono" of tracefs's "local [mono] boot". */
struct td_bytes td_dat_chosen_clock(struct td_bytes list);

/* version6.c and version7.c. `in` stands after the page size. */
bool td_dat_read_version6(struct td_dat *dat, struct td_reader in, struct td_error *err);
bool td_dat_read_version7(struct td_dat *dat, struct td_reader in, struct td_error *err);

/* compression.c */
bool td_dat_check_compression(const struct td_dat *dat, struct td_error *err);

/* Takes a compressed block, with its two sizes, from `in`, a reader of the file. */
bool td_dat_unpack(struct td_dat *dat, struct td_reader *in, struct td_arena *arena,
                   struct td_bytes *out, struct td_error *err);

/* buffers.c */
bool td_dat_check_buffer_count(size_t count, struct td_error *err);
bool td_dat_add_buffer(struct td_dat *dat, struct td_dat_buffer buffer, struct td_error *err);
bool td_dat_refuse_latency(struct td_error *err);

/* Turns the buffers' pages into rows. */
bool td_dat_run(struct td_dat *dat, struct td_error *err);

#endif
