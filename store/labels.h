/* What an uploader says about a run. Flags, message headers and manifests all pass through here,
 * so they share one set of checks and limits.
 *
 * A zeroed struct is empty. It owns its strings. One thread at a time. */
#ifndef TD_LABELS_H
#define TD_LABELS_H

#include "base/bytes.h"
#include "base/error.h"

#include <cJSON.h>

enum {
    TD_MAX_LABELS = 256,      /* the most that --max-labels can allow */
    TD_MAX_PARTS = 999999,    /* as in store.parts_in() */
    TD_MAX_LABEL_NAME = 64,   /* bytes */
    TD_MAX_LABEL_VALUE = 512, /* bytes; build, scenario and run share a B-tree entry */
};

struct td_labels {
    struct td_label {
        char *name, *value;
    } items[TD_MAX_LABELS];
    size_t count;
};

/* True for build, scenario, device, model, branch, commit, run, recorded_at (also spelt
 * recorded-at), project and parts, which have columns of their own. Any other name is a free label.
 */
bool td_label_is_standard(const char *name);

/* Fails with TD_E_BAD_LABEL on a repeated name, invalid UTF-8, a control character or a passed
 * limit. Surrounding white space is dropped, and an empty value means no label. recorded_at is
 * ISO 8601 or time since 1970, and is kept as UTC in ISO 8601. */
bool td_labels_add(struct td_labels *labels, const char *name, struct td_bytes value,
                   struct td_error *err);

/* Fails with TD_E_TOO_LARGE if there are more than `limit`. */
bool td_labels_check_count(const struct td_labels *labels, uint64_t limit, struct td_error *err);

/* Fails with TD_E_BAD_LABEL unless the text is a number of parts, empty or NULL. td_labels_add()
 * does not ask, since `parts` may also be someone's free label. */
bool td_labels_check_parts(const char *text, struct td_error *err);

/* Checks a label as td_labels_add() does, and adds it to a JSON object: as null if it is empty. */
bool td_labels_add_change(cJSON *changes, const char *name, const char *value,
                          struct td_error *err);

/* NULL if there is none. */
const char *td_labels_get(const struct td_labels *labels, const char *name);

/* One flat object of strings, which the caller deletes. */
cJSON *td_labels_json(const struct td_labels *labels);
bool td_labels_from_json(struct td_labels *labels, const cJSON *object, struct td_error *err);

/* The same object as text, for an SQL parameter. The caller frees it. */
char *td_labels_text(const struct td_labels *labels);

void td_labels_clear(struct td_labels *labels);

#endif
