#include "server/api/gate_parameters.h"

#include "base/units.h"
#include "server/api/outcomes.h"
#include "server/http/context.h"

/* As with a flag, an empty value is none. */
static const char *text_of(const struct td_request *request, const char *name)
{
    const char *text = td_request_parameter(request, name);
    return text && *text ? text : NULL;
}

static bool refuse(const char *name, const char *expected, const char *text, struct td_error *err)
{
    return td_fail(err, TD_E_USAGE, "%s takes %s, not \"%s\"", name, expected, text);
}

static bool read_flag(const struct td_request *request, const char *name, bool *value,
                      struct td_error *err)
{
    const char *text = td_request_parameter(request, name);
    return !text || td_parse_flag(text, value) || refuse(name, "true or false", text, err);
}

static bool read_count(const struct td_request *request, const char *name, uint64_t *count,
                       struct td_error *err)
{
    const char *text = td_request_parameter(request, name);
    return !text || td_parse_count(text, count) || refuse(name, "a whole number", text, err);
}

bool td_read_gate_parameters(const struct td_request *request, struct td_gate_options *options,
                             struct td_error *err)
{
    struct td_wait wait;
    if (!td_wait_read(&wait, request, err))
        return false;
    const char *format = text_of(request, "format");
    bool wants_page = g_strcmp0(format, "html") == 0;
    *options =
        (struct td_gate_options){.query = {.project = request->project,
                                           .candidate = text_of(request, "candidate"),
                                           .baseline = text_of(request, "baseline"),
                                           .baseline_branch = text_of(request, "baseline_branch"),
                                           .baseline_builds = 1,
                                           .scenario = text_of(request, "scenario"),
                                           .model = text_of(request, "model")},
                                 .database_url = request->context->database_url,
                                 .public_url = request->public_url,
                                 .format = format && !wants_page ? format : "json",
                                 .wait = wait.is_wanted,
                                 .wait_timeout_ms = wait.timeout_ms,
                                 .has_policy = request->body_size > 0,
                                 .wants_page = wants_page};
    return read_count(request, "baseline_builds", &options->query.baseline_builds, err) &&
           read_count(request, "runs", &options->runs, err) &&
           read_count(request, "baseline_runs", &options->baseline_runs, err) &&
           read_count(request, "max_runs", &options->max_runs, err) &&
           read_flag(request, "calibrate", &options->calibrate, err);
}
