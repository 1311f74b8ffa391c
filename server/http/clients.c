#include "server/http/clients.h"

#include <glib.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

enum {
    LINGER_SILENCE_MS = 2000,
};

struct td_clients {
    pthread_mutex_t mutex;
    GPtrArray *all;
    unsigned limit, admitted;
};

struct td_clients *td_clients_new(unsigned limit)
{
    struct td_clients *clients = g_new(struct td_clients, 1);
    *clients = (struct td_clients){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                   .all = g_ptr_array_new_with_free_func(g_free),
                                   .limit = limit};
    return clients;
}

void td_clients_free(struct td_clients *clients)
{
    g_ptr_array_unref(clients->all);
    g_free(clients);
}

struct td_http_client *td_clients_add(struct td_clients *clients, int socket, int64_t deadline)
{
    struct td_http_client *client = g_new(struct td_http_client, 1);
    *client = (struct td_http_client){.socket = socket, .address = "-", .deadline = deadline};
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    if (getpeername(socket, (struct sockaddr *)&peer, &size) == 0)
        getnameinfo((struct sockaddr *)&peer, size, client->address, sizeof client->address, NULL,
                    0, NI_NUMERICHOST);

    pthread_mutex_lock(&clients->mutex);
    client->is_surplus = clients->admitted >= clients->limit;
    clients->admitted += !client->is_surplus;
    g_ptr_array_add(clients->all, client);
    pthread_mutex_unlock(&clients->mutex);
    return client;
}

void td_clients_remove(struct td_clients *clients, struct td_http_client *client)
{
    pthread_mutex_lock(&clients->mutex);
    clients->admitted -= !client->is_surplus;
    g_ptr_array_remove_fast(clients->all, client);
    pthread_mutex_unlock(&clients->mutex);
}

unsigned td_clients_count(struct td_clients *clients)
{
    pthread_mutex_lock(&clients->mutex);
    unsigned count = clients->admitted;
    pthread_mutex_unlock(&clients->mutex);
    return count;
}

unsigned td_clients_cut_late(struct td_clients *clients)
{
    unsigned count = 0;
    int64_t now = g_get_monotonic_time();
    pthread_mutex_lock(&clients->mutex);
    for (guint i = 0; i < clients->all->len; i++) {
        struct td_http_client *client = clients->all->pdata[i];
        if (client->deadline > now)
            continue;
        client->deadline = TD_NO_DEADLINE;
        shutdown(client->socket, SHUT_RDWR);
        count++;
    }
    pthread_mutex_unlock(&clients->mutex);
    return count;
}

bool td_http_client_has_gone(const struct td_http_client *client)
{
    return poll(&(struct pollfd){.fd = client->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

void td_http_client_linger(const struct td_http_client *client)
{
    char discarded[1 << 16];
    struct pollfd readable = {.fd = client->socket, .events = POLLIN};
    while (poll(&readable, 1, LINGER_SILENCE_MS) > 0 && !(readable.revents & POLLHUP) &&
           read(client->socket, discarded, sizeof discarded) > 0)
        continue;
}
