#include "transport/kafka/consumer.h"

#include "transport/kafka/cursor.h"
#include "transport/kafka/offsets.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    IDLE_TICKS_PER_CHECK = 50,
};

struct td_consumer {
    struct td_client client; /* first, so that a callback's opaque pointer is the consumer too */
    rd_kafka_queue_t *uploads;
    atomic_bool reassigned; /* since `offsets` were loaded */

    /* Keeps taking and revoking apart. An upload that was counted to the wrong assignment would
     * let a commit pass one that nobody has loaded. */
    pthread_mutex_t taking;
    atomic_bool revoking; /* asks the taking thread to leave the mutex alone */
    atomic_uint assignment;

    pthread_mutex_t owning;
    td_offsets *owned; /* NULL between assignments */

    /* The taking thread's own. */
    struct td_cursor *idle;       /* never reads, since fetching delays a client's other requests */
    td_offsets *offsets;          /* past what was handed out */
    struct td_consumed unchecked; /* taken from the queue, but not yet handed out */
    unsigned idle_ticks;
};

void td_consumed_clear(struct td_consumed *upload)
{
    g_clear_pointer(&upload->record, rd_kafka_message_destroy);
    g_clear_pointer(&upload->position, rd_kafka_topic_partition_list_destroy);
}

static void set_owned(struct td_consumer *consumer, const td_offsets *partitions)
{
    pthread_mutex_lock(&consumer->owning);
    g_clear_pointer(&consumer->owned, rd_kafka_topic_partition_list_destroy);
    if (partitions)
        consumer->owned = rd_kafka_topic_partition_list_copy(partitions);
    pthread_mutex_unlock(&consumer->owning);
}

bool td_consumer_may_own(struct td_consumer *consumer, int32_t partition)
{
    const char *topic = consumer->client.topic_names[TD_TOPIC_UPLOADS];
    pthread_mutex_lock(&consumer->owning);
    bool may_own =
        !consumer->owned || rd_kafka_topic_partition_list_find(consumer->owned, topic, partition);
    pthread_mutex_unlock(&consumer->owning);
    return may_own;
}

static void revoke_all(struct td_consumer *consumer)
{
    consumer->revoking = true;
    pthread_mutex_lock(&consumer->taking);
    consumer->assignment++;
    rd_kafka_assign(consumer->client.handle, NULL); /* which also voids the uploads in the queue */
    pthread_mutex_unlock(&consumer->taking);
    consumer->revoking = false;
    set_owned(consumer, NULL);
}

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t event,
                         rd_kafka_topic_partition_list_t *partitions, void *opaque)
{
    struct td_consumer *consumer = opaque;
    if (event != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        revoke_all(consumer);
        return;
    }

    consumer->reassigned = true; /* before an upload can arrive, and again once it can be seen */
    g_autoptr(GString) numbers = g_string_new(NULL);
    for (int i = 0; i < partitions->cnt; i++) {
        const rd_kafka_topic_partition_t *assigned = &partitions->elems[i];
        /* Before the assignment starts fetching, so that no upload reaches the polling thread. */
        rd_kafka_queue_t *fetched =
            rd_kafka_queue_get_partition(handle, assigned->topic, assigned->partition);
        rd_kafka_queue_forward(fetched, consumer->uploads);
        rd_kafka_queue_destroy(fetched);
        g_string_append_printf(numbers, " %d", assigned->partition);
    }
    rd_kafka_assign(handle, partitions);
    consumer->reassigned = true;
    set_owned(consumer, partitions);
    td_log(&consumer->client.config->log, TD_LOG_INFO, "assigned %d partitions:%s", partitions->cnt,
           numbers->str);
}

static void on_commit(G_GNUC_UNUSED rd_kafka_t *handle, rd_kafka_resp_err_t code,
                      rd_kafka_topic_partition_list_t *offsets, void *opaque)
{
    const struct td_consumer *consumer = opaque;
    for (int i = 0; offsets && i < offsets->cnt; i++) {
        const rd_kafka_topic_partition_t *next = &offsets->elems[i];
        rd_kafka_resp_err_t failure = code ? code : next->err;
        if (failure && failure != RD_KAFKA_RESP_ERR__NO_OFFSET)
            td_log(&consumer->client.config->log, TD_LOG_WARNING,
                   "the offset of %s/%d/%" PRId64 " was not committed, so it may come again: %s",
                   next->topic, next->partition, next->offset - 1, rd_kafka_err2str(failure));
    }
}

