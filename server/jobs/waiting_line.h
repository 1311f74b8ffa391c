/* Requests that take turns, in the order of their coming. Safe on any thread. */
#ifndef TD_SERVER_WAITING_LINE_H
#define TD_SERVER_WAITING_LINE_H

#include "server/http/request.h"

#include <glib.h>
#include <pthread.h>

struct td_waiting_line {
    const char *what; /* for messages */
    unsigned turns;   /* at a time */
    unsigned places;  /* in all, with those whose turn it is */
    pthread_mutex_t mutex;
    pthread_cond_t moved;
    GQueue members; /* of requests; the first `turns` have their turn */
};

struct td_waiting_line td_waiting_line_make(const char *what, unsigned turns, unsigned places);

/* Waits for the request's turn, which lasts until it leaves. Fails at once with TD_E_BUSY if no
 * place is free, and with TD_E_CANCELLED if the client goes meanwhile. */
bool td_waiting_line_enter(struct td_waiting_line *line, const struct td_request *request,
                           struct td_error *err);
void td_waiting_line_leave(struct td_waiting_line *line, const struct td_request *request);

#endif
