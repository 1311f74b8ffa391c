/* Takes the values of one device model apart into a level for each build, an offset for each
 * device, and noise. Values are on the scale that is compared. No state. */
#ifndef TD_OFFSETS_H
#define TD_OFFSETS_H

#include "gate/stats/estimate.h"

struct td_device_value {
    size_t build; /* 0 is the baseline, 1 the candidate, and the others are history */
    size_t device;
    double value;
};

/* Every device has a value. The baseline need not. */
struct td_device_sample {
    const struct td_device_value *values;
    size_t count, builds, devices;
};

/* Builds that ran on one device are linked, and so are those that a chain of such builds joins. */
struct td_offsets {
    double *of_device;    /* from the median one of the devices that it is linked with */
    bool links_sides;     /* the baseline and the candidate */
    double side_variance; /* of their difference, in units of `run`; only if they are linked */
    size_t linked_devices[TD_COMPARED_GROUPS]; /* with each side, its own included */

    struct td_variance run;    /* between the runs of a build on one device */
    struct td_variance device; /* between devices, beyond that */
    double chance_if_equal;    /* of offsets this large; 1 if nothing tells */
};

/* The caller frees `of_device`. Time grows with the cube of the builds. */
struct td_offsets td_fit_offsets(const struct td_device_sample *sample);

#endif
