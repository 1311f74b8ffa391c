#include "server/jobs/waiting_line.h"

struct td_waiting_line td_waiting_line_make(const char *what, unsigned turns, unsigned places)
{
    return (struct td_waiting_line){what, turns, places, PTHREAD_MUTEX_INITIALIZER, G_QUEUE_INIT};
}

bool td_waiting_line_join(struct td_waiting_line *line, void *member, struct td_error *err)
{
    pthread_mutex_lock(&line->mutex);
    bool has_room = line->members.length < line->places;
    if (has_room)
        g_queue_push_tail(&line->members, member);
    pthread_mutex_unlock(&line->mutex);
    return has_room || td_fail(err, TD_E_BUSY, "this server has %u %s already; try again soon",
                               line->places, line->what);
}

bool td_waiting_line_is_turn_of(struct td_waiting_line *line, const void *member)
{
    pthread_mutex_lock(&line->mutex);
    unsigned ahead = (unsigned)g_queue_index(&line->members, member);
    pthread_mutex_unlock(&line->mutex);
    return ahead < line->turns;
}

void td_waiting_line_leave(struct td_waiting_line *line, const void *member)
{
    pthread_mutex_lock(&line->mutex);
    g_queue_remove(&line->members, member);
    pthread_mutex_unlock(&line->mutex);
}
