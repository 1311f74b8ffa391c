/* A thread that probes one service again and again, and logs when it goes and comes back. */
#ifndef TD_MONITOR_WATCHER_H
#define TD_MONITOR_WATCHER_H

#include "base/error.h"
#include "base/log.h"

#include <pthread.h>
#include <stdatomic.h>

struct td_watcher {
    const char *service;                                /* its name, for the log */
    bool (*probe)(void *context, struct td_error *err); /* it also records what it finds */
    bool (*may_warn)(void *context);                    /* NULL for always */
    void *context;
    const struct td_logger *log;
    const atomic_bool *stopping;

    bool is_running;
    pthread_t thread;
};

/* The watcher must not move afterwards. */
bool td_watcher_start(struct td_watcher *watcher, struct td_error *err);

/* Once `stopping` is set. It does nothing to a watcher that never started. */
void td_watcher_join(struct td_watcher *watcher);

#endif
