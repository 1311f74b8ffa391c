#include "export/export.h"

#include "export/page.h"
#include "export/stacks.h"
#include "export/timeline.h"
#include "export/writers.h"
#include "store/gaps.h"
#include "store/view_csv.h"

#include <inttypes.h>

struct td_export {
    struct td_export_request request;
    PGconn *db;
    int64_t trace_id; /* of a timeline */
    struct td_view_csv *csv;
    struct td_calls *profile;
    GString *title, *subtitle;
    GString *warnings; /* HTML */
};

static bool write_folded(FILE *out, const struct td_export *export,
                         G_GNUC_UNUSED struct td_error *err)
{
    const struct td_calls *profile = export->profile;
    if (profile->events.count > 1) {
        g_autoptr(GString) note = g_string_new(NULL);
        g_string_printf(note, "wrote %s; --event chooses from:", profile->events.items[0].name);
        for (size_t i = 1; i < profile->events.count; i++)
            g_string_append_printf(note, " %s", profile->events.items[i].name);
        export->request.note(export->request.context, note->str);
    }
    td_write_folded(out, profile);
    return true;
}

static bool write_pprof(FILE *out, const struct td_export *export,
                        G_GNUC_UNUSED struct td_error *err)
{
    td_write_pprof(out, export->profile);
    return true;
}

static bool write_html(FILE *out, const struct td_export *export,
                       G_GNUC_UNUSED struct td_error *err)
{
    g_autofree char *graph = td_flame_graph_html(export->profile, "");
    g_autofree char *body = g_strconcat(export->warnings->str, graph, NULL);
    g_autofree char *html = td_page_html(&(struct td_page){
        .title = export->title->str, .subtitle = export->subtitle->str, .body = body});
    fputs(html, out);
    return true;
}

static bool write_timeline(FILE *out, const struct td_export *export, struct td_error *err)
{
    return td_timeline_write(export->db, export->trace_id, TD_ALL_TIME, out, err);
}

static bool write_csv(FILE *out, const struct td_export *export, struct td_error *err)
{
    return td_view_csv_write(export->csv, out, err);
}

/* The first is the default. */
static const struct td_export_format formats[] = {
    {"folded", {".folded", ".collapsed", ".txt"}, .write = write_folded},
    {"pprof",
     {".pprof", ".prof", ".pb", ".pb.gz"},
     .write = write_pprof,
     .is_binary = true,
     .has_lines = true},
    {"html", {".html", ".htm"}, .write = write_html, .can_compare = true},
    {"json", {".json"}, .write = write_timeline, .is_timeline = true},
    {"csv", {".csv"}, .write = write_csv, .is_view = true},
};

static bool has_ending(const struct td_export_format *format, const char *file_name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(format->endings) && format->endings[i]; i++)
        if (g_str_has_suffix(file_name, format->endings[i]))
            return true;
    return false;
}

