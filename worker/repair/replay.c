#include "worker/repair/replay.h"

struct new_message {
    struct td_upload_id id;
    GBytes *value;
    rd_kafka_headers_t *headers;
};

void td_replayer_close(struct td_replayer *replayer)
{
    td_origin_reader_close(&replayer->origins);
    td_producer_close(replayer->producer);
}

/* Needs no message, since chunks and objects outlast theirs. Checking the chunks spares a replay
 * that is sure to be rejected. */
static bool copy_manifest(struct new_message *message, struct td_origin_reader *origins,
                          const struct td_dead_letter *letter, const char *submission,
                          struct td_error *err)
{
    const char *text = letter->origin.manifest;
    struct td_manifest manifest;
    struct td_labels labels = {0};
    bool ok = td_manifest_parse(td_str(text), &manifest, err) &&
              (letter->file_is_loaded || manifest.in_s3 ||
               td_origin_check_chunks(origins, &manifest, err)) &&
              td_labels_from_json(&labels, letter->labels, err);
    if (ok) {
        message->value = g_bytes_new(text, strlen(text));
        message->headers = td_message_headers(submission, &manifest.sha256, &labels, true);
    }
    td_labels_clear(&labels);
    return ok;
}

/* With the headers as they were sent: the letter lacks those that could not be read, and holds
 * the measured digest, which would let a damaged file in. */
static bool copy_record(struct new_message *message, struct td_origin_reader *origins,
                        const struct td_dead_letter *letter, const char *submission,
                        struct td_error *err)
{
    g_autoptr(rd_kafka_message_t) record = td_origin_message(origins, &letter->origin, err);
    if (!record)
        return false;
    message->value = g_bytes_new(record->payload, record->len);
    message->headers = td_message_headers_again(record, submission);
    return message->headers || td_fail(err, TD_E_BAD_MESSAGE, "its headers cannot be read");
}

static struct td_bytes value_of(const struct new_message *message)
{
    return td_bytes(g_bytes_get_data(message->value, NULL), g_bytes_get_size(message->value));
}

static bool prepare(struct new_message *message, struct td_origin_reader *origins,
                    const struct td_dead_letter *letter, struct td_error *err)
{
    g_autofree char *submission = td_submission_after(letter->origin.upload_id);
    bool ok = letter->origin.manifest ? copy_manifest(message, origins, letter, submission, err)
                                      : copy_record(message, origins, letter, submission, err);
    if (ok)
        message->id = td_upload_id_of(td_str(submission), value_of(message));
    return ok;
}

static bool send_message(struct td_replayer *replayer, const struct td_dead_letter *letter,
                         const struct new_message *message, struct td_error *err)
{
    /* The note comes first, so that the worker finds it however quick it is. */
    if (!td_store_note_replay(replayer->store, letter->origin.upload_id, message->id.text, err))
        return false;
    if (!replayer->producer)
        replayer->producer = td_producer_open(replayer->origins.kafka, err);
    struct td_outgoing record = {TD_TOPIC_UPLOADS, RD_KAFKA_PARTITION_UA, message->id.text,
                                 value_of(message), message->headers};
    return replayer->producer && td_producer_send(replayer->producer, &record, err) &&
           td_producer_flush(replayer->producer, NULL, err);
}

bool td_replay_letter(struct td_replayer *replayer, const struct td_dead_letter *letter,
                      struct td_replay *replay, struct td_error *err)
{
    if (letter->state == TD_LETTER_REPLAYED) {
        *replay = (struct td_replay){.status = TD_REPLAY_ALREADY_DONE};
        return true;
    }
    if (letter->state == TD_LETTER_RESENT) {
        *replay = (struct td_replay){.status = TD_REPLAY_ALREADY_LOADED};
        return true;
    }
    struct new_message message = {0};
    bool ok = prepare(&message, &replayer->origins, letter, err);
    if (ok && !replayer->dry_run)
        ok = send_message(replayer, letter, &message, err);
    *replay =
        (struct td_replay){replayer->dry_run ? TD_REPLAY_POSSIBLE : TD_REPLAY_QUEUED, message.id};
    g_clear_pointer(&message.value, g_bytes_unref);
    g_clear_pointer(&message.headers, rd_kafka_headers_destroy);
    return ok;
}
