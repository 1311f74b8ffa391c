#include "server/pages/lists.h"

#include <inttypes.h>

enum {
    SHORT_HASH = 10,
    SHA1_DIGITS = 40,
};

struct td_sheet td_sheet_make(const struct td_request *request)
{
    struct td_outline *outline = td_outline_new_empty();
    return (struct td_sheet){.request = request,
                             .outline = outline,
                             .pool = outline->pool,
                             .texts = g_string_chunk_new(4096),
                             .db = td_store_db(request->store)};
}

void td_sheet_clear(struct td_sheet *sheet)
{
    td_outline_free(sheet->outline);
    g_string_chunk_free(sheet->texts);
}

bool td_sheet_query(const struct td_sheet *sheet, int64_t most, struct td_listing_query *query,
                    struct td_error *err)
{
    const char *search = td_request_parameter(sheet->request, "search");
    *query = (struct td_listing_query){.db = sheet->db,
                                       .texts = sheet->texts,
                                       .project = sheet->request->project,
                                       .build = td_request_parameter(sheet->request, "build"),
                                       .search = search && *search ? search : NULL,
                                       .most = most};
    return td_request_skipped(sheet->request, &query->skipped, err);
}

static const char *address_of_part(const struct td_sheet *sheet, const char *path, const char *list,
                                   const struct td_listing_query *query, int64_t skipped)
{
    const char *given[][2] = {{"list", list},
                              {"build", query->build},
                              {"search", query->search},
                              {"skip", td_say(sheet->pool, "%" PRId64, skipped)}};
    g_autoptr(GPtrArray) parameters = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(given); i++)
        if (given[i][1])
            td_add_cells(parameters, TD_ROW(given[i][0], given[i][1]));
    td_add_item(parameters, NULL);
    return td_page_address(sheet->pool, sheet->request, path,
                           (const char *const *)parameters->pdata);
}

void td_sheet_add_pager(const struct td_sheet *sheet, const char *path, const char *list,
                        const struct td_listing_query *query, const struct td_listing *listing)
{
    GPtrArray *pool = sheet->pool;
    int64_t last = query->skipped + listing->rows->len;
    if (query->skipped == 0 && last == listing->total)
        return;
    bool is_past_end = listing->rows->len == 0;
    const char *line = is_past_end ? "The list is not that long."
                                   : td_say(pool, "Rows %" PRId64 " to %" PRId64 " of %" PRId64 ".",
                                            query->skipped + 1, last, listing->total);
    if (query->skipped > 0) {
        int64_t earlier = is_past_end ? 0 : MAX(query->skipped - query->most, 0);
        line =
            td_say(pool, "%s %s", line,
                   td_say_link(pool, address_of_part(sheet, path, list, query, earlier), "Back"));
    }
    if (last < listing->total)
        line = td_say(pool, "%s %s", line,
                      td_say_link(pool, address_of_part(sheet, path, list, query, last), "More"));
    td_outline_add_line(sheet->outline, line);
}

const char *td_say_build(const struct td_sheet *sheet, const char *build)
{
    if (!build)
        return "";
    const char *address = td_page_address(sheet->pool, sheet->request, "", TD_ROW("build", build));
    return td_say_link(sheet->pool, address, td_say_quoted(sheet->pool, build));
}

const char *td_say_commit(GPtrArray *pool, const char *commit)
{
    bool is_hash = commit && strspn(commit, "0123456789abcdef") == strlen(commit) &&
                   strlen(commit) >= SHA1_DIGITS;
    return td_say_quoted(pool, is_hash ? td_say(pool, "%.*s", SHORT_HASH, commit) : commit);
}

const char *td_say_run(GPtrArray *pool, const struct td_run_summary *run)
{
    return td_say(pool, "%" PRId64 "%s", run->id, td_say_after(pool, ", labelled ", run->label));
}

const char *td_say_detection(GPtrArray *pool, int64_t detected_at)
{
    if (!detected_at)
        return "Nothing has been searched for: there is no record that “tracedock detect” ever ran "
               "on this project.";
    return td_say(pool, "“tracedock detect” last ran on this project at %s.",
                  td_say_time(pool, detected_at));
}

static const char *say_changed_metric(const struct td_sheet *sheet,
                                      const struct td_listed_change *change)
{
    GPtrArray *pool = sheet->pool;
    struct td_history_target history = {.metric = change->metric,
                                        .branch = change->branch,
                                        .scenario = change->scenario,
                                        .model = change->model,
                                        .build = change->build};
    const char *address = td_page_address(pool, sheet->request, "",
                                          TD_ROW("list", "changes", "build", change->build));
    const char *others = td_say_count(pool, (size_t)change->other_metrics, "more metric");
    return td_say(
        pool, "%s%s%s%s%s", td_say_metric_link(pool, sheet->request, history),
        change->other_metrics ? td_say(pool, " and %s", td_say_link(pool, address, others)) : "",
        td_say_after(pool, " in ", change->scenario), td_say_after(pool, " on ", change->model),
        td_say_after(pool, ", branch ", change->branch));
}

static const char *say_commit_range(GPtrArray *pool, const char *range)
{
    if (!range)
        return "not known";
    g_auto(GStrv) ends = g_strsplit(range, "..", 2);
    return td_say(pool, "%s..%s", td_say_commit(pool, ends[0]), td_say_commit(pool, ends[1]));
}

static const char *say_size(GPtrArray *pool, const struct td_listed_change *change)
{
    struct td_change size = {.amount = change->after - change->before, .percent = change->percent};
    return td_say(pool, "%s %s, %s → %s%s%s%s", change->kind,
                  td_say_escaped(pool, td_say_change(pool, size, change->unit)),
                  td_say_escaped(pool, td_say_amount(pool, change->before, change->unit)),
                  td_say_escaped(pool, td_say_amount(pool, change->after, change->unit)),
                  change->is_undone ? "; undone since" : "",
                  change->lacks_runs ? "; its runs have since expired, or been deleted or moved"
                                     : "",
                  change->decoder_changed ? "; the decoder changed too" : "");
}

void td_sheet_add_changes(const struct td_sheet *sheet, const GArray *changes)
{
    GPtrArray *pool = sheet->pool;
    GPtrArray *cells = td_outline_add_table(sheet->outline,
                                            TD_ROW("Kind", "Metric", "Change", "Build", "Commits"));
    for (guint i = 0; i < changes->len; i++) {
        const struct td_listed_change *change = &g_array_index(changes, struct td_listed_change, i);
        td_add_cells(cells, TD_ROW(change->is_accepted ? "accepted" : change->verdict,
                                   say_changed_metric(sheet, change), say_size(pool, change),
                                   td_say(pool, "%s, after %s", td_say_build(sheet, change->build),
                                          td_say_build(sheet, change->previous_build)),
                                   say_commit_range(pool, change->commit_range)));
    }
}
