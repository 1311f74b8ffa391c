/* A trace's flame graph. */
#include "export/page.h"
#include "export/stacks.h"
#include "server/pages/trace/sections.h"
#include "store/gaps.h"

enum {
    MOST_EXACT_STACKS = 5000, /* more would take too much of a page's time and memory */
};

static bool add_gaps(const struct td_trace_page *page, const GArray *traces, struct td_error *err)
{
    g_autoptr(td_gaps) gaps = td_select_gaps(page->scope.db, traces, NULL, NULL, err);
    if (!gaps)
        return false;
    g_auto(GStrv) sentences = td_gaps_explain(gaps);
    for (char **sentence = sentences; *sentence; sentence++)
        td_outline_add_note(page->outline,
                            td_say(page->pool, "%s.", td_say_escaped(page->pool, *sentence)));
    return true;
}

static void tell_of_roll_up(const struct td_trace_page *page, bool is_large)
{
    const char *way = is_large ? td_say(page->pool,
                                        "The profile is large: `tracedock export %s --output "
                                        "profile.html` draws every stack",
                                        page->scope.trace_id)
                               : "The exact stacks expired with the detail";
    td_outline_add_line(page->outline,
                        td_say(page->pool,
                               "This is its roll-up, in which sums are exact and light "
                               "stacks are cut short. %s.",
                               way));
}

bool td_add_trace_profile(const struct td_trace_page *page, struct td_error *err)
{
    g_autoptr(GArray) traces = g_array_new(false, false, sizeof(struct td_run_trace));
    g_array_append_vals(traces, &(struct td_run_trace){.trace_id = page->trace_id}, 1);
    g_autoptr(td_calls) profile = td_calls_new();
    struct td_stack_filter filter = {.only_roll_ups = page->facts.stacks > MOST_EXACT_STACKS};
    struct td_stack_sources sources;
    if (!td_read_stacks(page->scope.db, traces, &filter, TD_CANDIDATE, profile, &sources, err))
        return err->code == TD_E_NOT_FOUND; /* it has no samples */

    td_outline_add_heading(page->outline, "Flame graph");
    if (!add_gaps(page, traces, err))
        return false;
    if (sources.roll_ups)
        tell_of_roll_up(page, filter.only_roll_ups);
    char *graph = td_flame_graph_html(profile, "");
    g_ptr_array_add(page->pool, graph);
    td_outline_add_html(page->outline, graph);
    return true;
}
