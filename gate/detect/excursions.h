/* Tells large steps from the few points next to them, where ranks need many. No state. */
#ifndef TD_EXCURSIONS_H
#define TD_EXCURSIONS_H

#include "gate/stats/estimate.h"

/* Whether it moves much further just before `at` than it usually does between two points. */
bool td_is_leap(struct td_group series, size_t at);

/* A sharp step is a leap that the noise never makes briefly, and so needs no other evidence. This
 * is the gap between its two sides if there is one just before `at`. Otherwise 0. */
double td_sharp_step_at(struct td_group series, size_t at);

/* An excursion is a step that was soon reverted. This is its length if one starts at `at`: how many
 * points lie far beyond those on both sides of them. Otherwise 0. */
size_t td_excursion_at(struct td_group series, size_t at);

#endif
