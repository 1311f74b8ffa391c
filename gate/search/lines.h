/* Finds where in its source a function grew. No state. */
#ifndef TD_SEARCH_LINES_H
#define TD_SEARCH_LINES_H

#include "store/profiles.h"

/* The candidate's line that grew most, or NULL if it has none. `lines` are struct td_line_cost. */
const struct td_line_cost *td_line_that_grew_most(const GArray *lines);

#endif
