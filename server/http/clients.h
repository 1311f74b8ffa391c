/* The open connections, each with a deadline. The library's own timeout ends only a silent client,
 * not one that sends a byte now and then. Safe on any thread. */
#ifndef TD_SERVER_CLIENTS_H
#define TD_SERVER_CLIENTS_H

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define TD_NO_DEADLINE INT64_MAX

struct td_http_client {
    int socket;
    char address[INET6_ADDRSTRLEN];
    bool is_surplus;               /* it came when the limit was reached */
    atomic_int_least64_t deadline; /* monotonic */
    struct td_exchange *exchange;  /* the one in hand, or NULL */
};

struct td_clients;

struct td_clients *td_clients_new(unsigned limit);
void td_clients_free(struct td_clients *clients);

/* The socket must stay open until the client is removed, which frees it. */
struct td_http_client *td_clients_add(struct td_clients *clients, int socket, int64_t deadline);
void td_clients_remove(struct td_clients *clients, struct td_http_client *client);

unsigned td_clients_count(struct td_clients *clients);

/* Shuts down the sockets of those past their deadline, and says how many they were. */
unsigned td_clients_cut_late(struct td_clients *clients);

bool td_http_client_has_gone(const struct td_http_client *client);

/* Discards what it still sends, until it stops or is cut. Closing a socket with unread bytes resets
 * the connection, and a client that is still sending would never read its answer. */
void td_http_client_linger(const struct td_http_client *client);

#endif
