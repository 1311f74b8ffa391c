#include "codec/formats/perf/periods.h"

#include "codec/formats/perf/events.h"

#include <glib.h>

/* When sampling by frequency, the kernel starts at a period of 1 and raises it in leaps. So a leap
 * is absurd only if it also ends beyond what lies between two samples at any usual rate. */
enum {
    LEAP_OCTAVES = 9,       /* about 500 times the next smaller period */
    SUSPECT_OCTAVE = 28,    /* 2.7e8: a tenth of a second of cycles */
    IMPOSSIBLE_OCTAVE = 40, /* 1.1e12: minutes of them */
    FEWEST_ORDINARY = 10,   /* samples, to tell what is usual */
    SOFTWARE_BPF_OUTPUT = 10,
};

/* Periods such as the length of a sleep can be of any size, and a long fixed one was asked for. */
static bool can_be_judged(const struct td_perf_event *event)
{
    bool is_from_bpf = event->type == TD_PERF_TYPE_SOFTWARE && event->config == SOFTWARE_BPF_OUTPUT;
    return event->type != TD_PERF_TYPE_TRACEPOINT && !is_from_bpf &&
           (event->flags & TD_PERF_BY_FREQUENCY || event->period >> SUSPECT_OCTAVE == 0);
}

static struct td_perf_octave sum_from(const struct td_perf_periods *periods, int first)
{
    struct td_perf_octave total = {0};
    for (int i = first; i < TD_PERF_OCTAVES; i++) {
        total.samples += periods->octaves[i].samples;
        total.sum += periods->octaves[i].sum;
    }
    return total;
}

static int first_absurd_octave(const struct td_perf_periods *periods, uint64_t samples)
{
    uint64_t below = 0;
    for (int i = 0, previous = 0; i < IMPOSSIBLE_OCTAVE; i++) {
        if (!periods->octaves[i].samples)
            continue;
        bool are_rare = below >= FEWEST_ORDINARY && below > samples - below;
        if (i >= SUSPECT_OCTAVE && i - previous >= LEAP_OCTAVES && are_rare)
            return i;
        below += periods->octaves[i].samples;
        previous = i;
    }
    return IMPOSSIBLE_OCTAVE;
}

void td_perf_periods_check(struct td_trace *trace, const struct td_perf_event *event,
                           const struct td_perf_periods *periods)
{
    struct td_perf_octave all = sum_from(periods, 0);
    struct td_perf_octave absurd = sum_from(periods, first_absurd_octave(periods, all.samples));
    if (!absurd.samples || !can_be_judged(event))
        return;
    td_tally_printf(&trace->tally, TD_Q_ABSURD_PERIODS, absurd.samples,
                    "%.3f%% of the weight of %.*s", 100 * absurd.sum / all.sum,
                    TD_BYTES_ARG(td_bytes_head(event->name, TD_MAX_SUBJECT)));
}
