/* The symbols that hiperf and simpleperf embed in a recording, and table perf_files.
 *
 * Names borrow from the file; the rest lives on the trace's heap. Read-only once it is filled. */
#ifndef TD_PERF_SYMBOLS_H
#define TD_PERF_SYMBOLS_H

#include "codec/formats/perf/build_ids.h"

struct td_perf_symbol {
    uint64_t vaddr;
    uint32_t size; /* 0 if unknown: it then reaches the next symbol */
    struct td_bytes name;
};

/* What an address is counted from, before offset_to_vaddr is added to it. */
enum td_perf_origin {
    TD_PERF_FROM_FILE, /* or as the path implies */
    TD_PERF_FROM_MAP,
    TD_PERF_FROM_ZERO,
};

struct td_perf_symbol_file {
    uint32_t id;
    enum td_perf_origin origin;
    struct td_bytes build_id;       /* hex text, or empty */
    uint64_t offset_to_vaddr;       /* added, modulo 2^64, to an offset in the executable segment */
    struct td_perf_symbol *symbols; /* by vaddr; an index is a symbol_id */
    size_t symbol_count;
};

struct td_perf_symbols {
    struct td_dict files; /* by path */
    struct td_perf_build_ids build_ids;
};

/* Reads them and the build ids, if there are any, and writes perf_files. */
bool td_perf_symbols_read(struct td_trace *trace, const struct td_perf_header *header,
                          struct td_perf_symbols *out, struct td_error *err);

/* NULL if there is none for this path, or if both sides have a build id and these differ. */
const struct td_perf_symbol_file *td_perf_symbol_file(const struct td_perf_symbols *symbols,
                                                      struct td_bytes path,
                                                      struct td_bytes build_id);

/* The symbol that holds `vaddr`, or with `exact` the one that starts there; else NULL. */
const struct td_perf_symbol *td_perf_symbol_at(const struct td_perf_symbol_file *file,
                                               uint64_t vaddr, bool exact);

#endif
