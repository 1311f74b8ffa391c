/* A bounded number of database connections, which requests take turns on. Safe on any thread. */
#ifndef TD_SERVER_POOL_H
#define TD_SERVER_POOL_H

#include "store/store.h"

struct td_pool;

/* It borrows `url`, and connects only when a store is taken. */
struct td_pool *td_pool_new(const char *url, unsigned size);
void td_pool_free(struct td_pool *pool);

/* A checked store. It waits a few seconds for one, and then fails with TD_E_BUSY. `checked_at` is
 * the request's own, and 0 at first: the schema is not checked twice within a moment. */
struct td_store *td_pool_take(struct td_pool *pool, int64_t *checked_at, struct td_error *err);

/* Rolls back what its user left open. */
void td_pool_give(struct td_pool *pool, struct td_store *store);

unsigned td_pool_in_use(struct td_pool *pool);

#endif
