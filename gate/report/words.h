/* The phrases that every report is made of.
 *
 * A phrase is one line of printable UTF-8. What came from a trace or a user stands between two
 * TD_QUOTE, so that each format can keep it from being read as markup. Phrases belong to `pool`, an
 * array that frees its items. */
#ifndef TD_GATE_WORDS_H
#define TD_GATE_WORDS_H

#include "store/outcome.h"

#include <cJSON.h>
#include <glib.h>
#include <stdbool.h>

#define TD_QUOTE "\x01"

/* NaN if it is absent or null. */
double td_json_number(const cJSON *object, const char *name);
bool td_json_is(const cJSON *object, const char *name, const char *text);

const char *td_say(GPtrArray *pool, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* `text` with escapes such as \x1b for what a terminal, a CI log or XML would act on. */
const char *td_say_escaped(GPtrArray *pool, const char *text);

/* A member's text: printable, quoted, and without its middle if it is long. Empty if it is. */
const char *td_say_member(GPtrArray *pool, const cJSON *object, const char *name);
const char *td_say_quoted(GPtrArray *pool, const char *text);

/* The same after `prefix`, which an empty member goes without. */
const char *td_say_after(GPtrArray *pool, const char *prefix, const cJSON *object,
                         const char *name);

/* "1 run", "2 runs" */
const char *td_say_count(GPtrArray *pool, double count, const char *noun);

/* "8.31 ms" */
const char *td_say_amount(GPtrArray *pool, double value, const char *unit);

/* "+8.31 ms" */
const char *td_say_rise(GPtrArray *pool, double value, const char *unit);

/* These take a metric or one of its models, and are empty where it lacks the figure. */

/* A change such as "low", in percent or, from a baseline of zero, in the unit. */
const char *td_say_change(GPtrArray *pool, const cJSON *figures, const char *name,
                          const char *unit);
const char *td_say_interval(GPtrArray *pool, const cJSON *figures, const char *unit);

/* In the unit if it is over 100%, as for a tiny metric that its absolute floor holds. */
const char *td_say_detectable(GPtrArray *pool, const cJSON *figures, const char *unit);

/* What a metric is judged by: the one model that regressed if only that did, or else itself. */
const cJSON *td_deciding_figures(const cJSON *metric);

/* The metric's name, scenario and deciding model. */
const char *td_say_subject(GPtrArray *pool, const cJSON *metric);

/* Its reason, and the runs that it still needs. */
const char *td_say_note(GPtrArray *pool, const cJSON *metric);

/* All its figures and its note, as a sentence. */
const char *td_say_finding(GPtrArray *pool, const cJSON *metric);

/* A phrase without its TD_QUOTE marks. */
const char *td_unquoted(GPtrArray *pool, const char *phrase);

#endif