static void set_callbacks(rd_kafka_conf_t *conf)
{
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    rd_kafka_conf_set_offset_commit_cb(conf, on_commit);
}

static const struct td_kafka_role role = {
    .type = RD_KAFKA_CONSUMER,
    .joins_group = true,
    .defaults =
        (const char *const[]){
            "session.timeout.ms=10000", /* how long a killed worker keeps its partitions */
            "heartbeat.interval.ms=1000",
            "fetch.wait.max.ms=100",
            "fetch.error.backoff.ms=100",
            "queued.max.messages.kbytes=32768",
            NULL,
        },
    .required =
        (const char *const[]){
            "enable.auto.commit=false",
            "enable.auto.offset.store=false",
            "enable.partition.eof=false",
            "auto.offset.reset=earliest",
            /* Eager: the cooperative protocol loses assignments before librdkafka 2.10. */
            "partition.assignment.strategy=range,roundrobin",
            NULL,
        },
    .set_callbacks = set_callbacks,
};

struct td_consumer *td_consumer_open(const struct td_kafka_config *config, struct td_error *err)
{
    struct td_consumer *consumer = g_new0(struct td_consumer, 1);
    pthread_mutex_init(&consumer->taking, NULL);
    pthread_mutex_init(&consumer->owning, NULL);
    if (!td_client_open(&consumer->client, config, &role, err) ||
        !(consumer->idle = td_cursor_open(config, TD_TOPIC_UPLOADS, err))) {
        td_consumer_close(consumer);
        return NULL;
    }
    rd_kafka_poll_set_consumer(consumer->client.handle);
    consumer->uploads = rd_kafka_queue_new(consumer->client.handle);
    return consumer;
}

void td_consumer_leave(struct td_consumer *consumer)
{
    if (!consumer)
        return;
    td_consumed_clear(&consumer->unchecked);
    g_clear_pointer(&consumer->offsets, rd_kafka_topic_partition_list_destroy);
    if (consumer->uploads) {
        rd_kafka_consumer_close(consumer->client.handle);
        rd_kafka_queue_destroy(consumer->uploads);
    }
}

void td_consumer_close(struct td_consumer *consumer)
{
    if (!consumer)
        return;
    set_owned(consumer, NULL);
    td_cursor_close(consumer->idle);
    td_client_close(&consumer->client);
    g_free(consumer);
}

