/* What a route's handler is given: a request that has passed the checks of its token. */
#ifndef TD_SERVER_REQUEST_H
#define TD_SERVER_REQUEST_H

#include "base/source.h"
#include "store/store.h"
#include "store/tokens.h"

struct td_server_context;

/* Decoded, valid UTF-8 and free of NUL. */
struct td_parameter {
    const char *name, *value;
};

struct td_request {
    struct td_server_context *context; /* shared by all threads */
    struct td_store *store;            /* this request's alone, and checked */
    const char *project;               /* the only one that it may see or change */
    const char *subject;               /* what stands for the route's {…}, decoded; or NULL */
    const char *root;                  /* the way to the overview, for links on pages */
    const char *public_url;            /* the setting, or else made from the Host header */
    const GArray *parameters;          /* of struct td_parameter, in their order */
    int body;                          /* a spool file; -1 where the route takes no body */
    uint64_t body_size;
    int64_t token_id; /* 0 without a token */
    unsigned scopes;  /* what it may do in `project`: bits of enum td_scope */
};

/* The last parameter of this name, or NULL. A dash passes for an underscore. */
const char *td_request_parameter(const struct td_request *request, const char *name);

/* NULL if there is none. Its value may be any bytes. */
const char *td_request_header(const struct td_request *request, const char *name);

/* A link that makes a browser ask for another token, and then return. The caller frees it. */
char *td_request_sign_in_link(const struct td_request *request);

/* The subject as an id. Fails with TD_E_NOT_FOUND. */
bool td_request_id(const struct td_request *request, int64_t *id, struct td_error *err);

/* Gives the store back, so that a long wait holds no connection; td_request_take_store ends that.
 */
void td_request_release_store(struct td_request *request);
bool td_request_take_store(struct td_request *request, struct td_error *err);

/* The body and its digest, for one call on a route with `reads_source`. There, `body` is -1 if it
 * is in memory. */
struct td_source td_request_body(struct td_request *request, struct td_sha256 *sha256);

/* Closes the body, so that a long wait holds no room in the spool. */
void td_request_release_body(struct td_request *request);

/* For work that will end, and so may use the grace of a server that is stopping. */
bool td_request_client_has_gone(const struct td_request *request);

/* For a wait that may be long: whether the client has gone or the server is stopping. */
bool td_request_is_abandoned(const struct td_request *request);

#endif
