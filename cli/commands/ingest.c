#include "cli/input.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "store/load.h"

static enum td_exit ingest_file(const struct td_settings *settings, const char *path, void *store)
{
    struct td_error err;
    g_autoptr(td_snapshot) input = td_input_trace(settings, path, &err);
    if (!input)
        return td_report_error(settings, path, &err);

    struct td_progress progress = td_progress_start(path);
    struct td_decode_options options =
        td_progress_watch(&progress, td_settings_decode_options(settings));
    struct td_upload upload = {
        .source = path, .sha256 = settings->sha256, .labels = &settings->labels};
    struct td_outcome outcome;
    bool decided =
        td_store_load(store, &upload, td_snapshot_bytes(input), &options, &outcome, &err);
    td_progress_end(&progress);

    enum td_exit status = decided ? td_report_outcome(settings, path, &outcome)
                                  : td_report_error(settings, path, &err);
    td_outcome_clear(&outcome);
    return status;
}

enum td_exit td_command_ingest(const struct td_settings *settings)
{
    struct td_store *store = td_store_new(settings->database_url);
    enum td_exit status = td_each_file(settings, ingest_file, store);
    td_store_free(store);
    return status;
}
