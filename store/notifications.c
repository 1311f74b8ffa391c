#include "store/notifications.h"

/* Those that have failed least go first, so that refused events hold up no new one. */
static const char claim_sql[] =
    "UPDATE store.notification"
    " SET attempts = attempts + 1, due_at = now() + $2 * interval '1 second'"
    " WHERE channel = $1 AND event_id = ("
    "  SELECT event_id FROM store.notification"
    "  WHERE channel = $1 AND delivered_at IS NULL AND due_at <= now() AND event_id IN ("
    "   SELECT event_id FROM tracedock.notification"
    "   WHERE channel = $1 AND delivered_at IS NULL AND state = 'pending')"
    "  ORDER BY attempts, created_at LIMIT 1 FOR UPDATE SKIP LOCKED)"
    " RETURNING event_id, type, project, build,"
    "  to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\"'), data, attempts";

static const char delivered_sql[] =
    "UPDATE store.notification SET delivered_at = now() WHERE channel = $1 AND event_id = $2";

static const char undelivered_sql[] =
    "UPDATE store.notification SET last_error = $3, due_at = now() + $4 * interval '1 second'"
    " WHERE channel = $1 AND event_id = $2";

static const char measure_sql[] =
    "SELECT count(*) FILTER (WHERE state = 'pending'), count(*) FILTER (WHERE state = 'expired'),"
    "  extract(epoch FROM now() - min(created_at) FILTER (WHERE state = 'pending'))::bigint"
    " FROM tracedock.notification WHERE channel = $1 AND delivered_at IS NULL";

bool td_queue_notification(PGconn *db, const char *type, const char *project, const char *build,
                           const cJSON *data, struct td_error *err)
{
    g_autofree char *text = cJSON_PrintUnformatted(data);
    return td_db_execute(db, "CALL store.queue_notification($1, $2, $3, $4)",
                         TD_PARAMS(type, project, build, text), err);
}

bool td_open_channel(PGconn *db, const char *channel, struct td_error *err)
{
    return td_db_execute(
        db, "INSERT INTO store.notification_channel VALUES ($1) ON CONFLICT DO NOTHING",
        TD_PARAMS(channel), err);
}

static void read_notification(const struct td_row *row, void *item)
{
    *(struct td_notification *)item = (struct td_notification){.event_id = td_row_text(row, 0),
                                                               .type = td_row_text(row, 1),
                                                               .project = td_row_text(row, 2),
                                                               .build = td_row_text(row, 3),
                                                               .time = td_row_text(row, 4),
                                                               .data_json = td_row_text(row, 5),
                                                               .attempts = td_row_int(row, 6)};
}

GArray *td_claim_notification(PGconn *db, const char *channel, int lease_s, GStringChunk *texts,
                              struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_notification), read_notification};
    return td_db_select(db, claim_sql, TD_PARAMS(channel, TD_INT_PARAM(lease_s)), &type, texts,
                        err);
}

bool td_note_delivered(PGconn *db, const char *channel, const char *event_id, struct td_error *err)
{
    return td_db_execute(db, delivered_sql, TD_PARAMS(channel, event_id), err);
}

bool td_note_undelivered(PGconn *db, const char *channel, const char *event_id, const char *reason,
                         double retry_in_s, struct td_error *err)
{
    g_autofree char *delay = g_strdup_printf("%.3f", retry_in_s);
    return td_db_execute(db, undelivered_sql, TD_PARAMS(channel, event_id, reason, delay), err);
}

bool td_measure_outbox(PGconn *db, const char *channel, struct td_outbox *outbox,
                       struct td_error *err)
{
    g_autoptr(PGresult) counts = td_db_query(db, measure_sql, TD_PARAMS(channel), err);
    if (counts)
        *outbox = (struct td_outbox){.pending = td_db_int(counts, 0, 0),
                                     .expired = td_db_int(counts, 0, 1),
                                     .oldest_pending_s = td_db_int(counts, 0, 2)};
    return counts != NULL;
}
