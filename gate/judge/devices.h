/* Keeps the devices of one model from passing for a change, or hiding one. docs/gate-method.md has
 * the method. No state. */
#ifndef TD_JUDGE_DEVICES_H
#define TD_JUDGE_DEVICES_H

#include "gate/measurements/measurements.h"
#include "gate/stats/estimate.h"

/* Amounts are on the finding's scale. All zero means that devices play no part. */
struct td_device_effect {
    /* If the sides were compared within devices: */
    double noise_df;         /* what the offsets left of the runs' degrees of freedom, */
    double noise_share;      /* and its share of them */
    double extra_runs;       /* the variance that uncertain offsets add, in units of a run's */
    double gap;              /* how much the candidate's devices add, against the baseline's */
    const char *best_shared; /* if the mix differs, the device that compares most runs, */
    double best_offset;      /* and its offset */

    /* If no device links the sides: */
    bool is_unlinked;
    bool rests_on_few;           /* one odd device could be all of a side */
    bool is_spread_known;        /* enough devices have been seen side by side, */
    bool do_devices_differ;      /* and they clearly differ */
    double range;                /* from the slowest device known to the fastest */
    struct td_variance variance; /* that the choice of devices adds to the difference */
};

/* Takes each device's offset out of the values, where that is known and helps. `points` are of one
 * model, sorted by role and build. */
struct td_device_effect td_level_devices(struct td_point *points, size_t count, bool is_logarithmic,
                                         size_t history_builds);

/* Adds what the devices leave uncertain to an estimate from those values. */
void td_allow_for_devices(struct td_estimate *estimate, const struct td_device_effect *effect);

#endif
