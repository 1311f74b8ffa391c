/* Takes one channel's events from the outbox and sends them, at least once each, on a thread and a
 * database connection of its own. It outlasts any outage. */
#ifndef TD_NOTIFY_RELAY_H
#define TD_NOTIFY_RELAY_H

#include "server/http/context.h"
#include "store/notifications.h"
#include "transport/webhook.h"

struct td_relay;

/* To the webhook or, if that is NULL, to Kafka. Both arguments must outlast the relay. */
struct td_relay *td_relay_start(const struct td_server_context *context,
                                const struct td_webhook *webhook);

/* Gives up the attempt in hand, which another server then repeats. False if its thread has not
 * ended within a few seconds. */
bool td_relay_retire(struct td_relay *relay);

/* The same with no limit to the wait, and frees it. */
void td_relay_stop(struct td_relay *relay);

struct td_relay_figures {
    const char *channel;
    uint64_t delivered, failed; /* this relay's attempts */
    bool knows_outbox;          /* false while the database does not answer */
    struct td_outbox outbox;    /* of all servers */
};

/* Safe on any thread, and does not block. */
struct td_relay_figures td_relay_figures(struct td_relay *relay);

#endif
