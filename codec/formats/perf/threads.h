/* Which thread had an id at each point of a recording, under what name, and table perf_thread.
 * One thread. */
#ifndef TD_PERF_THREADS_H
#define TD_PERF_THREADS_H

#include "codec/formats/perf/records.h"

/* A thread from its fork or exec to the next exec or its end. */
struct td_perf_life {
    int32_t pid, tid;
    int32_t process;      /* the life of its main thread */
    struct td_bytes name; /* the last; no value if it has none */
    bool inherited;       /* the name is its parent's */
    bool ended;
};

struct td_perf_threads {
    struct td_trace *trace;
    enum td_perf_dialect dialect;
    TD_VEC(struct td_perf_life) lives;
    struct td_map current; /* pid and tid to a life's id + 1 */
};

struct td_perf_threads td_perf_threads_make(struct td_trace *trace, enum td_perf_dialect dialect);

/* Applies a COMM, FORK or EXIT record, whose body fails if it is too short. */
void td_perf_threads_apply(struct td_perf_threads *threads, struct td_perf_record *record);

/* The index in `lives` of the thread that has these ids now. */
int32_t td_perf_life_id(struct td_perf_threads *threads, int32_t pid, int32_t tid);

/* Whether td_perf_threads_write lists these ids. */
bool td_perf_thread_has_row(const struct td_perf_threads *threads, int32_t pid, int32_t tid);

/* One row per pair of ids, under its last name. */
void td_perf_threads_write(struct td_perf_threads *threads);

#endif
