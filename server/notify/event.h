/* A row of the outbox as the CloudEvent that docs/notifications.md describes. No state. */
#ifndef TD_NOTIFY_EVENT_H
#define TD_NOTIFY_EVENT_H

#include "store/notifications.h"

/* `public_url` may be NULL. The caller deletes the result. */
cJSON *td_notification_event(const struct td_notification *notification, const char *public_url);

#endif
