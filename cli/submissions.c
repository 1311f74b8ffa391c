#include "cli/submissions.h"

#include "cli/input.h"
#include "cli/output.h"
#include "codec/formats/results/values.h"

struct submitting {
    td_submitter *submit;
    void *context;
    const struct td_results *values;
};

static enum td_exit submit_file(const struct td_settings *settings, const char *path, void *context)
{
    const struct submitting *submitting = context;
    struct td_error err;
    g_autoptr(td_snapshot) input = td_input_trace(settings, path, &err);
    if (!input)
        return td_report_error(settings, path, &err);
    struct td_submission submission = {path, td_snapshot_bytes(input), submitting->values};
    return submitting->submit(settings, &submission, submitting->context);
}

static bool read_values(const struct td_settings *settings, struct td_results *values,
                        struct td_error *err)
{
    guint files = settings->operands->len, count = settings->metric->len;
    if (!files && !count)
        return td_fail(err, TD_E_USAGE, "give a FILE, or --metric NAME=VALUE");
    if (!files && settings->sha256)
        return td_fail(err, TD_E_USAGE, "--sha256 goes with a single file");
    if (files > 1 && count && !td_labels_get(&settings->labels, "run"))
        return td_fail(err, TD_E_USAGE,
                       "--metric belongs to one run, so several files need --run to join them");
    for (guint i = 0; i < count; i++) {
        if (!td_values_add(values, td_str(settings->metric->pdata[i]), err)) {
            err->code = TD_E_USAGE;
            return false;
        }
    }
    return true;
}

enum td_exit td_each_submission(const struct td_settings *settings, td_submitter *submit,
                                void *context)
{
    g_autoptr(td_results) values = td_results_new();
    struct td_error err;
    if (!read_values(settings, values, &err))
        return td_report_error(settings, NULL, &err);
    if (settings->operands->len)
        return td_each_file(settings, submit_file, &(struct submitting){submit, context, values});
    g_autofree char *file = td_values_file(values);
    return submit(settings, &(struct td_submission){.name = "--metric", .blob = td_str(file)},
                  context);
}
