/* Draws a metric's history. No state. */
#ifndef TD_SERVER_CHART_H
#define TD_SERVER_CHART_H

#include "server/pages/series.h"

/* HTML that belongs to `pool`. A run of the series must have a value. Its script reads about the
 * Nth build in the row with the id "build:N", and follows that row's link to the build's runs. */
const char *td_chart_html(GPtrArray *pool, const struct td_shown_series *series);

#endif
