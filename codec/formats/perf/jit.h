/* Names for JIT code, from the perf-PID.map and jit-PID.dump files that came with a recording.
 *
 * Everything lives on the trace's heap and never moves. One thread. */
#ifndef TD_PERF_JIT_H
#define TD_PERF_JIT_H

#include "codec/formats/perf/maps.h"

struct td_perf_jit {
    struct td_trace *trace;
    struct td_perf_maps *maps;
    struct td_dict runtimes;                  /* by the pid in their files' names */
    TD_VEC(struct td_perf_jit_load) schedule; /* by time; those before `next` are done */
    size_t next;
};

/* Reads the trace's companions, and makes `maps` use them. Fails if one is of another kind than
 * its name says. */
bool td_perf_jit_read(struct td_perf_jit *jit, struct td_trace *trace,
                      const struct td_perf_header *header, struct td_perf_maps *maps,
                      struct td_error *err);

/* Before each sample and fork: puts in place the code that was compiled or moved up to that time.
 */
void td_perf_jit_advance(struct td_perf_jit *jit, uint64_t time);

/* After the last: counts the files that belong to no process of the recording. */
void td_perf_jit_finish(const struct td_perf_jit *jit);

/* These two tell a process's space where its code is described. */
void td_perf_jit_mmap(struct td_perf_jit *jit, struct td_space *space, int32_t pid,
                      const struct td_perf_binary *binary);
void td_perf_jit_fork(struct td_perf_jit *jit, struct td_space *child, int32_t pid);

/* The JIT function at an address; NULL if the process's files do not have it. The mapping has no
 * symbol if they give the address to several functions, and cannot say when. */
const struct td_perf_mapping *td_perf_jit_find(const struct td_space *space, uint64_t address);

#endif
