/* One HTTP exchange with S3, through libcurl. For this folder alone. */
#ifndef TD_S3_REQUEST_H
#define TD_S3_REQUEST_H

#include "base/source.h"
#include "transport/s3/config.h"

#include <stdatomic.h>

struct td_s3_request {
    const char *method;
    const struct td_s3_object *object; /* with an empty key for the bucket itself */
    /* Sorted, escaped, and with a = after each name, since older libcurl signs it as it is. */
    const char *query;
    const char *header;        /* a further one */
    const atomic_bool *cancel; /* once it is set, the exchange ends with TD_E_CANCELLED */
    bool answers_slowly;       /* so that silence is no stall */

    struct td_source body;
    const struct td_sha256 *body_sha256; /* if the caller knows it */
    void (*on_sent)(void *context, uint64_t size);

    /* Takes the body of a 200 in place of the reply. `announced` is its whole size, or 0. */
    bool (*on_content)(void *context, struct td_bytes piece, uint64_t announced,
                       struct td_error *err);
    void *context;
};

struct td_s3_reply {
    long status;          /* 0 if none came */
    char code[65];        /* of an error, such as NoSuchKey; or empty */
    char etag[256];       /* or empty */
    char text[16 * 1024]; /* the start of the body, without leading white space */
};

/* Fails with TD_E_S3_UNAVAILABLE for what may pass, and TD_E_S3_MISCONFIGURED for any refusal. */
bool td_s3_send(const struct td_s3_config *config, const struct td_s3_request *request,
                struct td_s3_reply *reply, struct td_error *err);

/* The texts of the reply's elements of that name. The caller frees the list. */
char **td_s3_elements(const struct td_s3_reply *reply, const char *name);

#endif
