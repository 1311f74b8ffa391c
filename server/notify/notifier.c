#include "server/notify/notifier.h"

#include "server/notify/relay.h"

enum {
    MOST_CHANNELS = 2,
};

struct td_notifier {
    struct td_relay *relays[MOST_CHANNELS];
    int count;
};

struct td_notifier *td_notifier_start(const struct td_server_context *context,
                                      const struct td_webhook *webhook)
{
    struct td_notifier *notifier = g_new0(struct td_notifier, 1);
    if (td_kafka_names_brokers(context->kafka))
        notifier->relays[notifier->count++] = td_relay_start(context, NULL);
    if (webhook)
        notifier->relays[notifier->count++] = td_relay_start(context, webhook);
    return notifier;
}

bool td_notifier_retire(struct td_notifier *notifier)
{
    bool have_ended = true;
    for (int i = 0; i < notifier->count; i++)
        have_ended &= td_relay_retire(notifier->relays[i]);
    return have_ended;
}

void td_notifier_stop(struct td_notifier *notifier)
{
    if (!notifier)
        return;
    for (int i = 0; i < notifier->count; i++)
        td_relay_stop(notifier->relays[i]);
    g_free(notifier);
}

/* What is unknown gets no sample, since a 0 would say that nothing waits. */
static void expose_gauge(struct td_exposition *page, const struct td_relay_figures *figures,
                         int64_t value)
{
    if (figures->knows_outbox)
        td_expose_sample(page, (double)value, "{channel=\"%s\"}", figures->channel);
}

void td_notifier_expose(struct td_notifier *notifier, struct td_exposition *page)
{
    struct td_relay_figures all[MOST_CHANNELS];
    const struct td_relay_figures *end = all + notifier->count;
    for (int i = 0; i < notifier->count; i++)
        all[i] = td_relay_figures(notifier->relays[i]);

    td_expose_metric(page, "tracedock_notifications_pending", "gauge",
                     "Notifications that no server has delivered yet.");
    for (const struct td_relay_figures *each = all; each < end; each++)
        expose_gauge(page, each, each->outbox.pending);
    td_expose_metric(page, "tracedock_notifications_oldest_pending_seconds", "gauge",
                     "Age of the oldest of them; 0 if there is none.");
    for (const struct td_relay_figures *each = all; each < end; each++)
        expose_gauge(page, each, each->outbox.oldest_pending_s);
    td_expose_metric(page, "tracedock_notifications_expired", "gauge",
                     "Notifications that were given up, and that retention has not yet removed.");
    for (const struct td_relay_figures *each = all; each < end; each++)
        expose_gauge(page, each, each->outbox.expired);
    td_expose_metric(page, "tracedock_notification_attempts_total", "counter",
                     "This server's attempts to deliver a notification.");
    for (const struct td_relay_figures *each = all; each < end; each++) {
        td_expose_sample(page, (double)each->delivered, "{channel=\"%s\",result=\"delivered\"}",
                         each->channel);
        td_expose_sample(page, (double)each->failed, "{channel=\"%s\",result=\"failed\"}",
                         each->channel);
    }
}
