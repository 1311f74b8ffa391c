/* Gives samples that hold registers and stack memory their callers, as an ordinary call chain. A
 * user marker precedes each of its addresses that is no return address.
 *
 * Samples are held back and unwound in batches, on several threads, then handed on in their order.
 * They must meet the maps of their time, so flush before any other record is applied. One thread.
 */
#ifndef TD_PERF_UNWINDER_H
#define TD_PERF_UNWINDER_H

#include "codec/formats/perf/code.h"
#include "codec/formats/perf/sample.h"

/* Where samples go. The sample and its chain last until the call returns. */
struct td_perf_sample_sink {
    bool (*use)(void *context, const struct td_perf_record *record,
                const struct td_perf_sample *sample, struct td_error *err);
    void *context;
};

struct td_perf_unwinder {
    struct td_trace *trace;
    const struct td_perf_header *header;
    struct td_perf_maps *maps;
    struct td_perf_sample_sink sink;
    struct td_perf_code code;
    bool is_needed; /* some event records stack memory */
    TD_VEC(struct td_perf_held_sample) batch;
    TD_VEC(uint8_t) bodies;   /* of the batch's transient records; does not move while it has any */
    td_unwound_frames frames; /* of the whole batch */
    TD_VEC(uint64_t) chain;
};

struct td_perf_unwinder td_perf_unwinder_make(struct td_trace *trace,
                                              const struct td_perf_header *header,
                                              struct td_perf_maps *maps,
                                              struct td_perf_sample_sink sink);
void td_perf_unwinder_close(struct td_perf_unwinder *unwinder);

/* Takes a SAMPLE record of that event. Its body fails if it is too short. */
bool td_perf_unwinder_add(struct td_perf_unwinder *unwinder, const struct td_perf_event *event,
                          struct td_perf_record *record, struct td_error *err);

/* Hands on all samples that are held back. */
bool td_perf_unwinder_flush(struct td_perf_unwinder *unwinder, struct td_error *err);

#endif
