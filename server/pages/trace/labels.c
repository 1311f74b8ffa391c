/* Where a trace is from, and what it was used for: its runs, uploads and verdicts. */
#include "server/pages/trace/sections.h"

#include <inttypes.h>

enum {
    LISTED_UPLOADS = 10,
    LISTED_VERDICTS = 5,
};

static void append_label(GString *phrase, GPtrArray *pool, const char *name, const char *value)
{
    if (value)
        g_string_append_printf(phrase, "%s%s %s", phrase->len ? " · " : "",
                               td_say_escaped(pool, name), td_say_quoted(pool, value));
}

const char *td_say_run_labels(GPtrArray *pool, const struct td_trace_run *run)
{
    g_autoptr(GString) phrase = g_string_new(NULL);
    append_label(phrase, pool, "build", run->build);
    append_label(phrase, pool, "scenario", run->scenario);
    append_label(phrase, pool, "model", run->model);
    append_label(phrase, pool, "device", run->device);
    append_label(phrase, pool, "branch", run->branch);
    append_label(phrase, pool, "commit", run->commit);
    return td_say(pool, "%s", phrase->str);
}

static const char *or_none(const char *labels)
{
    return *labels ? labels : "no labels";
}

static const char *say_other_traces(const struct td_trace_page *page, const char *ids)
{
    if (g_str_equal(ids, "{}"))
        return "";
    return td_say(page->pool, " · together with %s",
                  td_say_trace_links(page->pool, page->request, ids));
}

static const char *say_upload(GPtrArray *pool, const struct td_trace_upload *upload)
{
    g_autoptr(GString) phrase = g_string_new(NULL);
    g_autoptr(cJSON) labels = cJSON_Parse(upload->labels);
    const cJSON *label = NULL;
    cJSON_ArrayForEach(label, labels)
        append_label(phrase, pool, label->string, label->valuestring);
    return td_say(pool, "%s%s", or_none(phrase->str),
                  td_say_after(pool, " · from ", upload->source));
}

static void tell_of_rest(const struct td_trace_page *page, guint listed, int64_t total,
                         const char *nouns)
{
    if (total > listed)
        td_outline_add_line(page->outline, td_say(page->pool, "These are %u of %" PRId64 " %s.",
                                                  listed, total, nouns));
}

bool td_add_trace_labels(const struct td_trace_page *page, struct td_error *err)
{
    GPtrArray *pool = page->pool;
    g_autoptr(GArray) uploads = td_select_trace_uploads(&page->scope, LISTED_UPLOADS, err);
    if (!uploads)
        return false;
    td_outline_add_heading(page->outline, "Labels");
    GPtrArray *cells = td_outline_add_table(page->outline, TD_ROW("Kind", "Labels", "Uploaded"));
    int64_t all_runs = 0, all_uploads = 0;
    for (guint i = 0; i < page->runs->len; i++) {
        const struct td_trace_run *run = &g_array_index(page->runs, struct td_trace_run, i);
        const char *labels = td_say(pool, "%s%s", or_none(td_say_run_labels(pool, run)),
                                    say_other_traces(page, run->other_traces));
        td_add_cells(cells, TD_ROW(td_say(pool, "run %" PRId64, run->run_id), labels, ""));
        all_runs = run->total;
    }
    for (guint i = 0; i < uploads->len; i++) {
        const struct td_trace_upload *upload = &g_array_index(uploads, struct td_trace_upload, i);
        td_add_cells(cells, TD_ROW("upload", say_upload(pool, upload),
                                   td_say_time(pool, upload->uploaded_at)));
        all_uploads = upload->total;
    }
    td_add_cells(cells, TD_ROW("SHA-256", td_say_escaped(pool, page->facts.sha256), ""));
    tell_of_rest(page, page->runs->len, all_runs, "runs");
    tell_of_rest(page, uploads->len, all_uploads, "uploads");
    return true;
}

bool td_add_trace_verdicts(const struct td_trace_page *page, struct td_error *err)
{
    GPtrArray *pool = page->pool;
    g_autoptr(GArray) verdicts = td_select_trace_verdicts(&page->scope, LISTED_VERDICTS, err);
    if (!verdicts || !verdicts->len)
        return verdicts != NULL;
    td_outline_add_heading(page->outline, "Verdicts that used its build");
    GPtrArray *cells = td_outline_add_table(
        page->outline, TD_ROW("Verdict", "Builds", "Its build was", "Decided"));
    int64_t total = 0;
    for (guint i = 0; i < verdicts->len; i++) {
        const struct td_trace_verdict *row = &g_array_index(verdicts, struct td_trace_verdict, i);
        const char *builds = td_say(pool, "build %s%s", td_say_quoted(pool, row->candidate),
                                    td_say_after(pool, " against ", row->baseline));
        td_add_cells(cells,
                     TD_ROW(td_say_escaped(pool, row->verdict),
                            td_say_verdict_link(pool, page->request, row->verdict_id, builds),
                            row->is_of_other_runs ? "the candidate, without this run"
                            : row->is_candidate   ? "the candidate"
                                                  : "a baseline",
                            td_say_time(pool, row->decided_at)));
        total = row->total;
    }
    tell_of_rest(page, verdicts->len, total, "verdicts");
    return true;
}
