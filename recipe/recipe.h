/* A recording recipe (docs/recipes.md), checked and turned into what a recorder takes. */
#ifndef TD_RECIPE_H
#define TD_RECIPE_H

#include "base/bytes.h"
#include "base/error.h"

#include <glib.h>

/* `recorder` is "hiprofiler", "hiperf" or "perfetto"; all of the recipe is checked for each.
 * Adds a line to `warnings`, which then owns it, for what Perfetto will not record as asked.
 * Gives text that the caller frees, or NULL. */
char *td_recipe_convert(struct td_bytes file, const char *recorder, GPtrArray *warnings,
                        struct td_error *err);

#endif
