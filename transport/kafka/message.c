#include "transport/kafka/message.h"

#include "codec/formats/results/values.h"

#include <inttypes.h>

/* Our headers, besides the labels. */
enum field {
    CONTENT_TYPE,
    ID_FROM,
    SHA256,
    SUBMISSION,
    FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {
    [CONTENT_TYPE] = "content-type",
    [ID_FROM] = "id-from",
    [SHA256] = "sha256",
    [SUBMISSION] = "submission",
};

static const char free_label_header[] = "label"; /* NAME=VALUE, as in the flag; may be repeated */
static const char metric_header[] = "metric";    /* likewise */

struct td_upload_id td_upload_id_by_digest(struct td_bytes submission,
                                           const struct td_sha256 *sha256)
{
    g_autofree char *both = g_strconcat(td_sha256_of(submission).hex, sha256->hex, NULL);
    struct td_sha256 digest = td_sha256_of(td_str(both));

    /* Version 8 and variant 10: RFC 9562's layout for a UUID of one's own making. */
    const char *hex = digest.hex;
    struct td_upload_id id;
    g_snprintf(id.text, sizeof id.text, "%.8s-%.4s-8%.3s-8%.3s-%.12s", hex, hex + 8, hex + 13,
               hex + 17, hex + 20);
    return id;
}

struct td_upload_id td_upload_id_of(struct td_bytes submission, struct td_bytes value)
{
    struct td_sha256 sha256 = td_sha256_of(value);
    return td_upload_id_by_digest(submission, &sha256);
}

void td_message_identify_by_file(rd_kafka_headers_t *headers)
{
    rd_kafka_header_add(headers, field_names[ID_FROM], -1, field_names[SHA256], -1);
}

char *td_submission_after(const char *upload_id)
{
    return g_strconcat("replay of ", upload_id, NULL);
}

rd_kafka_headers_t *td_message_headers(const char *submission, const struct td_sha256 *sha256,
                                       const struct td_labels *labels, bool is_manifest)
{
    rd_kafka_headers_t *headers = rd_kafka_headers_new(FIELD_COUNT + labels->count);
    rd_kafka_header_add(headers, field_names[SUBMISSION], -1, submission, -1);
    if (is_manifest)
        rd_kafka_header_add(headers, field_names[CONTENT_TYPE], -1, TD_MANIFEST_CONTENT_TYPE, -1);
    else
        rd_kafka_header_add(headers, field_names[SHA256], -1, sha256->hex, -1);

    for (size_t i = 0; i < labels->count; i++) {
        const struct td_label *label = &labels->items[i];
        g_autofree char *pair = g_strconcat(label->name, "=", label->value, NULL);
        if (td_label_is_standard(label->name))
            rd_kafka_header_add(headers, label->name, -1, label->value, -1);
        else
            rd_kafka_header_add(headers, free_label_header, -1, pair, -1);
    }
    return headers;
}

void td_message_add_values(rd_kafka_headers_t *headers, const struct td_results *values)
{
    g_auto(GStrv) pairs = td_values_pairs(values);
    for (char **pair = pairs; *pair; pair++)
        rd_kafka_header_add(headers, metric_header, -1, *pair, -1);
}

rd_kafka_headers_t *td_message_headers_again(const rd_kafka_message_t *record,
                                             const char *submission)
{
    rd_kafka_headers_t *sent;
    rd_kafka_resp_err_t code = rd_kafka_message_headers(record, &sent);
    if (code && code != RD_KAFKA_RESP_ERR__NOENT)
        return NULL;

    rd_kafka_headers_t *headers = rd_kafka_headers_new(FIELD_COUNT);
    rd_kafka_header_add(headers, field_names[SUBMISSION], -1, submission, -1);
    const char *name;
    const void *value;
    size_t size;
    for (size_t i = 0; !code && !rd_kafka_header_get_all(sent, i, &name, &value, &size); i++)
        if (g_ascii_strcasecmp(name, field_names[SUBMISSION]) != 0 &&
            g_ascii_strcasecmp(name, field_names[ID_FROM]) != 0)
            rd_kafka_header_add(headers, name, -1, value, (ssize_t)size);
    return headers;
}

static bool add_free_label(struct td_labels *labels, struct td_bytes pair, struct td_error *err)
{
    struct td_bytes name, value;
    if (!td_bytes_split(pair, "=", &name, &value) || td_bytes_until_nul(name).size != name.size)
        return td_fail(err, TD_E_BAD_MESSAGE, "header \"label\" must be NAME=VALUE");
    g_autofree char *terminated = g_strndup((const char *)name.data, name.size);
    return td_labels_add(labels, terminated, value, err);
}

static bool read_header(struct td_message *message, struct td_bytes fields[FIELD_COUNT],
                        const char *name_as_sent, struct td_bytes value, struct td_error *err)
{
    g_autofree char *name = g_ascii_strdown(name_as_sent, -1);
    if (g_str_equal(name, metric_header))
        return td_values_add(message->values, value, err);
    enum field field = 0;
    while (field < FIELD_COUNT && !g_str_equal(name, field_names[field]))
        field++;
    bool is_free_label = g_str_equal(name, free_label_header);
    if (field == FIELD_COUNT && !is_free_label && !td_label_is_standard(name))
        return true; /* tracing systems and proxies add their own */

    if (!value.data)
        return td_fail(err, TD_E_BAD_MESSAGE, "header \"%s\" has no value", name);
    if (is_free_label)
        return add_free_label(&message->labels, value, err);
    if (field == FIELD_COUNT)
        return td_labels_add(&message->labels, name, value, err);
    if (fields[field].data)
        return td_fail(err, TD_E_BAD_MESSAGE, "header \"%s\" is given twice", name);
    fields[field] = td_bytes_trim(value);
    return true;
}

/* Goes on after a bad header, so that the rejection can say whose upload it was. */
static bool read_headers(struct td_message *message, struct td_bytes fields[FIELD_COUNT],
                         struct td_error *err)
{
    rd_kafka_headers_t *headers;
    rd_kafka_resp_err_t code = rd_kafka_message_headers(message->record, &headers);
    if (code)
        return code == RD_KAFKA_RESP_ERR__NOENT ||
               td_fail(err, TD_E_BAD_MESSAGE, "unreadable headers: %s", rd_kafka_err2str(code));

