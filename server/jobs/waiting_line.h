/* Requests that take turns, in the order of their coming. Safe on any thread. */
#ifndef TD_SERVER_WAITING_LINE_H
#define TD_SERVER_WAITING_LINE_H

#include "base/error.h"

#include <glib.h>
#include <pthread.h>

struct td_waiting_line {
    const char *what; /* for messages */
    unsigned turns;   /* at a time */
    unsigned places;  /* in all, with those whose turn it is */
    pthread_mutex_t mutex;
    GQueue members;
};

struct td_waiting_line td_waiting_line_make(const char *what, unsigned turns, unsigned places);

/* Any address stands for a member. Fails at once if no place is free. */
bool td_waiting_line_join(struct td_waiting_line *line, void *member, struct td_error *err);
bool td_waiting_line_is_turn_of(struct td_waiting_line *line, const void *member);
void td_waiting_line_leave(struct td_waiting_line *line, const void *member);

#endif
