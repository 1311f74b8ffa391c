/* The listening port, on libmicrohttpd with a thread a connection. For one thread. */
#ifndef TD_SERVER_DAEMON_H
#define TD_SERVER_DAEMON_H

#include "server/http/config.h"
#include "worker/monitor/exposition.h"

struct td_daemon;

/* The arguments must outlive it. Its threads inherit the caller's blocked signals. */
struct td_daemon *td_daemon_start(const struct td_http_config *config,
                                  struct td_server_context *context, struct td_error *err);

unsigned td_daemon_port(const struct td_daemon *daemon);

/* Cuts off the clients that are too slow. Call it several times a second. */
void td_daemon_tick(struct td_daemon *daemon);

/* Safe on any thread. */
void td_daemon_expose(struct td_daemon *daemon, struct td_exposition *page);

/* Takes no more connections, and ends the requests that only wait. The others go on. */
void td_daemon_drain(struct td_daemon *daemon);
unsigned td_daemon_in_flight(const struct td_daemon *daemon);

/* Closes all connections, and waits for the handlers that still run. */
void td_daemon_stop(struct td_daemon *daemon);

#endif
