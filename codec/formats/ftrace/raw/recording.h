/* The kernel's pages, and the tables to read them by. A file's reader fills this in any order and
 * then runs it. It borrows all that it is given. The decoding thread only. */
#ifndef TD_RAW_RECORDING_H
#define TD_RAW_RECORDING_H

#include "codec/formats/ftrace/raw/events.h"
#include "codec/formats/ftrace/raw/page.h"
#include "codec/model/kernel/timeline.h"

/* Tables of one entry a line. */
enum td_raw_table {
    TD_RAW_NAMES,     /* saved_cmdlines */
    TD_RAW_PROCESSES, /* saved_tgids */
    TD_RAW_STRINGS,   /* printk_formats */
    TD_RAW_KALLSYMS,
};

/* A time in ns is (ticks * multiplier >> shift) + offset. */
struct td_raw_clock {
    enum td_clock kind;
    uint32_t multiplier, shift; /* a multiplier of 0 if ticks are ns; a shift below 64 */
    int64_t offset;             /* within TD_MAX_TIME of zero */
};

/* One CPU's pages from one of the kernel's buffers. */
struct td_raw_pages {
    struct td_bytes bytes;
    size_t page_size;
    uint32_t cpu; /* below TD_MAX_CPUS */
    uint16_t buffer;
};

struct td_raw_recording {
    struct td_trace *trace;
    struct td_page_layout layout;
    struct td_raw_clock clock;
    struct td_raw_events events;
    struct td_bytes unpacked; /* where the pages lie that are not in the file */

    struct td_kernel_symbols symbols;
    struct td_map tasks; /* by tid */
    td_chunks pages;
    TD_VEC(uint64_t) unnoticed; /* by CPU: lost events that no page has told of */
    bool has_instances;
    struct td_map counts;              /* of events, by id and buffer, if it has instances */
    TD_VEC(struct td_raw_source) from; /* by id, likewise */
};

struct td_raw_recording td_raw_recording_make(struct td_trace *trace);

void td_raw_recording_add_table(struct td_raw_recording *recording, enum td_raw_table table,
                                struct td_bytes text);
void td_raw_recording_add_pages(struct td_raw_recording *recording, struct td_raw_pages pages);

/* From the kernel's statistics. Pages tell of the same losses, so the larger figure stands. */
void td_raw_recording_add_losses(struct td_raw_recording *recording, uint32_t cpu, uint64_t count);

bool td_raw_recording_run(struct td_raw_recording *recording, struct td_error *err);

#endif
