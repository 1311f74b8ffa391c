/* A farm's own false-alarm rate: how often a gate between two halves of one build is not green. */
#ifndef TD_CALIBRATE_H
#define TD_CALIBRATE_H

#include "gate/judge/judge.h"

enum {
    TD_MOST_NOISY_METRICS = 10,
};

struct td_noisy_metric {
    char *name, *scenario;
    double not_green_percent;
};

typedef struct td_calibration {
    size_t splits, builds;
    double false_alarm_percent;
    double not_green_percent; /* which counts inconclusive and missing too */
    struct td_noisy_metric metrics[TD_MOST_NOISY_METRICS]; /* the noisiest first */
    size_t metric_count;
} td_calibration;

/* Splits the runs of each build of the baseline in turn, or without one of every build, at random
 * but repeatably. The other builds are history. `runs` caps a side on each model, unless it is 0.
 * It changes the runs' roles. Fails with TD_E_NOT_FOUND if no build has enough runs. */
struct td_calibration *td_calibrate(struct td_measurements *measurements,
                                    const struct td_policy *policy, size_t runs,
                                    struct td_error *err);

void td_calibration_free(struct td_calibration *calibration);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_calibration, td_calibration_free)

#endif
