#include "cli/output.h"
#include "cli/progress.h"
#include "cli/s3.h"
#include "cli/submissions.h"
#include "store/gaps.h"
#include "worker/archive/keep.h"

#include <stdio.h>

struct destination {
    struct td_store *store;
    struct td_keeper keeper;
};

/* The trace is loaded, so a failure here changes nothing. */
static void warn_of_gaps(struct td_store *store, const char *path, int64_t trace_id)
{
    g_autoptr(GArray) traces = g_array_new(false, false, sizeof(struct td_run_trace));
    g_array_append_vals(traces, &(struct td_run_trace){.trace_id = trace_id}, 1);
    struct td_error ignored;
    g_autoptr(td_gaps) gaps = td_select_gaps(td_store_db(store), traces, NULL, NULL, &ignored);
    g_auto(GStrv) sentences = gaps ? td_gaps_explain(gaps) : NULL;
    for (char **sentence = sentences; sentence && *sentence; sentence++)
        td_print_warning(path, "%s", *sentence);
}

static enum td_exit ingest(const struct td_settings *settings,
                           const struct td_submission *submission, void *context)
{
    const struct destination *to = context;
    const char *path = submission->name;
    struct td_error err;
    struct td_progress progress = td_progress_start(path);
    struct td_decode_options options =
        td_progress_watch(&progress, td_settings_decode_options(settings));
    struct td_upload upload = {.source = path,
                               .sha256 = settings->sha256,
                               .labels = &settings->labels,
                               .values = submission->values};
    struct td_outcome outcome;
    bool decided =
        td_keeper_load(&to->keeper, to->store, &upload, submission->blob, &options, &outcome, &err);
    td_progress_end(&progress);
    if (decided)
        td_outcome_add_url(outcome.json, settings->public_url);

    enum td_exit status = decided ? td_report_outcome(settings, path, &outcome)
                                  : td_report_error(settings, path, &err);
    if (decided && cJSON_HasObjectItem(cJSON_GetObjectItem(outcome.json, "rows"), "profile_gap"))
        warn_of_gaps(to->store, path, outcome.trace_id);
    td_outcome_clear(&outcome);
    return status;
}

enum td_exit td_command_ingest(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(td_archive) archive = NULL;
    if (!td_settings_archive(settings, &archive, &err) ||
        (archive && !td_archive_prepare(archive, &err)))
        return td_report_error(settings, NULL, &err);
    g_autoptr(td_store) store = td_store_new(settings->database_url);
    return td_each_submission(settings, ingest, &(struct destination){store, {.archive = archive}});
}
