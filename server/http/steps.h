/* The steps of an exchange, as the library calls for them. */
#ifndef TD_SERVER_STEPS_H
#define TD_SERVER_STEPS_H

#include "server/http/exchange.h"

/* After the request's first line. */
struct td_exchange *td_exchange_begin(struct td_http_shared *shared,
                                      struct MHD_Connection *connection, const char *target);

enum MHD_Result td_exchange_on_headers(struct td_exchange *exchange, const char *method);
void td_exchange_on_data(struct td_exchange *exchange, struct td_bytes bytes);

/* Only for a request whose last byte has come. */
enum MHD_Result td_exchange_on_complete(struct td_exchange *exchange);

/* For every exchange, however it went. It is freed. */
void td_exchange_end(struct td_exchange *exchange, bool was_delivered);

/* The monotonic time by which a client must have done its next step. */
int64_t td_next_deadline(const struct td_http_shared *shared);

#endif
