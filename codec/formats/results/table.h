/* The gate's CSV: a table with the columns build, metric and value, and optionally scenario, model
 * and device. No state. */
#ifndef TD_RESULT_TABLE_H
#define TD_RESULT_TABLE_H

#include "codec/formats/results/results.h"

/* Text is valid UTF-8. */
bool td_table_recognise(const char *head);

/* The nth rows of the metrics of one build, scenario, model and device are one run. Fails with
 * TD_E_MALFORMED, naming the line. */
bool td_table_read(const char *text, struct td_results *out, struct td_error *err);

#endif
