/* For the files of this folder: how responses and errors go out. */
#ifndef TD_SERVER_REPLY_H
#define TD_SERVER_REPLY_H

#include "server/http/exchange.h"

struct td_response {
    unsigned status;
    uint64_t size;
    struct MHD_Response *inner; /* NULL if the library had no memory */
};

void td_response_free(struct td_response *response);

/* Queues it with the headers that every answer has, and frees it. */
enum MHD_Result td_response_send(struct td_response *response, struct td_exchange *exchange);

/* The exchange's error, as JSON or as a page. */
struct td_response *td_response_of_error(struct td_exchange *exchange);

#endif
