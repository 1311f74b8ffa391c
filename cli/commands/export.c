#include "base/output_file.h"
#include "cli/input.h"
#include "cli/output.h"
#include "export/page.h"
#include "export/stacks.h"
#include "export/timeline.h"
#include "export/writers.h"
#include "store/version.h"

#include <inttypes.h>
#include <unistd.h>

struct export
{
    const struct td_settings *settings;
    const struct format *format;
    PGconn *db;
    int64_t trace_id; /* of a timeline */
    struct td_calls *profile;
    GString *title, *subtitle;
};

static bool write_folded(FILE *out, const struct export *export, G_GNUC_UNUSED struct td_error *err)
{
    const struct td_calls *profile = export->profile;
    if (profile->events.count > 1) {
        g_autoptr(GString) note = g_string_new(NULL);
        TD_VEC_EACH(event, &profile->events)
            g_string_append_printf(
                note, note->len ? " %s" : "wrote %s; --event chooses from:", event->name);
        g_autofree char *printable = td_printable(note->str);
        fprintf(stderr, "tracedock: %s\n", printable);
    }
    td_write_folded(out, profile);
    return true;
}

static bool write_pprof(FILE *out, const struct export *export, G_GNUC_UNUSED struct td_error *err)
{
    td_write_pprof(out, export->profile);
    return true;
}

static bool write_html(FILE *out, const struct export *export, G_GNUC_UNUSED struct td_error *err)
{
    g_autofree char *graph = td_flame_graph_html(export->profile);
    g_autofree char *html = td_page_html(&(struct td_page){
        .title = export->title->str, .subtitle = export->subtitle->str, .body = graph});
    fputs(html, out);
    return true;
}

static bool write_timeline(FILE *out, const struct export *export, struct td_error *err)
{
    return td_timeline_write(export->db, export->trace_id, out, err);
}

/* The first is the default. */
static const struct format {
    const char *name;
    const char *endings[4]; /* of file names */
    bool (*write)(FILE *out, const struct export *export, struct td_error *err);
    bool is_binary, can_compare, is_timeline;
} formats[] = {
    {"folded", {".folded", ".collapsed", ".txt"}, .write = write_folded},
    {"pprof", {".pprof", ".prof", ".pb", ".pb.gz"}, .write = write_pprof, .is_binary = true},
    {"html", {".html", ".htm"}, .write = write_html, .can_compare = true},
    {"json", {".json"}, .write = write_timeline, .is_timeline = true},
};

static bool to_stdout(const struct td_settings *settings)
{
    return !settings->output || g_str_equal(settings->output, "-");
}

static const struct format *find_format(const struct td_settings *settings)
{
    if (!settings->format && to_stdout(settings))
        return formats;
    g_autofree char *given =
        g_ascii_strdown(settings->format ? settings->format : settings->output, -1);
    for (const struct format *format = formats; format < formats + G_N_ELEMENTS(formats);
         format++) {
        if (settings->format && g_str_equal(given, format->name))
            return format;
        for (size_t i = 0; !settings->format && i < G_N_ELEMENTS(format->endings); i++)
            if (format->endings[i] && g_str_has_suffix(given, format->endings[i]))
                return format;
    }
    return NULL;
}

static bool check_usage(const struct td_settings *settings, const struct format *format,
                        struct td_error *err)
{
    if (!settings->operands->len && !td_labels_get(&settings->labels, "build"))
        return td_fail(err, TD_E_USAGE, "export takes a trace, or --build");
    if (!format)
        return td_fail(err, TD_E_USAGE,
                       "\"%s\" names no format; give --format folded, pprof, html or json",
                       settings->format ? settings->format : settings->output);
    if (settings->baseline && !format->can_compare)
        return td_fail(err, TD_E_USAGE, "--baseline goes with --format html");
    if (format->is_timeline && !settings->operands->len)
        return td_fail(err, TD_E_USAGE, "--format json takes one trace, not --build");
    if (format->is_binary && to_stdout(settings) && isatty(STDOUT_FILENO))
        return td_fail(err, TD_E_USAGE, "%s is binary; give --output FILE", format->name);
    return true;
}

