#include "server/api/senders.h"

#include "server/api/lanes.h"

#include <pthread.h>

enum {
    PAUSE_MS = 3000, /* after a failure, until the next may try; less than Retry-After */
};

struct td_senders {
    struct td_kafka_config kafka;
    struct td_lanes *lanes;
    struct td_uploader *uploaders[TD_LANE_COUNT]; /* each belongs to whoever is in its lane */

    pthread_mutex_t lock;
    struct td_error outage; /* TD_OK unless the last sending failed */
    int64_t refuse_until;   /* monotonic */
};

struct td_senders *td_senders_new(const struct td_kafka_config *kafka,
                                  const atomic_bool *kafka_is_away)
{
    struct td_senders *senders = g_new0(struct td_senders, 1);
    senders->kafka = *kafka;
    senders->kafka.cancel = NULL; /* with it, a producer waits a minute for a lost cluster */
    senders->kafka.seems_away = kafka_is_away;
    senders->lanes = td_lanes_new();
    pthread_mutex_init(&senders->lock, NULL);
    return senders;
}

void td_senders_free(struct td_senders *senders)
{
    if (!senders)
        return;
    for (int lane = 0; lane < TD_LANE_COUNT; lane++)
        td_uploader_close(senders->uploaders[lane]);
    td_lanes_free(senders->lanes);
    pthread_mutex_destroy(&senders->lock);
    g_free(senders);
}

static int64_t in_ms(int ms)
{
    return g_get_monotonic_time() + ms * G_TIME_SPAN_MILLISECOND;
}

/* During an outage, whoever is admitted keeps the others out for `exclusive_ms`. */
static bool admit(struct td_senders *senders, int exclusive_ms, struct td_error *err)
{
    pthread_mutex_lock(&senders->lock);
    bool is_down = senders->outage.code != TD_OK;
    bool is_refused = is_down && g_get_monotonic_time() < senders->refuse_until;
    if (is_refused)
        *err = senders->outage;
    else if (is_down)
        senders->refuse_until = in_ms(exclusive_ms);
    pthread_mutex_unlock(&senders->lock);
    return !is_refused;
}

bool td_senders_check(struct td_senders *senders, struct td_error *err)
{
    return admit(senders, 0, err);
}

/* `failure` is NULL after a success. */
static void note_result(struct td_senders *senders, const struct td_error *failure)
{
    pthread_mutex_lock(&senders->lock);
    senders->outage = failure ? *failure : (struct td_error){0};
    senders->refuse_until = in_ms(PAUSE_MS);
    pthread_mutex_unlock(&senders->lock);
}

static cJSON *send_in_lane(struct td_senders *senders, struct td_uploader **uploader,
                           const struct td_upload_request *upload, struct td_error *err)
{
    if (!*uploader)
        *uploader = td_uploader_new(&senders->kafka, false);
    struct td_receipt receipt;
    if (td_uploader_send(*uploader, upload, &receipt, err)) {
        note_result(senders, NULL);
        return td_receipt_json(&receipt);
    }
    if (err->code == TD_E_USAGE) /* the operator's properties, and not the client's request */
        err->code = TD_E_KAFKA_UNAVAILABLE;
    note_result(senders, err);
    /* A new one gets over a fatal error, and creates a topic that has gone. */
    g_clear_pointer(uploader, td_uploader_close);
    return NULL;
}

cJSON *td_senders_send(struct td_senders *senders, const struct td_request *request,
                       const struct td_upload_request *upload, struct td_error *err)
{
    int lane = td_lanes_enter(senders->lanes, request, upload->blob.size, err);
    if (lane < 0)
        return NULL;
    cJSON *receipt = admit(senders, senders->kafka.timeout_ms, err)
                         ? send_in_lane(senders, &senders->uploaders[lane], upload, err)
                         : NULL;
    td_lanes_leave(senders->lanes, lane);
    return receipt;
}
