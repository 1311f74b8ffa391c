/* The one zstd stream that all compressed records of a perf.data form. It is unpacked through a
 * buffer of fixed size, and what is inside may straddle the records that carry it.
 *
 * One thread. */
#ifndef TD_PERF_ZSTD_STREAM_H
#define TD_PERF_ZSTD_STREAM_H

#include "base/reader.h"
#include "codec/core/trace.h"

struct td_perf_zstd {
    struct td_trace *trace;
    struct td_reader unpacked; /* the caller takes from it; the rest is kept */
    bool busy;                 /* what was fed may hold more */
    struct ZSTD_DCtx_s *decoder;
    struct td_reader packed;
    uint8_t *buffer;
    uint64_t total_unpacked;
    uint64_t stack_bytes; /* of those, sampled stack memory; the caller counts */
    size_t decoder_size;  /* which the trace's heap does not count */
};

struct td_perf_zstd td_perf_zstd_make(struct td_trace *trace, bool big_endian);
void td_perf_zstd_close(struct td_perf_zstd *zstd);

/* Borrows the stream's next bytes, which lie in the trace's file. Only while not busy. */
void td_perf_zstd_feed(struct td_perf_zstd *zstd, struct td_bytes packed);

/* Extends `unpacked`, and moves it. False if the stream must be fed first, or with `err` set. */
bool td_perf_zstd_unpack(struct td_perf_zstd *zstd, struct td_error *err);

#endif
