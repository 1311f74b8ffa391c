/* The formats behind report.h. */
#ifndef TD_GATE_FORMATS_H
#define TD_GATE_FORMATS_H

#include "export/page.h"
#include "gate/report/outline.h"
#include "gate/report/report.h"

td_report_writer td_write_text, td_write_markdown, td_write_junit;

/* What td_write_text() writes; the caller frees it. */
char *td_report_text(const struct td_gate_result *result);

/* The whole document, which the caller frees. `result` may be NULL for an outline without plots.
 * Of `additions`, the style, the script and the navigation count. */
char *td_outline_html(const struct td_outline *outline, const struct td_gate_result *result,
                      const struct td_page *additions);

/* A phrase as HTML. */
const char *td_html_of(GPtrArray *pool, const char *phrase);

/* Appends a figure with a metric's runs on each model. */
void td_append_plot(GString *html, const struct td_gate_result *result,
                    const struct td_metric_result *metric);

#endif
