/* A recording recipe (docs/recipes.md), checked and turned into what a recorder takes. */
#ifndef TD_RECIPE_H
#define TD_RECIPE_H

#include "base/bytes.h"
#include "base/error.h"

/* `recorder` is "hiprofiler" or "hiperf"; all of the recipe is checked for either.
 * Gives text that the caller frees, or NULL. */
char *td_recipe_convert(struct td_bytes file, const char *recorder, struct td_error *err);

#endif
