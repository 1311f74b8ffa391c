/* A row of the table of routes. */
#ifndef TD_SERVER_ROUTE_H
#define TD_SERVER_ROUTE_H

#include "server/http/response.h"
#include "store/membership.h"

#define TD_ANY_BLOB UINT64_MAX /* as `max_body`: --max-blob-size alone limits it */
#define TD_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

struct td_route {
    const char *method; /* GET also answers HEAD */
    /* One segment may be "{name}". At the end, and without an `object`, it takes slashes too,
     * since some proxies decode them. */
    const char *path;
    /* A token needs any one of these. With none the route is public, and its requests have neither
     * a project nor a store. */
    unsigned scopes;
    td_handler *handler;

    enum td_object_kind object; /* what the subject is, by which an open project is chosen */
    uint64_t max_body;          /* bytes; 0 where it takes no body */
    td_precheck *precheck;
    /* TD_NAMES("a", "b_c"), where a dash passes for an underscore; `project` is always allowed.
     * NULL allows any. */
    const char *const *parameters;
    bool takes_own_store; /* the handler calls td_request_take_store, if it needs one */
    bool reads_source;    /* it calls td_request_body, so a small body needs no file */
};

/* Shows an error outside /api. The request has a context and a root; all else may be missing. */
typedef struct td_response *td_error_page(const struct td_request *request, unsigned status,
                                          const struct td_error *error);

#endif
