/* A wait with a deadline, on POSIX's locks: ThreadSanitizer cannot see GLib's. */
#ifndef TD_TIMED_WAIT_H
#define TD_TIMED_WAIT_H

#include <glib.h>
#include <pthread.h>
#include <stdint.h>

/* `deadline` is a time of g_get_monotonic_time. It may wake earlier. */
static inline void td_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline)
{
    struct timespec time = {deadline / G_USEC_PER_SEC, deadline % G_USEC_PER_SEC * 1000};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &time);
}

#endif
