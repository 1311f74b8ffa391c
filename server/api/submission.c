#include "server/api/submission.h"

#include "base/texts.h"
#include "codec/formats/results/values.h"
#include "server/http/context.h"
#include "store/receipts.h"

enum {
    MAX_KEY_SIZE = 256,
    MAX_SPENT_IDS = 100,
};

static bool add_label(struct td_submitted *submitted, const struct td_request *request,
                      const char *name, const char *value, struct td_error *err)
{
    if (g_str_equal(name, "project"))
        return g_str_equal(value, request->project) ||
               td_fail(err, TD_E_BAD_LABEL, "an upload is in its token's project, %s",
                       request->project);
    return td_labels_add(&submitted->labels, name, td_str(value), err);
}

static bool read_parameter(struct td_submitted *submitted, const struct td_request *request,
                           const struct td_parameter *parameter, struct td_error *err)
{
    const char *name = parameter->name, *value = parameter->value;
    if (td_label_is_standard(name))
        return add_label(submitted, request, name, value, err);
    if (g_str_equal(name, "metric"))
        return td_values_add(submitted->values, td_str(value), err);
    if (g_str_equal(name, "label")) {
        g_auto(GStrv) pair = g_strsplit(value, "=", 2);
        return g_strv_length(pair) == 2
                   ? add_label(submitted, request, g_strstrip(pair[0]), pair[1], err)
                   : td_fail(err, TD_E_BAD_LABEL, "label takes NAME=VALUE");
    }
    if (!g_str_equal(name, "sha256"))
        return true;
    if (submitted->sha256 || !td_parse_sha256(td_str(value), &(struct td_sha256){0}))
        return td_fail(err, TD_E_USAGE, "sha256 must be 64 hexadecimal digits, given once");
    submitted->sha256 = value;
    return true;
}

bool td_submitted_read(struct td_submitted *submitted, const struct td_request *request,
                       struct td_error *err)
{
    const char *key = td_request_header(request, "Idempotency-Key");
    *submitted = (struct td_submitted){.values = td_results_new(), .idempotency_key = key};
    if (key && (!*key || strlen(key) > MAX_KEY_SIZE))
        return td_fail(err, TD_E_USAGE, "Idempotency-Key must have 1 to %d bytes", MAX_KEY_SIZE);

    struct td_labels *labels = &submitted->labels;
    if (!td_labels_add(labels, "project", td_str(request->project), err))
        return false;
    for (guint i = 0; i < request->parameters->len; i++)
        if (!read_parameter(submitted, request,
                            &g_array_index(request->parameters, struct td_parameter, i), err))
            return false;
    return td_labels_check_parts(td_labels_get(labels, "parts"), err) &&
           td_labels_check_count(labels, request->context->decode.limits.max_labels, err);
}

void td_submitted_clear(struct td_submitted *submitted)
{
    td_labels_clear(&submitted->labels);
    g_clear_pointer(&submitted->values, td_results_free);
}

bool td_submitted_is_named(const struct td_submitted *submitted)
{
    return submitted->idempotency_key || td_labels_get(&submitted->labels, "run");
}

/* A digest of all but the file, whatever the order and spelling of the parameters. Labels and
 * values hold no control characters, so tabs and line ends keep them apart. Servers of different
 * versions must agree on it. */
static char *first_identity(const struct td_submitted *submitted)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < submitted->labels.count; i++) {
        const struct td_label *label = &submitted->labels.items[i];
        g_ptr_array_add(lines, g_strjoin("\t", "label", label->name, label->value, NULL));
    }
    g_auto(GStrv) pairs = td_values_pairs(submitted->values);
    for (char **pair = pairs; *pair; pair++)
        g_ptr_array_add(lines, g_strjoin("\t", "metric", *pair, NULL));
    td_sort_texts(lines);
    g_ptr_array_add(lines, g_strjoin("\t", "key", submitted->idempotency_key, NULL));
    g_ptr_array_add(lines, NULL);
    g_autofree char *text = g_strjoinv("\n", (char **)lines->pdata);
    return g_strconcat("http ", td_sha256_of(td_str(text)).hex, NULL);
}

char *td_submitted_identify(const struct td_submitted *submitted, const struct td_request *request,
                            const struct td_upload_request *sent, bool *is_repeat,
                            struct td_error *err)
{
    /* Equal values are often measured twice, so alone they are no sign of a retry. */
    bool can_repeat = request->body_size || td_submitted_is_named(submitted);
    g_autofree char *identity = can_repeat ? first_identity(submitted) : g_uuid_string_random();
    for (int spent = 0; spent < MAX_SPENT_IDS; spent++) {
        struct td_upload_id id = td_upload_id_by_digest(td_str(identity), &sent->sha256);
        struct td_sending sending = {.upload_id = id.text,
                                     .project = request->project,
                                     .sha256 = sent->sha256,
                                     .size = sent->blob.size,
                                     .has_values = sent->values && sent->values->values->len,
                                     .has_archive = request->context->archive != NULL};
        enum td_standing standing;
        if (!td_receipt_open(request->store, &sending, &standing, err))
            return NULL;
        *is_repeat = standing == TD_ID_REPEAT;
        if (standing != TD_ID_SPENT)
            return g_steal_pointer(&identity);
        /* As `dlq replay` names it, so that a replay and a new sending are one upload. */
        g_free(identity);
        identity = td_submission_after(id.text);
    }
    td_fail(err, TD_E_USAGE,
            "this file was sent %d times with these labels; to go on, give an Idempotency-Key "
            "that is new",
            MAX_SPENT_IDS);
    return NULL;
}
