/* The fields of one count, which -x and -j write alike. No state. */
#ifndef TD_RESULT_STAT_FIELDS_H
#define TD_RESULT_STAT_FIELDS_H

#include "codec/formats/results/counts.h"

/* How `perf stat -o` starts each run. */
#define TD_STAT_HEADER "# started on "

enum td_stat_field {
    TD_STAT_INTERVAL,
    TD_STAT_PLACE,
    TD_STAT_VALUE,
    TD_STAT_UNIT,
    TD_STAT_EVENT,
    TD_STAT_CGROUP,
    TD_STAT_RUNNING,
    TD_STAT_PERCENT,
    TD_STAT_FIELDS,
};

/* Adds the count, and frees the fields, of which any may be NULL. Fails if one is missing or is no
 * number. */
bool td_stat_take_fields(struct td_counts *counts, char *fields[TD_STAT_FIELDS],
                         struct td_error *err);

bool td_stat_take_header(struct td_counts *counts, struct td_error *err);

#endif