const struct td_export_format *td_export_format(const char *name, const char *file_name,
                                                struct td_error *err)
{
    const char *given = name ? name : file_name;
    if (!given)
        return &formats[0];
    g_autofree char *lower = g_ascii_strdown(given, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (name ? g_str_equal(lower, formats[i].name) : has_ending(&formats[i], lower))
            return &formats[i];
    td_fail(err, TD_E_USAGE,
            "\"%s\" names no format; give --format folded, pprof, html, json or csv", given);
    return NULL;
}

static bool check_request(const struct td_export_request *request, struct td_error *err)
{
    if (!request->trace && !td_labels_get(request->labels, "build"))
        return td_fail(err, TD_E_USAGE, "export takes a trace, or --build");
    if (request->baseline && !request->format->can_compare)
        return td_fail(err, TD_E_USAGE, "--baseline goes with --format html");
    if (request->format->is_timeline && !request->trace)
        return td_fail(err, TD_E_USAGE, "--format json takes one trace, not --build");
    if (request->view && !request->format->is_view)
        return td_fail(err, TD_E_USAGE, "--view goes with --format csv");
    if (request->format->is_view && !request->view)
        return td_fail(err, TD_E_USAGE, "--format csv needs --view, such as --view slice");
    if (request->view && (request->event || request->process))
        return td_fail(err, TD_E_USAGE, "--event and --process do not narrow a --view");
    return true;
}

static GArray *select_candidate(PGconn *db, struct td_export *export, struct td_error *err)
{
    const struct td_export_request *request = &export->request;
    if (!request->trace) {
        const char *build = td_labels_get(request->labels, "build");
        g_string_printf(export->title, "Build %s", build);
        return request->view ? td_select_build_files(db, build, request->labels, err)
                             : td_select_build(db, build, request->labels, err);
    }
    GArray *traces = td_select_trace(db, request->trace, request->labels, err);
    if (traces)
        g_string_printf(export->title, "Trace %" PRId64,
                        g_array_index(traces, struct td_run_trace, 0).trace_id);
    return traces;
}

static char *said_of(enum td_side side, const char *sentence)
{
    return g_strconcat(side == TD_BASELINE ? "in the baseline, " : "", sentence, NULL);
}

static bool warn_of_gaps(struct td_export *export, enum td_side side, const GArray *traces,
                         struct td_error *err)
{
    const struct td_export_request *request = &export->request;
    g_autoptr(td_gaps) gaps =
        td_select_gaps(export->db, traces, request->event, request->process, err);
    if (!gaps)
        return false;
    g_auto(GStrv) sentences = td_gaps_explain(gaps);
    for (char **sentence = sentences; *sentence; sentence++) {
        g_autofree char *note = said_of(side, *sentence);
        g_autofree char *html = g_markup_printf_escaped("<p role=\"note\">%s.</p>\n", note);
        g_string_append(export->warnings, html);
        request->note(request->context, note);
    }
    return true;
}

static bool restore(const struct td_export *export, int64_t trace_id, const char *view,
                    struct td_error *err)
{
    const struct td_export_request *request = &export->request;
    return !request->restore || request->restore(request->context, export->db, trace_id, view, err);
}

/* Where that fails, the roll-up still gives a profile. After an outage it tries no more. */
static void restore_stacks(const struct td_export *export, const GArray *traces)
{
    struct td_error err = {0};
    bool may_work = true, has_failed = false;
    for (guint i = 0; may_work && i < traces->len; i++) {
        if (restore(export, g_array_index(traces, struct td_run_trace, i).trace_id, "perf_weight",
                    &err))
            continue;
        may_work = td_error_class(err.code) != TD_RETRY;
        if (!has_failed || !may_work)
            export->request.note(export->request.context, err.message);
        has_failed = true;
    }
}

static bool read_side(PGconn *db, struct td_export *export, enum td_side side, const GArray *traces,
                      struct td_error *err)
{
    const struct td_export_request *request = &export->request;
    struct td_stack_filter filter = {.event = request->event, .process = request->process};
    struct td_stack_sources sources;
    restore_stacks(export, traces);
    if (!td_read_stacks(db, traces, &filter, side, export->profile, &sources, err))
        return false;
    const char *prefix = side == TD_BASELINE ? "; baseline: " : "";
    g_string_append_printf(export->subtitle, "%s%u trace%s", prefix, sources.traces,
                           sources.traces == 1 ? "" : "s");
    if (sources.roll_ups) {
        g_string_append_printf(export->subtitle, " (%u from roll-ups)", sources.roll_ups);
        g_autofree char *note =
            g_strdup_printf("read the roll-up for %u of %u traces, whose detail has expired",
                            sources.roll_ups, sources.traces);
        request->note(request->context, note);
    }
    if (sources.samples.absurd_periods) {
        g_autofree char *note = g_strdup_printf(
            "an absurd period in %" PRId64 " sample%s distorts the weights; see the view quality",
            sources.samples.absurd_periods, sources.samples.absurd_periods == 1 ? "" : "s");
        g_string_append_printf(export->subtitle, " (%s)", note);
        request->note(request->context, note);
    }
    if (export->profile->losses[side]) { /* a flame graph says so itself */
        g_autofree char *note = said_of(side, export->profile->losses[side]);
        request->note(request->context, note);
    }
    return warn_of_gaps(export, side, traces, err);
}

static bool read_profile(PGconn *db, struct td_export *export, const GArray *traces,
                         struct td_error *err)
{
    const struct td_export_request *request = &export->request;
    if (!read_side(db, export, TD_CANDIDATE, traces, err))
        return false;
    if (request->baseline) {
        g_autoptr(GArray) baseline = td_select_build(db, request->baseline, request->labels, err);
        if (!baseline || !read_side(db, export, TD_BASELINE, baseline, err))
            return td_fail_within(err, "the baseline");
        g_string_append_printf(export->title, " against build %s", request->baseline);
    }
    for (size_t i = 0; i < request->labels->count; i++) {
        const struct td_label *label = &request->labels->items[i];
        if (!g_str_equal(label->name, "build"))
            g_string_append_printf(export->subtitle, " · %s %s", label->name, label->value);
    }
    if (request->process)
        g_string_append_printf(export->subtitle, " · process %s", request->process);
    return true;
}

static bool open_view(struct td_export *export, const GArray *files, struct td_error *err)
{
    export->csv = td_view_csv_new(export->db, export->request.view, files, err);
    if (!export->csv)
        return false;
    const GArray *traces = td_view_csv_traces(export->csv);
    for (guint i = 0; i < traces->len; i++)
        if (!restore(export, g_array_index(traces, int64_t, i), export->request.view, err))
            return false;
    return td_view_csv_begin(export->csv, err);
}

static bool find_data(struct td_export *export, struct td_error *err)
{
    PGconn *db = export->db;
    g_autoptr(GArray) traces = select_candidate(db, export, err);
    if (!traces)
        return false;
    if (export->request.view)
        return open_view(export, traces, err);
    export->trace_id = g_array_index(traces, struct td_run_trace, 0).trace_id;
    return export->request.format->is_timeline ? restore(export, export->trace_id, "slice", err) &&
                                                     td_timeline_open(db, export->trace_id, err)
                                               : read_profile(db, export, traces, err);
}

struct td_export *td_export_open(struct td_store *store, const struct td_export_request *request,
                                 struct td_error *err)
{
    if (!check_request(request, err) || !td_store_check(store, err))
        return NULL;
    g_autoptr(td_export) export = g_new(struct td_export, 1);
    *export = (struct td_export){.request = *request,
                                 .db = td_store_db(store),
                                 .profile = td_calls_new(),
                                 .title = g_string_new(NULL),
                                 .subtitle = g_string_new(NULL),
                                 .warnings = g_string_new(NULL)};
    export->profile->splits_by_position = request->format->has_lines;
    return find_data(export, err) ? g_steal_pointer(&export) : NULL;
}

bool td_export_write(const struct td_export *export, FILE *out, struct td_error *err)
{
    return export->request.format->write(out, export, err);
}

void td_export_free(struct td_export *export)
{
    td_db_rollback(export->db); /* a timeline or view that was not written to its end */
    g_clear_pointer(&export->csv, td_view_csv_free);
    td_calls_free(export->profile);
    g_string_free(export->title, true);
    g_string_free(export->subtitle, true);
    g_string_free(export->warnings, true);
    g_free(export);
}
