/* Noise in which each point resembles the one before, taken as an AR(1) process. No state. */
#ifndef TD_WANDER_H
#define TD_WANDER_H

#include "gate/stats/estimate.h"

/* The autocorrelation of `residuals`, or 0 if independent noise could well show as much. */
double td_wander_of(struct td_group residuals);

/* The standard error of the difference between the means of two adjacent windows, in standard
 * deviations of the noise. */
double td_wander_error(double autocorrelation, size_t left, size_t right);

#endif
