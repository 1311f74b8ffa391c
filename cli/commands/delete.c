#include "cli/choice.h"
#include "cli/output.h"
#include "cli/s3.h"
#include "worker/archive/retention.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static char *describe(const struct td_choice *choice, int64_t traces)
{
    return g_strdup_printf("%u upload%s and %" PRId64 " trace%s", choice->ids->len,
                           choice->ids->len == 1 ? "" : "s", traces, traces == 1 ? "" : "s");
}

static bool confirm(const struct td_choice *choice, int64_t traces, struct td_error *err)
{
    g_autofree char *what = describe(choice, traces);
    if (!isatty(STDIN_FILENO))
        return td_fail(err, TD_E_USAGE, "this would delete %s; give --yes, or --dry-run", what);
    fprintf(stderr, "Delete %s? This cannot be undone. [y/N] ", what);
    char answer[16];
    bool agreed =
        fgets(answer, sizeof answer, stdin) && (g_ascii_strcasecmp(g_strstrip(answer), "y") == 0 ||
                                                g_ascii_strcasecmp(answer, "yes") == 0);
    return agreed || td_fail(err, TD_E_USAGE, "nothing was deleted");
}

static bool delete_chosen(const struct td_settings *settings, const struct td_choice *choice,
                          int64_t *traces, struct td_error *err)
{
    PGconn *db = td_store_db(choice->store);
    if (!settings->json)
        td_choice_print(choice);
    if (!td_count_traces_only_of(db, choice->ids, traces, err))
        return false;
    if (settings->dry_run)
        return true;
    return (settings->yes || confirm(choice, *traces, err)) &&
           td_delete_uploads(db, &choice->correction, traces, err);
}

/* The uploads are deleted by now, so a failure here is only a warning. */
static void remove_originals(struct td_store *store, struct td_archive *archive)
{
    struct td_error err;
    struct td_maintenance_result result;
    if (!td_remove_unused_originals(td_store_db(store), archive, &result, &err))
        td_print_warning("tracedock", "%s: %s", td_error_name(err.code), err.message);
    if (result.postponed)
        td_print_warning("tracedock",
                         "originals of deleted traces still in the archive: %" PRId64
                         "; the next `maintain --archive` removes them",
                         result.postponed);
}

enum td_exit td_command_delete(const struct td_settings *settings)
{
    struct td_error err;
    g_auto(td_choice) choice = {0};
    int64_t traces = 0;
    g_autoptr(td_archive) archive = NULL;
    if (!td_settings_archive(settings, &archive, &err) ||
        !td_choice_open(&choice, settings, &err) ||
        !delete_chosen(settings, &choice, &traces, &err))
        return td_report_error(settings, NULL, &err);
    if (!settings->dry_run)
        remove_originals(choice.store, archive);
    if (settings->json) {
        g_autoptr(cJSON) json = td_choice_json(&choice, settings->dry_run);
        cJSON_AddNumberToObject(json, "traces", (double)traces);
        td_print_json(json);
    } else {
        g_autofree char *what = describe(&choice, traces);
        td_print_line("%s %s.", settings->dry_run ? "Would delete" : "Deleted", what);
    }
    return TD_EXIT_DONE;
}
