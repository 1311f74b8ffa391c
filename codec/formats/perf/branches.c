#include "codec/formats/perf/branches.h"

#define BRANCH_COLUMNS(X) \
    X(I64, ts)            \
    X(I64, sample_id)     \
    X(I16, age)           \
    X(I64, from_ip)       \
    X(I64, to_ip)         \
    X(BOOL, mispredicted) \
    X(I32, cycles)
TD_TABLE(perf_branch, TD_BLOCKS, BRANCH_COLUMNS);

/* In a branch's flags. */
enum {
    MISPREDICTED_BIT = 0,
    PREDICTED_BIT = 1,
    CYCLES_BIT = 4,
    CYCLES_WIDTH = 16,
};

void td_perf_branches_write(struct td_trace *trace, const struct td_perf_sample *sample,
                            const struct td_perf_site *site)
{
    struct td_reader in = sample->branches;
    for (int64_t age = 0; in.left; age++) {
        uint64_t from = td_read_u64(&in), to = td_read_u64(&in), flags = td_read_u64(&in);
        bool missed = td_perf_bit_field(flags, in.big_endian, MISPREDICTED_BIT, 1);
        bool predicted = td_perf_bit_field(flags, in.big_endian, PREDICTED_BIT, 1);
        int64_t cycles = (int64_t)td_perf_bit_field(flags, in.big_endian, CYCLES_BIT, CYCLES_WIDTH);
        TD_ADD_ROW(trace, perf_branch, .ts = site->ts, .sample_id = site->sample_id, .age = age,
                   .from_ip = (int64_t)from, .to_ip = (int64_t)to,
                   .mispredicted = missed || predicted ? missed : TD_NULL,
                   .cycles = cycles ? cycles : TD_NULL);
    }
}
