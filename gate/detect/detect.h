/* Detection from start to end: it reads histories, finds their changes, ranks devices and stores.
 * Safe on any thread: each call has its own connection. */
#ifndef TD_DETECT_H
#define TD_DETECT_H

#include "base/json.h"
#include "gate/policy/policy.h"
#include "gate/result/explanation.h"
#include "store/detection.h"

struct td_detect {
    struct td_track_query query;
    uint64_t builds; /* how many of each history the database gives */
    const struct td_policy *policy;
    struct td_measurements *table; /* from a file, and gets sorted; NULL to use the database */
    const char *database_url;
    /* Words the notification of the changes of one group, which it may reorder. */
    cJSON *(*describe_news)(GArray *changes, const struct td_explanation *explanation);
};

/* The result as docs/detect.md describes it. It owns all that it points to. */
typedef struct td_detection {
    size_t series, runs_left_out;
    GArray *change_points;   /* of struct td_change_point */
    GArray *devices;         /* of struct td_device_rank, by model and the slowest first */
    size_t groups;           /* the change points count theirs from 0 */
    GPtrArray *explanations; /* see td_explanation_of_change() */
    GPtrArray *warnings;     /* of strings */
    GStringChunk *texts;
} td_detection;

struct td_detection *td_detect_run(const struct td_detect *detect, struct td_error *err);
void td_detection_free(struct td_detection *detection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_detection, td_detection_free)

/* That of its group; NULL unless the change is a regression, and one of the latest in a database.
 */
const struct td_explanation *td_explanation_of_change(const struct td_detection *detection,
                                                      const struct td_change_point *change);

#endif
