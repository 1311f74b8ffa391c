#include "gate/detect/detect.h"
#include "cli/input.h"
#include "cli/output.h"
#include "gate/report/causes.h"
#include "gate/report/changes.h"
#include "gate/report/json.h"
#include "gate/report/links.h"
#include "gate/report/notifications.h"
#include "store/projects.h"

enum {
    FEWEST_BUILDS = 6,
    MOST_BUILDS = 100000,
};

static bool check_usage(const struct td_settings *s, struct td_error *err)
{
    if (s->format && !g_str_equal(s->format, "text") && !g_str_equal(s->format, "json"))
        return td_fail(err, TD_E_USAGE, "--format takes text or json");
    if (!s->csv && !s->database_url)
        return td_fail(err, TD_E_USAGE,
                       "give --csv FILE, or set --database-url or TRACEDOCK_DATABASE_URL");
    return (s->builds >= FEWEST_BUILDS && s->builds <= MOST_BUILDS) ||
           td_fail(err, TD_E_USAGE, "--builds takes %d to %d", FEWEST_BUILDS, MOST_BUILDS);
}

static void append_label(GString *text, const char *name, const char *value)
{
    if (*value)
        g_string_append_printf(text, "  %s=%s", name, value);
}

static void print_first_of_group(GPtrArray *pool, const struct td_change_point *change,
                                 const char *public_url)
{
    g_autoptr(GString) where = g_string_new(NULL);
    if (!g_str_equal(change->project, TD_DEFAULT_PROJECT))
        append_label(where, "project", change->project);
    append_label(where, "branch", change->branch);
    append_label(where, "scenario", change->scenario);
    append_label(where, "model", change->model);
    td_print_line("%-11s  %s%s", td_change_verdict_name(change->verdict), change->metric,
                  where->str);
    td_print_line("    %s", td_say_change_point(pool, change));
    if (change->commit_range)
        td_print_line("    git log %s", change->commit_range);
    g_autofree char *link = td_link_to_change(public_url, change);
    if (link)
        td_print_line("    %s", link);
    if (change->decoder_changed)
        td_print_line("    warning: the decoder version changes here too, and may be the cause");
}

static void print_lead(GPtrArray *pool, const struct td_explanation *explanation)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    if (explanation)
        td_say_lead(pool, explanation, lines);
    for (guint i = 0; i < lines->len; i++)
        td_print_line("    %s", td_unquoted(pool, lines->pdata[i]));
}

static void print_changes(const struct td_detection *detection, const char *public_url)
{
    g_autoptr(GArray) changes = g_array_copy(detection->change_points);
    td_sort_changes(changes);
    for (guint i = 0; i < changes->len; i++) {
        g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
        const struct td_change_point *change = &g_array_index(changes, struct td_change_point, i);
        if (i == 0 || change->group != change[-1].group) {
            print_first_of_group(pool, change, public_url);
            print_lead(pool, td_explanation_of_change(detection, change));
        } else {
            td_print_line(
                "    also %s of %s, %s: %s",
                change->verdict == TD_CHANGE_NEUTRAL ? "change"
                                                     : td_change_verdict_name(change->verdict),
                change->metric, td_say_change_size(pool, change), td_say_levels(pool, change));
        }
    }
}

static void print_device(const struct td_device_rank *rank)
{
    td_print_line("  %-12s  %-20s  %+6.1f%%  %4zu runs  %3zu peers%s", rank->model, rank->device,
                  rank->slower_percent, rank->runs, rank->peers,
                  rank->is_outlier ? "  outlier: consider `tracedock quarantine add`" : "");
}

static void print_text(const struct td_detection *detection, const char *public_url)
{
    const GArray *devices = detection->devices;
    td_print_line("Changes in %zu series: %u.", detection->series, detection->change_points->len);
    print_changes(detection, public_url);
    for (guint i = 0; i < detection->warnings->len; i++)
        td_print_line("Warning: %s.", (const char *)detection->warnings->pdata[i]);
    if (detection->runs_left_out > 0)
        td_print_line("Runs left out as lossy, unfinished, incomplete or quarantined: %zu.",
                      detection->runs_left_out);
    if (devices->len > 0)
        td_print_line("Devices, by how much slower than their peers they are:");
    for (guint i = 0; i < devices->len; i++)
        print_device(&g_array_index(devices, struct td_device_rank, i));
}

static struct td_detection *run(const struct td_settings *settings, struct td_error *err)
{
    g_autoptr(td_policy) policy =
        check_usage(settings, err) ? td_input_policy(settings, err) : NULL;
    g_autoptr(td_measurements) table = policy && settings->csv ? td_input_csv(settings, err) : NULL;
    if (!policy || (settings->csv && !table))
        return NULL;
    struct td_detect detect = {.query = {.project = settings->project,
                                         .branch = settings->branch,
                                         .scenario = settings->scenario,
                                         .model = settings->model,
                                         .baseline = settings->baseline},
                               .builds = settings->builds,
                               .policy = policy,
                               .table = table,
                               .database_url = settings->database_url,
                               .describe_news = td_changes_notification};
    return td_detect_run(&detect, err);
}

enum td_exit td_command_detect(const struct td_settings *given)
{
    struct td_settings settings = *given;
    if (settings.format)
        settings.json = g_str_equal(settings.format, "json");
    struct td_error err;
    g_autoptr(td_detection) detection = run(&settings, &err);
    if (!detection)
        return td_report_error(&settings, NULL, &err);
    const char *public_url = settings.csv ? NULL : settings.public_url; /* no page shows a file */
    if (settings.json) {
        g_autoptr(cJSON) json = td_detection_json(detection, public_url);
        td_add_change_causes_json(json, detection);
        td_print_json(json);
    } else {
        print_text(detection, public_url);
    }
    return TD_EXIT_DONE;
}
