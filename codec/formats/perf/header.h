/* What a perf.data says about itself: who wrote it, its events, and where its parts lie.
 *
 * Everything borrows from the file or lives on the trace's heap. Read-only once it is filled. */
#ifndef TD_PERF_HEADER_H
#define TD_PERF_HEADER_H

#include "base/map.h"
#include "base/reader.h"
#include "codec/core/trace.h"

enum td_perf_dialect {
    TD_PERF_LINUX,
    TD_PERF_SIMPLEPERF,
    TD_PERF_HIPERF,
};

enum td_perf_feature {
    TD_PERF_TRACING_DATA = 1,
    TD_PERF_BUILD_ID = 2,
    TD_PERF_HOSTNAME = 3,
    TD_PERF_OS_RELEASE = 4,
    TD_PERF_VERSION = 5,
    TD_PERF_ARCH = 6,
    TD_PERF_CPU_COUNTS = 7,
    TD_PERF_CPU_DESC = 8,
    TD_PERF_CPU_ID = 9,
    TD_PERF_TOTAL_MEM = 10,
    TD_PERF_CMDLINE = 11,
    TD_PERF_EVENT_DESC = 12,
    TD_PERF_CPU_TOPOLOGY = 13,
    TD_PERF_NUMA_TOPOLOGY = 14,
    TD_PERF_PMU_MAPPINGS = 16,
    TD_PERF_GROUP_DESC = 17,
    TD_PERF_DIR_FORMAT = 24,
    TD_PERF_COMPRESSION = 27,
    TD_PERF_FIRST_SIMPLEPERF_FEATURE = 128,
    TD_PERF_SIMPLEPERF_FILES = 128,
    TD_PERF_META_INFO = 129,
    TD_PERF_SIMPLEPERF_FILES2 = 132,
    TD_PERF_FIRST_HIPERF_FEATURE = 192,
    TD_PERF_SYMBOL_FILES = 192,
    TD_PERF_WORKLOAD = 193,
    TD_PERF_RECORD_TIME = 194,
    TD_PERF_FEATURE_COUNT = 256,
};

/* Bits of an attr's flag word. */
enum {
    TD_PERF_INHERIT = 1 << 1,
    TD_PERF_EXCLUDE_USER = 1 << 4,
    TD_PERF_EXCLUDE_KERNEL = 1 << 5,
    TD_PERF_BY_FREQUENCY = 1 << 10,
    TD_PERF_PRECISION_SHIFT = 15, /* the one flag of two bits */
    TD_PERF_SAMPLE_ID_ALL = 1 << 18,
    TD_PERF_OWN_CLOCK = 1 << 25,
};

enum {
    TD_PERF_RECORD_HEADER_SIZE = 8,
};

/* The parts of a perf_event_attr that we use. */
struct td_perf_event {
    struct td_bytes name, stored_name, canonical_name; /* see events.h */
    struct td_bytes combined_name;                     /* see hybrid.h */
    uint32_t type, user_stack_size;
    int32_t clock_id;
    uint64_t config, flags;
    uint64_t period; /* or the frequency */
    uint64_t sample_type, read_format, branch_sample_type;
    uint64_t user_registers, interrupt_registers; /* a bit for each one sampled */
    bool sample_id_all;                           /* records other than samples carry a time */
    bool inherit;                                 /* new threads get counters of their own */
    enum td_clock clock;
};

struct td_perf_header {
    enum td_perf_dialect dialect;
    bool is_pipe;    /* events and features are among the records: see inband.h */
    bool has_parts;  /* its samples are in other files: see parts.h */
    bool unfinished; /* the recorder was killed: no features, and data runs to the file's end */
    struct td_reader data;
    struct td_reader features[TD_PERF_FEATURE_COUNT]; /* empty where absent */
    TD_VEC(struct td_perf_event) events;              /* at least one */
    struct td_map event_of_id;                        /* to a size_t index into events */
};

/* Checks that every part lies inside the file. Leaves the events' names to features.h. */
bool td_perf_header_read(struct td_trace *trace, struct td_bytes file, struct td_perf_header *out,
                         struct td_error *err);

/* `ids` holds a u64 each. */
void td_perf_add_event(struct td_trace *trace, struct td_perf_header *header, struct td_reader attr,
                       struct td_reader ids);

/* A C bit-field of a u64. Compilers for big-endian CPUs fill the word from its top. */
static inline uint64_t td_perf_bit_field(uint64_t word, bool big_endian, unsigned bit,
                                         unsigned width)
{
    return word >> (big_endian ? 64 - bit - width : bit) & ((1ULL << width) - 1);
}

/* A feature's string: a u32 size, then that many bytes with the text and a NUL. */
static inline struct td_bytes td_perf_read_text(struct td_reader *in)
{
    return td_bytes_until_nul(td_read_bytes(in, td_read_u32(in)));
}

/* Fails with `malformed`, for a feature whose content overruns its section. */
bool td_perf_fail_feature(const struct td_trace *trace, const struct td_perf_header *header,
                          enum td_perf_feature feature, struct td_error *err);

#endif
