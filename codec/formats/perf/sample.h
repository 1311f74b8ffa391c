/* The layout of a SAMPLE record, which its event's sample_type decides.
 *
 * A sample borrows from its record. Safe on any thread. */
#ifndef TD_PERF_SAMPLE_H
#define TD_PERF_SAMPLE_H

#include "codec/formats/perf/records.h"

/* Bit numbers in sample_type. */
enum td_perf_field {
    TD_PERF_IP,
    TD_PERF_TID,
    TD_PERF_TIME,
    TD_PERF_ADDR,
    TD_PERF_READ,
    TD_PERF_CALLCHAIN,
    TD_PERF_ID,
    TD_PERF_CPU,
    TD_PERF_PERIOD,
    TD_PERF_STREAM_ID,
    TD_PERF_RAW,
    TD_PERF_BRANCH_STACK,
    TD_PERF_REGS_USER,
    TD_PERF_STACK_USER,
    TD_PERF_WEIGHT,
    TD_PERF_DATA_SRC,
    TD_PERF_IDENTIFIER,
    TD_PERF_TRANSACTION,
    TD_PERF_REGS_INTR,
    TD_PERF_PHYS_ADDR,
    TD_PERF_AUX,
    TD_PERF_CGROUP,
    TD_PERF_DATA_PAGE_SIZE,
    TD_PERF_CODE_PAGE_SIZE,
    TD_PERF_WEIGHT_STRUCT,
    TD_PERF_SERVER_PID = 31, /* hiperf on HongMeng */
};

/* A chain's entries from the first marker up are no addresses: they say whose addresses follow. */
#define TD_PERF_FIRST_MARKER ((uint64_t)-4095)
#define TD_PERF_USER_MARKER ((uint64_t)-512)
#define TD_PERF_KERNEL_MARKER ((uint64_t)-128)

/* Bits of read_format. */
enum {
    TD_PERF_READ_TIME_ENABLED = 1 << 0,
    TD_PERF_READ_TIME_RUNNING = 1 << 1,
    TD_PERF_READ_ID = 1 << 2,
    TD_PERF_READ_GROUP = 1 << 3,
    TD_PERF_READ_LOST = 1 << 4,
};

static inline bool td_perf_has(const struct td_perf_event *event, enum td_perf_field field)
{
    return event->sample_type >> field & 1;
}

/* With `--call-graph lbr`, the branch stack holds the calls that have not returned yet. */
static inline bool td_perf_branches_are_calls(const struct td_perf_event *event)
{
    const uint64_t call_stack = 1 << 11;
    return td_perf_has(event, TD_PERF_BRANCH_STACK) && event->branch_sample_type & call_stack;
}

/* A field that the event does not record is zero or empty. */
struct td_perf_sample {
    const struct td_perf_event *event;
    uint64_t ip, time;
    uint64_t period; /* the event's, if samples carry none */
    int32_t pid, tid;
    uint32_t cpu;
    struct td_reader counters;    /* as read_format lays them out */
    struct td_reader chain;       /* u64 each: leaf first, with context markers */
    struct td_reader raw;         /* a tracepoint's fields */
    struct td_reader branches;    /* three u64 each: from, to, flags */
    struct td_reader server_pids; /* u64 each */
    uint64_t register_abi;        /* 0 without user registers; else it tells the process's width */
    struct td_reader registers;   /* u64 each: those of the event's user_registers */
    struct td_reader user_stack;  /* only for unwinding: it can hold secrets */
    uint64_t stack_id;            /* into hiperf's table of deduplicated stacks */
    bool cut_short;               /* unwinding stopped before the outermost caller */
};

/* A sample's row in perf_sample, which the tables of its details refer to. */
struct td_perf_site {
    int64_t sample_id, ts, callchain_id;
};

/* Fails unless the samples of all events hold their id in one place, or there is one event. */
bool td_perf_check_sample_ids(const struct td_perf_header *header, struct td_error *err);

/* The event that a sample belongs to; NULL if none has its id. `body` does not move, but fails
 * if it is too short. */
const struct td_perf_event *td_perf_sample_event(const struct td_perf_header *header,
                                                 struct td_reader *body);

/* `body` fails if it is too short for its fields. */
void td_perf_sample_read(const struct td_perf_header *header, const struct td_perf_event *event,
                         struct td_reader *body, struct td_perf_sample *out);

/* Whose record it is, and when; zeros for what it does not say. */
struct td_perf_trailer {
    int32_t pid, tid;
    uint64_t time;
};

/* Of a record of the kernel's that is no sample. */
struct td_perf_trailer td_perf_trailer_read(const struct td_perf_header *header,
                                            struct td_reader body);

/* The time of a record of any type; 0 if it has none. */
uint64_t td_perf_record_time(const struct td_perf_header *header,
                             const struct td_perf_record *record);

#endif
