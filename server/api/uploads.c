#include "server/api/uploads.h"

#include "codec/formats/ftrace/text/text.h"
#include "codec/formats/results/values.h"
#include "server/api/outcomes.h"
#include "server/api/senders.h"
#include "server/api/submission.h"
#include "server/http/context.h"
#include "store/outcome.h"

enum {
    LONGEST_FIRST_LINE = 64 * 1024
};

/* One request's upload. */
struct upload {
    struct td_submitted submitted;
    struct td_wait wait;
    struct td_sha256 sha256; /* of what is sent */
    bool has_file, is_repeat;
    cJSON *receipt;
};

static void clear_upload(struct upload *upload)
{
    td_submitted_clear(&upload->submitted);
    cJSON_Delete(upload->receipt);
}

typedef struct upload scoped_upload;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_upload, clear_upload)

static bool read_request(struct upload *upload, const struct td_request *request,
                         struct td_error *err)
{
    return td_submitted_read(&upload->submitted, request, err) &&
           td_wait_read(&upload->wait, request, err);
}

bool td_api_upload_check(const struct td_request *request, struct td_error *err)
{
    g_auto(scoped_upload) upload = {0};
    return read_request(&upload, request, err) && td_senders_check(request->context->senders, err);
}

static bool check_values_alone(const struct td_submitted *submitted, struct td_error *err)
{
    if (submitted->sha256)
        return td_fail(err, TD_E_USAGE, "sha256 goes with a file, but the body is empty");
    return submitted->values->values->len ||
           td_fail(err, TD_E_USAGE, "the body is empty; send a file, or metric=NAME=VALUE");
}

static bool send_upload(struct upload *upload, struct td_request *request, struct td_source blob,
                        struct td_error *err)
{
    const struct td_submitted *submitted = &upload->submitted;
    struct td_upload_request sent = {.blob = blob,
                                     .sha256 = upload->sha256,
                                     .labels = &submitted->labels,
                                     .values = upload->has_file ? submitted->values : NULL};
    if (!td_sha256_check(&sent.sha256, submitted->sha256, err) ||
        !td_request_take_store(request, err))
        return false;
    g_autofree char *identity =
        td_submitted_identify(submitted, request, &sent, &upload->is_repeat, err);
    td_request_release_store(request);
    if (!identity)
        return false;
    sent.submission = identity;
    upload->receipt = td_senders_send(request->context->senders, request, &sent, err);
    return upload->receipt != NULL;
}

static bool send_values(struct upload *upload, struct td_request *request, struct td_error *err)
{
    g_autofree char *file = td_values_file(upload->submitted.values);
    upload->sha256 = td_sha256_of(td_str(file));
    return check_values_alone(&upload->submitted, err) &&
           send_upload(upload, request, td_source_of_bytes(td_str(file)), err);
}

/* `curl -d @FILE` sends a form's type, and drops each CR, LF and NUL. What is left of ftrace text
 * would load, as one comment; a worker rejects what is left of the other formats. */
static bool check_not_stripped(const struct td_request *request, struct td_source body,
                               struct td_error *err)
{
    const char *type = td_request_header(request, "Content-Type");
    if (g_strcmp0(type, "application/x-www-form-urlencoded") != 0)
        return true;
    struct td_source head = td_source_part(body, 0, LONGEST_FIRST_LINE);
    g_autofree char *text = g_malloc0(head.size + 1);
    if (!td_source_read(head, text, err))
        return false;
    return strcspn(text, "\r\n") < head.size || !td_text_recognise(td_str(text)) ||
           td_fail(err, TD_E_BAD_ENCODING,
                   "the body is a form without line ends, as curl's -d makes of a file: use "
                   "-X POST -T FILE");
}

static bool send_file(struct upload *upload, struct td_request *request, struct td_error *err)
{
    struct td_source body = td_request_body(request, &upload->sha256);
    if (!check_not_stripped(request, body, err) || !send_upload(upload, request, body, err))
        return false;
    td_request_release_body(request); /* a wait may follow */
    return true;
}

/* The outcome if it was waited for and is to be had, and otherwise the receipt. */
static cJSON *final_state(struct upload *upload, struct td_request *request, struct td_error *err)
{
    const char *id = td_json_text(upload->receipt, "upload_id");
    struct td_error ignored; /* whatever fails now, the receipt holds */
    cJSON *state =
        upload->wait.is_wanted ? td_await_state(request, id, upload->wait, &ignored) : NULL;
    if (!state || td_state_is_queued(state)) {
        cJSON_Delete(state);
        return cJSON_Duplicate(upload->receipt, true);
    }
    struct td_outcome outcome;
    bool has_values = upload->has_file && upload->submitted.values->values->len;
    if (td_outcome_from_json(&outcome, state, err) &&
        (!has_values || td_outcome_check_values(&outcome, err)))
        return outcome.json;
    td_outcome_clear(&outcome);
    return NULL;
}

/* Says where the server had to assume what a sending means. */
static void tell_of_repeats(const struct upload *upload, cJSON *state)
{
    cJSON_AddBoolToObject(state, "repeated", upload->is_repeat);
    if (td_submitted_is_named(&upload->submitted))
        return;
    if (upload->is_repeat)
        td_state_warn(state, "this file was sent before with these labels, and counts once; if "
                             "it is a new measurement, give it a run or an Idempotency-Key");
    else if (!upload->has_file)
        td_state_warn(state, "values without a file are a new run each time; to make a retry "
                             "safe, give a run or an Idempotency-Key");
}

struct td_response *td_api_upload(struct td_request *request, struct td_error *err)
{
    g_auto(scoped_upload) upload = {.has_file = request->body_size > 0};
    if (!read_request(&upload, request, err) ||
        !(upload.has_file ? send_file : send_values)(&upload, request, err))
        return NULL;
    cJSON *state = final_state(&upload, request, err);
    if (!state)
        return NULL;
    tell_of_repeats(&upload, state);
    struct td_response *response = td_state_response(request, state, upload.wait);
    g_autofree char *location = g_strconcat(request->public_url, "/api/v1/uploads/",
                                            td_json_text(upload.receipt, "upload_id"), NULL);
    td_response_add_header(response, "Location", location);
    return response;
}
