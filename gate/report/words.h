/* The phrases that every report is made of.
 *
 * A phrase is one line of printable UTF-8. What came from a trace or a user stands between two
 * TD_QUOTE, so that each format can keep it from being read as markup. Phrases belong to `pool`, an
 * array that frees its items. */
#ifndef TD_GATE_WORDS_H
#define TD_GATE_WORDS_H

#include "gate/result/result.h"

#define TD_QUOTE "\x01"

/* A link is TD_LINK, its address, TD_LINK_TEXT, a phrase and TD_LINK_END. */
#define TD_LINK "\x02"
#define TD_LINK_TEXT "\x03"
#define TD_LINK_END "\x04"

/* Hands `text`, which may be NULL, to the pool, and returns it. */
const char *td_keep(GPtrArray *pool, char *text);

const char *td_say(GPtrArray *pool, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* `text` with escapes such as \x1b for what a terminal, a CI log or XML would act on. */
const char *td_say_escaped(GPtrArray *pool, const char *text);

/* Printable, quoted, and without its middle if it is long. Empty if `text` is empty or NULL. */
const char *td_say_quoted(GPtrArray *pool, const char *text);

/* The same after `prefix`, which an empty text goes without. */
const char *td_say_after(GPtrArray *pool, const char *prefix, const char *text);

/* A phrase that the page and Markdown link to `address`, such as td_flame_link() gives; text shows
 * only the phrase. The address is printable ASCII, or NULL for no link. Links do not nest. */
const char *td_say_link(GPtrArray *pool, const char *address, const char *phrase);

/* "1 run", "2 runs" */
const char *td_say_count(GPtrArray *pool, size_t count, const char *noun);

/* "8.31 ms" */
const char *td_say_amount(GPtrArray *pool, double value, const char *unit);

/* "+8.31 ms" */
const char *td_say_rise(GPtrArray *pool, double value, const char *unit);

/* The next three are empty where the figure is NaN. */

/* In percent or, from a baseline of zero, in the unit. */
const char *td_say_change(GPtrArray *pool, struct td_change change, const char *unit);
const char *td_say_interval(GPtrArray *pool, const struct td_figures *figures, const char *unit);

/* In the unit if it is over 100%, as for a tiny metric that its absolute floor holds. */
const char *td_say_detectable(GPtrArray *pool, const struct td_figures *figures, const char *unit);

/* The metric's name and scenario; the same with its deciding model. */
const char *td_say_metric(GPtrArray *pool, const struct td_metric_result *metric);
const char *td_say_subject(GPtrArray *pool, const struct td_metric_result *metric);

/* Its reason, the runs that it still needs, and the changes on its other models. */
const char *td_say_note(GPtrArray *pool, const struct td_metric_result *metric);

/* All its figures and its note, as a sentence. */
const char *td_say_finding(GPtrArray *pool, const struct td_metric_result *metric);

/* A phrase with only the text of its links. */
const char *td_unlinked(GPtrArray *pool, const char *phrase);

/* The same without its TD_QUOTE marks: plain text. */
const char *td_unquoted(GPtrArray *pool, const char *phrase);

#endif