bool td_consumer_join(struct td_consumer *consumer, struct td_error *err)
{
    struct td_client *client = &consumer->client;
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, client->topic_names[TD_TOPIC_UPLOADS],
                                      RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(client->handle, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    return !code || td_client_fail(client, code, "subscribe to", TD_TOPIC_UPLOADS, err);
}

int64_t td_consumer_session_ms(const struct td_consumer *consumer)
{
    char text[32] = "";
    size_t size = sizeof text - 1;
    rd_kafka_conf_get(rd_kafka_conf(consumer->client.handle), "session.timeout.ms", text, &size);
    return g_ascii_strtoll(text, NULL, 10);
}

/* librdkafka recovers from these by itself. */
static void log_and_free(const struct td_consumer *consumer, rd_kafka_message_t *failure)
{
    td_log(&consumer->client.config->log, TD_LOG_WARNING, "kafka: %s",
           rd_kafka_message_errstr(failure));
    rd_kafka_message_destroy(failure);
}

bool td_consumer_poll(struct td_consumer *consumer, struct td_error *err)
{
    rd_kafka_message_t *failure = rd_kafka_consumer_poll(consumer->client.handle, TD_KAFKA_TICK_MS);
    if (failure) {
        g_assert(failure->err); /* an upload here would be lost */
        log_and_free(consumer, failure);
    }
    return td_client_usable(&consumer->client, err) || err->code == TD_E_CANCELLED;
}

static struct td_consumed take(struct td_consumer *consumer)
{
    struct td_consumed upload = {0};
    if (consumer->revoking) {
        g_usleep(G_TIME_SPAN_MILLISECOND);
        return upload;
    }
    pthread_mutex_lock(&consumer->taking);
    upload.assignment = consumer->assignment;
    upload.record = rd_kafka_consume_queue(consumer->uploads, TD_KAFKA_TICK_MS);
    pthread_mutex_unlock(&consumer->taking);
    if (upload.record && upload.record->err)
        log_and_free(consumer, g_steal_pointer(&upload.record));
    return upload;
}

bool td_consumer_has_revoked(const struct td_consumer *consumer, const struct td_consumed *upload)
{
    return upload->assignment != consumer->assignment;
}

/* Other workers may have moved them while the partitions were not ours. */
static bool refresh_offsets(struct td_consumer *consumer, struct td_error *err)
{
    if (atomic_exchange(&consumer->reassigned, false))
        g_clear_pointer(&consumer->offsets, rd_kafka_topic_partition_list_destroy);
    if (!consumer->offsets)
        consumer->offsets = td_offsets_load(&consumer->client, err);
    return consumer->offsets;
}

static bool seek(struct td_consumer *consumer, const rd_kafka_topic_partition_t *place,
                 struct td_error *err)
{
    struct td_client *client = &consumer->client;
    rd_kafka_resp_err_t code =
        rd_kafka_seek(td_client_topic(client, TD_TOPIC_UPLOADS), place->partition, place->offset,
                      client->config->timeout_ms);
    return !code || td_client_fail(client, code, "seek in", TD_TOPIC_UPLOADS, err);
}

static bool skip_repeats(struct td_consumer *consumer, struct td_error *err)
{
    if (!consumer->unchecked.record)
        return true;
    g_autoptr(td_offsets) recent = td_offsets_skip_repeats(
        consumer->offsets, td_cursor_client(consumer->idle), consumer->unchecked.record, err);
    if (!recent || !recent->cnt)
        return recent;
    if (!seek(consumer, recent->elems, err))
        return false;
    td_log(
        &consumer->client.config->log, TD_LOG_WARNING,
        "partition %d went back to uploads that were taken long ago; going on at offset %" PRId64,
        recent->elems->partition, recent->elems->offset);
    td_consumed_clear(&consumer->unchecked);
    return true;
}

static bool rewind_to(struct td_consumer *consumer, const rd_kafka_topic_partition_t *unread,
                      struct td_error *err)
{
    if (!seek(consumer, unread, err))
        return false;
    td_log(&consumer->client.config->log, TD_LOG_WARNING,
           "partition %d has unread uploads from offset %" PRId64
           ", as after recreating the topic; going back there",
           unread->partition, unread->offset);
    rd_kafka_topic_partition_list_del(consumer->offsets, unread->topic, unread->partition);
    td_consumed_clear(&consumer->unchecked); /* it will come again */
    return true;
}

/* For the partition of the upload in hand, or without one for all. */
static bool check_position(struct td_consumer *consumer, struct td_error *err)
{
    if (!refresh_offsets(consumer, err) || !skip_repeats(consumer, err))
        return false;
    g_autoptr(td_offsets) unread = td_offsets_find_unread(
        consumer->offsets, td_cursor_client(consumer->idle), consumer->unchecked.record, err);
    bool ok = unread;
    for (int i = 0; ok && i < unread->cnt; i++)
        ok = rewind_to(consumer, &unread->elems[i], err);
    return ok;
}

bool td_consumer_next(struct td_consumer *consumer, struct td_consumed *upload,
                      struct td_error *err)
{
    *upload = (struct td_consumed){0};
    struct td_consumed *next = &consumer->unchecked;
    if (td_consumer_has_revoked(consumer, next))
        td_consumed_clear(next);
    if (!next->record)
        *next = take(consumer);
    /* A new topic that is exactly as long as the old one delivers nothing, so idleness is checked
     * too. */
    if (!next->record && ++consumer->idle_ticks % IDLE_TICKS_PER_CHECK != 0)
        return true;
    if (!check_position(consumer, err))
        return !next->record;

    if (next->record)
        next->position = td_offsets_advance(consumer->offsets, next->record);
    *upload = *next;
    *next = (struct td_consumed){0};
    return true;
}

void td_consumer_commit(struct td_consumer *consumer, const struct td_consumed *upload)
{
    /* Brokers do not check who owns a partition, and a late commit would rewind its new owner. */
    if (!td_consumer_has_revoked(consumer, upload))
        rd_kafka_commit(consumer->client.handle, upload->position, true);
}