static GArray *select_candidate(PGconn *db, struct export *export, struct td_error *err)
{
    const struct td_settings *settings = export->settings;
    if (!settings->operands->len) {
        const char *build = td_labels_get(&settings->labels, "build");
        g_string_printf(export->title, "Build %s", build);
        return td_select_build(db, build, &settings->labels, err);
    }
    g_autofree char *key = td_input_key(settings, settings->operands->pdata[0], err);
    GArray *traces = key ? td_select_trace(db, key, &settings->labels, err) : NULL;
    if (traces)
        g_string_printf(export->title, "Trace %" PRId64,
                        g_array_index(traces, struct td_run_trace, 0).trace_id);
    return traces;
}

static bool read_side(PGconn *db, struct export *export, enum td_side side, const GArray *traces,
                      struct td_error *err)
{
    const struct td_settings *settings = export->settings;
    struct td_stack_filter filter = {.event = settings->event, .process = settings->process};
    struct td_stack_sources sources;
    if (!td_read_stacks(db, traces, &filter, side, export->profile, &sources, err))
        return false;
    const char *prefix = side == TD_BASELINE ? "; baseline: " : "";
    g_string_append_printf(export->subtitle, "%s%u trace%s", prefix, sources.traces,
                           sources.traces == 1 ? "" : "s");
    if (sources.roll_ups) {
        g_string_append_printf(export->subtitle, " (%u from roll-ups)", sources.roll_ups);
        fprintf(stderr,
                "tracedock: read the roll-up for %u of %u traces, whose detail has expired\n",
                sources.roll_ups, sources.traces);
    }
    return true;
}

static bool read_profile(PGconn *db, struct export *export, const GArray *traces,
                         struct td_error *err)
{
    const struct td_settings *settings = export->settings;
    if (!read_side(db, export, TD_CANDIDATE, traces, err))
        return false;
    if (settings->baseline) {
        g_autoptr(GArray) baseline =
            td_select_build(db, settings->baseline, &settings->labels, err);
        if (!baseline || !read_side(db, export, TD_BASELINE, baseline, err))
            return td_fail_within(err, "the baseline");
        g_string_append_printf(export->title, " against build %s", settings->baseline);
    }
    for (const struct td_label *label = settings->labels.items;
         label < settings->labels.items + settings->labels.count; label++)
        if (!g_str_equal(label->name, "build"))
            g_string_append_printf(export->subtitle, " · %s %s", label->name, label->value);
    if (settings->process)
        g_string_append_printf(export->subtitle, " · process %s", settings->process);
    return true;
}

static bool find_data(struct export *export, struct td_error *err)
{
    PGconn *db = export->db = td_db_connect(export->settings->database_url, err);
    if (!db || !td_check_schema(db, err))
        return false;
    g_autoptr(GArray) traces = select_candidate(db, export, err);
    if (!traces)
        return false;
    export->trace_id = g_array_index(traces, struct td_run_trace, 0).trace_id;
    return export->format->is_timeline ? td_timeline_open(db, export->trace_id, err)
                                       : read_profile(db, export, traces, err);
}

static bool write_format(FILE *out, const void *context, struct td_error *err)
{
    const struct export *export = context;
    return export->format->write(out, export, err);
}

/* Only once there is data, so that an export that finds none leaves an earlier file alone. */
static bool write_output(const struct export *export, struct td_error *err)
{
    const char *path = export->settings->output;
    if (to_stdout(export->settings))
        return export->format->write(stdout, export, err);
    return td_write_output_file(path, write_format, export, err);
}

enum td_exit td_command_export(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(td_calls) profile = td_calls_new();
    g_autoptr(GString) title = g_string_new(NULL);
    g_autoptr(GString) subtitle = g_string_new(NULL);
    struct export export = {settings, find_format(settings), .profile = profile, .title = title,
                            .subtitle = subtitle};
    bool done = check_usage(settings, export.format, &err) && find_data(&export, &err) &&
                write_output(&export, &err);
    PQfinish(export.db);
    return done ? TD_EXIT_DONE : td_report_error(settings, NULL, &err);
}
