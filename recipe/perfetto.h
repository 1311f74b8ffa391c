/* The text that `perfetto --txt -c` takes: a TraceConfig that records what a recipe asks of
 * hiprofiler and hiperf, as far as Perfetto can. */
#ifndef TD_RECIPE_PERFETTO_H
#define TD_RECIPE_PERFETTO_H

#include "recipe/session.h"

/* `hiperf_command` is what td_hiperf_command gave. Either it or `session` may be NULL.
 * Each setting is written, or named in a line that is added to `warnings`, or refused.
 * The caller frees the text. */
char *td_perfetto_config_text(const td_recipe_session *session, const char *hiperf_command,
                              GPtrArray *warnings, struct td_error *err);

#endif
