/* The server's address, from which SQL makes the links in dashboards. */
#ifndef TD_PUBLIC_URL_H
#define TD_PUBLIC_URL_H

#include "store/db.h"

/* Replaces the stored one, as the schema's owner. NULL removes it. `had_one` says whether one was
 * stored before. */
bool td_store_public_url(PGconn *db, const char *url, bool *had_one, struct td_error *err);

#endif
