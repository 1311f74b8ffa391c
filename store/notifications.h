/* The outbox of notifications. One thread at a time per connection; any number of servers may
 * relay one channel. */
#ifndef TD_STORE_NOTIFICATIONS_H
#define TD_STORE_NOTIFICATIONS_H

#include "base/json.h"
#include "store/rows.h"

/* The types of events. */
#define TD_VERDICT_FAILED "tracedock.verdict.failed"
#define TD_CHANGE_POINT_DETECTED "tracedock.change_point.detected"

/* Call it in the transaction that stores what the event tells of. */
bool td_queue_notification(PGconn *db, const char *type, const char *project, const char *build,
                           const cJSON *data, struct td_error *err);

/* A channel is "kafka" or "webhook". Its first opening ever decides which events are too old. */
bool td_open_channel(PGconn *db, const char *channel, struct td_error *err);

struct td_notification {
    const char *event_id, *type, *project, *build;
    const char *time;      /* RFC 3339 */
    const char *data_json; /* an object */
    int64_t attempts;      /* with this one */
};

/* Takes an event that is due, which no other server then takes for `lease_s`. The result is an
 * array of one struct td_notification or none, which the caller unrefs, with its text in `texts`.
 */
GArray *td_claim_notification(PGconn *db, const char *channel, int lease_s, GStringChunk *texts,
                              struct td_error *err);

bool td_note_delivered(PGconn *db, const char *channel, const char *event_id, struct td_error *err);
bool td_note_undelivered(PGconn *db, const char *channel, const char *event_id, const char *reason,
                         double retry_in_s, struct td_error *err);

struct td_outbox {
    int64_t pending, expired;
    int64_t oldest_pending_s; /* 0 if there is none */
};

bool td_measure_outbox(PGconn *db, const char *channel, struct td_outbox *outbox,
                       struct td_error *err);

#endif
