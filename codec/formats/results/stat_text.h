/* What `perf stat` writes with -x or -j, perhaps among its workload's own output. Text is valid
 * UTF-8. No state. */
#ifndef TD_RESULT_STAT_TEXT_H
#define TD_RESULT_STAT_TEXT_H

#include "codec/formats/results/results.h"

bool td_stat_csv_recognise(const char *head);
bool td_stat_csv_read(const char *text, struct td_results *out, struct td_error *err);

bool td_stat_json_recognise(const char *head);
bool td_stat_json_read(const char *text, struct td_results *out, struct td_error *err);

#endif
