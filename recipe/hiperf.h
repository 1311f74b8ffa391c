/* A recipe's "hiperf" object, by the table in codec/formats/perf/options/hiperf.c. The caller frees
 * results. */
#ifndef TD_RECIPE_HIPERF_H
#define TD_RECIPE_HIPERF_H

#include "recipe/check.h"

/* One command, quoted for a POSIX shell. */
char *td_hiperf_command(const cJSON *given, enum td_kernel kernel, struct td_error *err);

/* The same options as hiperf-plugin's record_args, without those that the plugin adds. */
char *td_hiperf_record_args(const cJSON *given, enum td_kernel kernel, struct td_error *err);

/* Checks a record_args that the user wrote. Flags that the table lacks pass. */
bool td_hiperf_check_args(const char *record_args, enum td_kernel kernel, struct td_error *err);

#endif
