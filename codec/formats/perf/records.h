/* Walks a perf.data's records in file order, unpacking those that are compressed or split.
 *
 * One thread. */
#ifndef TD_PERF_RECORDS_H
#define TD_PERF_RECORDS_H

#include "codec/formats/perf/header.h"
#include "codec/formats/perf/zstd_stream.h"

enum td_perf_record_type {
    TD_PERF_MMAP = 1,
    TD_PERF_LOST = 2,
    TD_PERF_COMM = 3,
    TD_PERF_EXIT = 4,
    TD_PERF_THROTTLE = 5,
    TD_PERF_UNTHROTTLE = 6,
    TD_PERF_FORK = 7,
    TD_PERF_SAMPLE = 9,
    TD_PERF_MMAP2 = 10,
    TD_PERF_LOST_SAMPLES = 13,
    TD_PERF_SWITCH = 14,
    TD_PERF_SWITCH_CPU_WIDE = 15,

    /* From here on they are the recorder's, not the kernel's. */
    TD_PERF_ATTR_RECORD = 64,
    TD_PERF_TRACING_DATA_RECORD = 66,
    TD_PERF_BUILD_ID_RECORD = 67,
    TD_PERF_FINISHED_ROUND = 68,
    TD_PERF_ID_INDEX = 69,
    TD_PERF_AUXTRACE = 71,
    TD_PERF_THREAD_MAP = 73,
    TD_PERF_CPU_MAP = 74,
    TD_PERF_STAT_CONFIG = 75,
    TD_PERF_STAT = 76,
    TD_PERF_STAT_ROUND = 77,
    TD_PERF_EVENT_UPDATE = 78,
    TD_PERF_TIME_CONV = 79,
    TD_PERF_FEATURE_RECORD = 80,
    TD_PERF_COMPRESSED = 81,
    TD_PERF_FINISHED_INIT = 82,
    TD_PERF_COMPRESSED2 = 83,

    TD_SIMPLEPERF_FIRST_RECORD = 32769,
    TD_SIMPLEPERF_SPLIT = 32772,
    TD_SIMPLEPERF_SPLIT_END = 32773,
    TD_SIMPLEPERF_EVENT_ID = 32774,
    TD_SIMPLEPERF_TRACING_DATA = 32777,
    TD_SIMPLEPERF_LAST_RECORD = 65535,
};

struct td_perf_record {
    uint32_t type;
    uint16_t misc;
    bool transient;        /* the body lasts until the next record; otherwise it is in the file */
    uint64_t offset;       /* in the trace's file, for messages; if packed, that of its wrapper */
    uint64_t time;         /* what it was put in order by; 0 if it was not */
    struct td_reader body; /* with the payload, if one follows outside the record's size */
};

struct td_perf_records {
    struct td_trace *trace;
    const struct td_perf_header *header;
    bool skim; /* set it to pass over compressed records and report no progress */
    struct td_reader in;
    struct td_perf_zstd zstd;
    uint64_t zstd_offset;
    TD_VEC(uint8_t) pieces; /* of a split record */
    size_t left_at_check;   /* of `in`, at the last checkpoint */
    size_t unchecked;       /* bytes of records since then */

    /* How the walk ended. */
    struct td_error error;   /* TD_OK unless it failed */
    uint64_t trailing_bytes; /* after the last whole record */
    bool cut;                /* they are the start of a record */
};

struct td_perf_records td_perf_records_make(struct td_trace *trace,
                                            const struct td_perf_header *header);
void td_perf_records_close(struct td_perf_records *records);

/* False at the end, or with `error` set. Passes the trace's checkpoint as it goes. */
bool td_perf_records_next(struct td_perf_records *records, struct td_perf_record *out);

/* Fails with `malformed` if more was read from the body than it has. */
bool td_perf_check_record(const struct td_perf_record *record, struct td_error *err);

/* Whether the CPU was in the kernel; for a map, whether it is the kernel's. */
static inline bool td_perf_in_kernel(const struct td_perf_record *record)
{
    return (record->misc & 7) == 1;
}

/* Whether it is the COMM that starts a new program. */
static inline bool td_perf_is_exec(const struct td_perf_record *record)
{
    return record->type == TD_PERF_COMM && record->misc & 0x2000;
}

/* Whether the CPU was in a hypervisor or a virtual machine. */
static inline bool td_perf_in_guest(const struct td_perf_record *record)
{
    return (record->misc & 7) > 2;
}

#endif
