/* What a decode found, besides its rows. */
#ifndef TD_DECODE_SUMMARY_H
#define TD_DECODE_SUMMARY_H

#include "codec/core/quality.h"

/* Weakest first: a trace carries the weakest result of its sections. */
enum td_header_digest {
    TD_DIGEST_UNVERIFIABLE,
    TD_DIGEST_ABSENT,
    TD_DIGEST_VERIFIED,
};

const char *td_header_digest_name(enum td_header_digest digest);

enum {
    TD_MAX_TABLES = 128,
};

/* Holds no memory of its own: the strings that it points to are constants. */
struct td_summary {
    const char *format; /* "htrace", "perf" */
    enum td_header_digest header_digest;
    bool unfinished;          /* the recorder was killed, or the file ends inside a record */
    const char *clock;        /* of the timeline: "boottime", or "recorded" if not converted */
    int64_t start_ts, end_ts; /* TD_NULL if no row has a time */
    uint64_t events;          /* read from the file; what lost events compare with */
    char no_events[TD_MAX_SUBJECT + 1]; /* why, if there are none; a format may know best */
    uint64_t quality[TD_QUALITY_COUNT];
    struct td_row_count {
        const char *table;
        uint64_t rows;
    } tables[TD_MAX_TABLES]; /* those with rows, by name */
    size_t table_count;
};

#endif
