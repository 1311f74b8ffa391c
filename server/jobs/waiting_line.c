#include "server/jobs/waiting_line.h"

#include "base/timed_wait.h"

enum {
    TICK_US = 100 * 1000, /* between two looks at whether the client is still there */
};

struct td_waiting_line td_waiting_line_make(const char *what, unsigned turns, unsigned places)
{
    return (struct td_waiting_line){.what = what,
                                    .turns = turns,
                                    .places = places,
                                    .mutex = PTHREAD_MUTEX_INITIALIZER,
                                    .moved = PTHREAD_COND_INITIALIZER};
}

/* Called with the mutex, which it gives up meanwhile. */
static bool await_turn(struct td_waiting_line *line, const struct td_request *request)
{
    while ((unsigned)g_queue_index(&line->members, request) >= line->turns) {
        if (td_request_client_has_gone(request))
            return false;
        td_wait_until(&line->moved, &line->mutex, g_get_monotonic_time() + TICK_US);
    }
    return true;
}

bool td_waiting_line_enter(struct td_waiting_line *line, const struct td_request *request,
                           struct td_error *err)
{
    pthread_mutex_lock(&line->mutex);
    bool has_place = line->members.length < line->places;
    if (has_place)
        g_queue_push_tail(&line->members, (void *)request);
    bool has_turn = has_place && await_turn(line, request);
    pthread_mutex_unlock(&line->mutex);

    if (has_turn)
        return true;
    if (!has_place)
        return td_fail(err, TD_E_BUSY, "this server has %u %s already; try again soon",
                       line->places, line->what);
    td_waiting_line_leave(line, request);
    return td_fail(err, TD_E_CANCELLED, "the client has gone");
}

void td_waiting_line_leave(struct td_waiting_line *line, const struct td_request *request)
{
    pthread_mutex_lock(&line->mutex);
    g_queue_remove(&line->members, request);
    pthread_cond_broadcast(&line->moved);
    pthread_mutex_unlock(&line->mutex);
}
