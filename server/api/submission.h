/* What a request to upload says beside its file, and the upload id that follows from it. */
#ifndef TD_SERVER_SUBMISSION_H
#define TD_SERVER_SUBMISSION_H

#include "codec/formats/results/results.h"
#include "server/http/request.h"
#include "transport/kafka/uploader.h"

/* It borrows from the request, and owns its labels and values. */
struct td_submitted {
    struct td_labels labels; /* with the token's project */
    struct td_results *values;
    const char *sha256;          /* as the client states it; or NULL */
    const char *idempotency_key; /* or NULL */
};

/* Needs no body. Clear it even if this fails. */
bool td_submitted_read(struct td_submitted *submitted, const struct td_request *request,
                       struct td_error *err);
void td_submitted_clear(struct td_submitted *submitted);
typedef struct td_submitted td_submitted;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(td_submitted, td_submitted_clear)

/* Whether the client has said which measurement this is, so that an equal one is a retry. */
bool td_submitted_is_named(const struct td_submitted *submitted);

/* Opens the receipt of a sending, and gives its `submission`, which the caller frees. For a retry
 * that is the same on any server, for as long as the earlier upload stands. */
char *td_submitted_identify(const struct td_submitted *submitted, const struct td_request *request,
                            const struct td_upload_request *sent, bool *is_repeat,
                            struct td_error *err);

#endif
