/* A server's relays of notifications: one for each channel that it has. */
#ifndef TD_NOTIFY_NOTIFIER_H
#define TD_NOTIFY_NOTIFIER_H

#include "server/http/context.h"
#include "transport/webhook.h"
#include "worker/monitor/exposition.h"

struct td_notifier;

/* `webhook` may be NULL. Both arguments must outlast the notifier. */
struct td_notifier *td_notifier_start(const struct td_server_context *context,
                                      const struct td_webhook *webhook);

/* Ends the relaying. False if a frozen service holds a thread, for which td_notifier_stop would
 * wait for ever. */
bool td_notifier_retire(struct td_notifier *notifier);
void td_notifier_stop(struct td_notifier *notifier);

/* Safe on any thread, and does not block. */
void td_notifier_expose(struct td_notifier *notifier, struct td_exposition *page);

#endif
