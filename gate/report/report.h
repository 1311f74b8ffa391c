/* A gate's result, as docs/gate.md describes it, for people and for CI systems. No state.
 *
 * A failed write shows in ferror(out). */
#ifndef TD_GATE_REPORT_H
#define TD_GATE_REPORT_H

#include "gate/judge/calibrate.h"
#include "gate/result/result.h"

#include <stdio.h>

typedef void td_report_writer(FILE *out, const struct td_gate_result *result);

/* "text", "json", "markdown" or "junit"; NULL for any other. */
td_report_writer *td_report_writer_of(const char *format);

/* One self-contained page, which the caller frees. */
char *td_report_html(const struct td_gate_result *result);

/* What td_calibrate() found, as text. */
void td_report_calibration(FILE *out, const struct td_calibration *calibration);

#endif
