/* The units that harnesses write, and those that are stored. No state. */
#ifndef TD_RESULT_UNITS_H
#define TD_RESULT_UNITS_H

#include "codec/formats/results/results.h"

/* Sets a result's value, unit and direction: 412 and "ms" give 412000000, "ns" and "lower".
 * If the unit is unknown, it returns false and changes nothing. */
bool td_result_set_amount(struct td_result *result, double number, const char *unit);

#endif
