/* The addresses of the server's pages. No state.
 *
 * `root` is the public URL, or on a page the relative way to its root, such as "..". Without one
 * there is no link, and the result is NULL. The caller frees the rest. They are ASCII without
 * quotes, brackets or spaces if `root` is; in an href, escape their "&". */
#ifndef TD_LINKS_H
#define TD_LINKS_H

#include <stdint.h>

/* All but `metric` may be NULL. An empty scenario or model means the runs that name none. */
struct td_history_target {
    const char *metric, *project, *branch, *scenario, *model;
    const char *build; /* whose runs are shown */
};

char *td_link_to_verdict(const char *root, int64_t verdict_id);
char *td_link_to_trace(const char *root, int64_t trace_id);
char *td_link_to_history(const char *root, const struct td_history_target *target);

/* "metrics/NAME", which the caller frees, and the name again from that NAME. A name of only dots
 * has two more there, since browsers resolve "." and "..", even if they are percent-encoded. */
char *td_path_of_metric(const char *metric);
const char *td_metric_in_path(const char *decoded);

#endif
