/* The server's tokens, which are stored as hashes. One thread at a time per connection.
 *
 * The arrays are of struct td_token, and NULL after a failure. The caller unrefs them. */
#ifndef TD_STORE_TOKENS_H
#define TD_STORE_TOKENS_H

#include "store/rows.h"

/* Bits. None includes another. */
enum td_scope {
    TD_SCOPE_UPLOAD = 1,
    TD_SCOPE_READ = 2,
    TD_SCOPE_WRITE = 4,
};

struct td_token {
    int64_t id;
    const char *project, *name;
    unsigned scopes;
    const char *added_by;
    struct td_timestamp added_at;
    bool is_removed;
};

/* Adds the scopes of a list such as "upload,write" to `scopes`. */
bool td_scopes_parse(const char *list, unsigned *scopes, struct td_error *err);

/* Their names, for the caller to free. */
char *td_scopes_text(unsigned scopes, const char *separator);

/* A new secret, for the caller to free. */
char *td_token_generate(struct td_error *err);
bool td_holds_token(const char *text);

/* Stores the project, name and scopes of `wanted`. If this secret is stored already, removed or
 * not, it changes nothing and gives what is there. */
GArray *td_token_add(PGconn *db, const struct td_token *wanted, const char *secret,
                     GStringChunk *texts, struct td_error *err);

/* Without a project: that of the one token with this name, and all projects. */
GArray *td_token_remove(PGconn *db, const char *project, const char *name, GStringChunk *texts,
                        struct td_error *err);
GArray *td_token_list(PGconn *db, const char *project, GStringChunk *texts, struct td_error *err);

/* Empty if the secret is unknown or removed. */
GArray *td_token_find(PGconn *db, const char *secret, GStringChunk *texts, struct td_error *err);

#endif