    bool ok = true;
    struct td_error later;
    const char *name;
    const void *value;
    size_t size;
    for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++)
        ok &= read_header(message, fields, name, td_bytes(value, size), ok ? err : &later);
    return ok;
}

/* The time tells a recreated topic's offsets from the old one's. */
static struct td_upload_id id_from_coordinates(const struct td_message *message)
{
    const rd_kafka_message_t *record = message->record;
    g_autofree char *coordinates = g_strdup_printf(
        "%s/%d/%" PRId64 "@%" PRId64, rd_kafka_topic_name(record->rkt), record->partition,
        record->offset, rd_kafka_message_timestamp(record, NULL));
    return td_upload_id_of(td_str(coordinates), message->value);
}

static bool read_manifest(struct td_message *message, struct td_error *err)
{
    if (!td_manifest_parse(message->value, &message->manifest, err))
        return false;
    const struct td_sha256 *stated = &message->manifest.sha256;
    if (*message->sha256.hex && !g_str_equal(message->sha256.hex, stated->hex))
        return td_fail(err, TD_E_SHA256_MISMATCH, "the header's SHA-256 is %s, the manifest's %s",
                       message->sha256.hex, stated->hex);
    message->sha256 = *stated;
    return true;
}

static bool read_record(struct td_message *message, const rd_kafka_message_t *record,
                        struct td_bytes fields[FIELD_COUNT], struct td_error *err)
{
    *message = (struct td_message){.record = record,
                                   .values = td_results_new(),
                                   .value = td_bytes(record->payload, record->len)};
    bool ok = read_headers(message, fields, err);
    message->is_manifest = td_bytes_starts(fields[CONTENT_TYPE], TD_MANIFEST_CONTENT_TYPE);
    if (!ok)
        return false;

    if (fields[SHA256].data && !td_parse_sha256(fields[SHA256], &message->sha256))
        return td_fail(err, TD_E_BAD_MESSAGE, "header \"sha256\" must be 64 hexadecimal digits");
    return !message->is_manifest || read_manifest(message, err);
}

bool td_message_read(struct td_message *message, const rd_kafka_message_t *record,
                     struct td_error *err)
{
    struct td_bytes fields[FIELD_COUNT] = {0};
    bool ok = read_record(message, record, fields, err);
    if (!fields[SUBMISSION].size)
        message->id = id_from_coordinates(message);
    else if (ok && message->is_manifest && td_bytes_is(fields[ID_FROM], field_names[SHA256]))
        message->id = td_upload_id_by_digest(fields[SUBMISSION], &message->sha256);
    else
        message->id = td_upload_id_of(fields[SUBMISSION], message->value);
    return ok;
}

bool td_message_peek(struct td_message *message, const rd_kafka_message_t *record,
                     struct td_error *err)
{
    return read_record(message, record, (struct td_bytes[FIELD_COUNT]){0}, err);
}

void td_message_clear(struct td_message *message)
{
    td_labels_clear(&message->labels);
    g_clear_pointer(&message->values, td_results_free);
}

int64_t td_upload_time_us(const rd_kafka_message_t *record)
{
    int64_t ms = rd_kafka_message_timestamp(record, NULL);
    return ms > 0 && ms < g_get_real_time() / 1000 ? ms * 1000 : 0;
}
