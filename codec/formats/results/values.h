/* Values given as NAME=VALUE, such as launch=412ms. Flags and message headers all pass through
 * here, so they share one set of checks and limits. No state. */
#ifndef TD_RESULT_VALUES_H
#define TD_RESULT_VALUES_H

#include "codec/formats/results/results.h"

enum {
    TD_MAX_VALUES = 256,     /* of one upload */
    TD_MAX_VALUE_NAME = 200, /* bytes */
};

/* Adds to the first run. Fails with TD_E_BAD_METRIC on a name that is repeated or a built-in
 * metric's, a bad number, an unknown unit or a passed limit. */
bool td_values_add(struct td_results *values, struct td_bytes pair, struct td_error *err);

/* Each as td_values_add() takes it, in a list that the caller frees. `values` may be NULL. */
GStrv td_values_pairs(const struct td_results *values);

/* The file that stands for values which come without one. The caller frees it. */
char *td_values_file(const struct td_results *values);

bool td_values_recognise(const char *head);
bool td_values_read(const char *text, struct td_results *out, struct td_error *err);

#endif
