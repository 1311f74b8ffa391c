/* What `upload` and `ingest` are to send: each file with the --metric values, or those alone. */
#ifndef TD_SUBMISSIONS_H
#define TD_SUBMISSIONS_H

#include "cli/commands.h"
#include "codec/formats/results/results.h"

/* Everything is lent for one call, but `name`, which lasts. */
struct td_submission {
    const char *name; /* for messages */
    struct td_bytes blob;
    const struct td_results *values; /* beside the blob; may be NULL */
};

typedef enum td_exit td_submitter(const struct td_settings *settings,
                                  const struct td_submission *submission, void *context);

/* As td_each_file(). */
enum td_exit td_each_submission(const struct td_settings *settings, td_submitter *submit,
                                void *context);

#endif
