#include "gate/explain/lead.h"

#include "base/heap.h"
#include "gate/explain/parts.h"
#include "gate/explain/scope.h"
#include "gate/search/lines.h"
#include "gate/search/search.h"

#include <math.h>

/* Of a metric that is only part of a process's cost: what grew by more lies mostly outside it. */
#define MOST_SHARE 1.5
#define LEAST_SLICE_SHARE 0.5

enum {
    MOST_LEADS = 4,
};

/* One search in one kind of roll-up. */
struct search {
    const struct td_inquiry *inquiry;
    const struct td_subject *subject;
    const struct td_scope *scope;
    enum td_cost_source source;
    const struct td_profiles *profiles;
    struct td_explanation *explanation;
};

static struct td_cost_change part_of(const struct search *search,
                                     const struct td_function *function, struct td_amount amount)
{
    static const struct td_cost_change by_source[] = {
        [TD_FUNCTION_COSTS] = {.kind = TD_COST_FUNCTION},
        [TD_LIVE_BYTES] = {.kind = TD_COST_ALLOCATION_SITE, .measure = "live_bytes"},
        [TD_ALLOCATED_BYTES] = {.kind = TD_COST_ALLOCATION_SITE, .measure = "allocated_bytes"},
        [TD_SLICE_TIMES] = {.kind = TD_COST_SLICE}};
    const struct td_inquiry *inquiry = search->inquiry;
    struct td_cost_change part = by_source[search->source];
    part.measure = part.measure ? part.measure : search->scope->measure;
    part.name = td_inquiry_text(inquiry, function->name);
    part.old_name = td_inquiry_text(inquiry, function->old_name);
    part.library = *function->library ? td_inquiry_text(inquiry, function->library) : NULL;
    part.process = search->scope->process;
    part.baseline = amount.baseline;
    part.candidate = amount.candidate;
    part.change = td_gain(amount);
    return part;
}

static bool matches_subject(const struct td_subject *subject, const struct td_function *function)
{
    return (!subject->function || g_pattern_match_simple(subject->function, function->name)) &&
           (!subject->library || g_pattern_match_simple(subject->library, function->library));
}

/* For a metric that is the cost of some functions: how much of the suspect's growth is theirs. */
static double gain_within_subject(const struct search *search, const struct td_suspect *suspect)
{
    const struct td_profiles *profiles = search->profiles;
    if (matches_subject(search->subject, td_function_at(profiles, suspect->function)))
        return td_gain(suspect->amount) + suspect->collector;
    g_autofree bool *measured = td_no_nodes(profiles);
    g_autofree bool *blamed = td_nodes_under(profiles, suspect->function);
    double gain = 0;
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++) {
        const struct td_node *node = td_node_at(profiles, id);
        measured[id] = measured[node->parent] ||
                       matches_subject(search->subject, td_function_at(profiles, node->function));
        gain += measured[id] && blamed[id] ? td_gain(node->self) : 0;
    }
    return gain;
}

static bool add_line(const struct search *search, struct td_lead *lead)
{
    const struct td_inquiry *inquiry = search->inquiry;
    struct td_line_query query = {td_scope_query(search->scope), lead->part.library,
                                  lead->part.name, lead->part.old_name, lead->with_callees};
    g_autoptr(GArray) lines =
        td_select_line_costs(inquiry->db, &query, inquiry->texts, inquiry->err);
    const struct td_line_cost *line = lines ? td_line_that_grew_most(lines) : NULL;
    if (line) {
        lead->source_file = line->source_file;
        lead->line = line->line;
    }
    return lines != NULL;
}

static const char *label_of(const struct search *search, guint id)
{
    const struct td_function *function = td_function_at(search->profiles, id);
    return td_inquiry_text(search->inquiry, function->is_named || id < TD_FIRST_FUNCTION
                                                ? function->name
                                                : function->library);
}

static bool describe_function(const struct search *search, const struct td_suspect *suspect,
                              struct td_lead *lead)
{
    const struct td_profiles *profiles = search->profiles;
    for (guint id = td_node_at(profiles, suspect->node)->parent; id != TD_TOP;
         id = td_node_at(profiles, id)->parent)
        g_ptr_array_insert(lead->path, 0,
                           (void *)td_inquiry_text(
                               search->inquiry,
                               td_function_at(profiles, td_node_at(profiles, id)->function)->name));
    g_ptr_array_add(lead->path, (void *)lead->part.name);
    lead->with_callees = suspect->with_callees;
    lead->callee = suspect->callee == TD_TOP ? NULL : label_of(search, suspect->callee);
    lead->is_only_callee = suspect->is_only_callee;
    lead->is_caller_in_doubt = suspect->is_caller_in_doubt;
    lead->collector_change = suspect->collector;
    return add_line(search, lead);
}

static bool add_lead(const struct search *search, const struct td_suspect *suspect, double share)
{
    const struct td_function *function = td_function_at(search->profiles, suspect->function);
    struct td_lead *lead = td_explanation_add_lead(search->explanation);
    lead->part = part_of(search, function, suspect->amount);

    lead->metric = search->explanation->metric;
    lead->unit = lead->part.kind == TD_COST_SLICE ? "ns" : "bytes";
    lead->share_percent = 100 * share;
    if (search->source != TD_FUNCTION_COSTS)
        return true;
    lead->unit = td_unit_of_event(lead->part.measure);
    lead->is_alone = suspect->is_alone;
    if (function->is_named)
        return describe_function(search, suspect, lead);
    lead->part.kind = TD_COST_LIBRARY;
    lead->part.name = g_steal_pointer(&lead->part.library);
    return true;
}

static int largest_first(const void *a, const void *b)
{
    const struct td_cost_change *first = a, *second = b;
    return TD_COMPARE(second->candidate, first->candidate);
}

static void add_renames(const struct search *search)
{
    GArray *renames = g_array_set_size(search->explanation->renames, 0);
    for (guint id = TD_FIRST_FUNCTION; id < search->profiles->functions->len; id++) {
        const struct td_function *function = td_function_at(search->profiles, id);
        struct td_cost_change part = function->old_name ? part_of(search, function, function->total)
                                                        : (struct td_cost_change){0};
        if (part.name)
            g_array_append_val(renames, part);
    }
    g_array_sort(renames, largest_first);
}

/* Only a slice's name says whose it is: it must be the metric's own. */
static bool may_lead(const struct search *search, const struct td_suspect *suspect, double share)
{
    const struct td_function *function = td_function_at(search->profiles, suspect->function);
    if (search->source == TD_SLICE_TIMES)
        return share >= LEAST_SLICE_SHARE && g_str_equal(function->name, search->subject->slice);

    bool is_placed = function->is_named ? !g_str_equal(function->name, "[other]")
                                        : search->source == TD_FUNCTION_COSTS &&
                                              !g_str_equal(function->library, function->name);
    return is_placed && share >= TD_LEAST_LEAD_SHARE &&
           !(suspect->is_alone && search->scope->others_kept_pace);
}

static double share_of(const struct search *search, const struct td_suspect *suspect)
{
    return gain_within_subject(search, suspect) / search->scope->change;
}

/* A profile does not say which of its growth lies within a slice or a thread. So the suspects must
 * fit into the metric's change, unless there is only one and the time is known to be running. */
static void keep_what_fits(const struct search *search, GArray *suspects)
{
    if (search->subject->is_direct || search->source == TD_SLICE_TIMES ||
        (suspects->len == 1 && search->subject->is_running))
        return;
    double shares = 0;
    for (guint i = suspects->len; i-- > 0;) {
        double share = share_of(search, &g_array_index(suspects, struct td_suspect, i));
        if (share > MOST_SHARE)
            g_array_remove_index(suspects, i);
        else
            shares += share;
    }
    if (shares > MOST_SHARE)
        g_array_set_size(suspects, 0);
}

static bool run_search(struct search search, struct td_profile_cache *cache,
                       enum td_no_function *why_none)
{
    static const enum td_no_function reasons[] = {[TD_MISS_NO_GROWTH] = TD_NOT_IN_PROFILE,
                                                  [TD_MISS_ALL_OVER] = TD_ALL_OVER,
                                                  [TD_MISS_COLLECTOR] = TD_IN_COLLECTOR,
                                                  [TD_MISS_NOISE] = TD_NOTHING_STANDS_OUT};
    search.profiles = td_read_profiles(search.inquiry, cache, search.source, search.scope);
    if (!search.profiles)
        return false;
    if (search.source != TD_SLICE_TIMES)
        add_renames(&search);
    enum td_search_miss miss = TD_MISS_NOISE;
    struct td_search wanted = {search.scope->change, search.subject->kind != TD_ABOUT_MEMORY};
    g_autoptr(GArray) suspects = td_find_suspects(search.profiles, wanted, &miss);
    *why_none = suspects->len > 0 ? TD_NOT_WITHIN : reasons[miss];
    keep_what_fits(&search, suspects);
    for (guint i = 0; i < MIN(suspects->len, MOST_LEADS); i++) {
        const struct td_suspect *suspect = &g_array_index(suspects, struct td_suspect, i);
        double share = share_of(&search, suspect);
        if (i == 0 && !td_function_at(search.profiles, suspect->function)->is_named)
            *why_none = TD_NOT_NAMED;
        else if (suspect->is_alone && search.scope->others_kept_pace)
            *why_none = TD_ALL_OVER;
        if (may_lead(&search, suspect, share) && !add_lead(&search, suspect, share))
            return false;
    }

    return true;
}

static bool find_code(struct search search, const struct td_question *question,
                      struct td_profile_cache *cache)
{
    struct td_explanation *explanation = search.explanation;
    g_auto(td_scope) scope = {0};
    if (!td_find_scope(search.inquiry, question, search.subject, &scope))
        return false;
    explanation->no_function = scope.why_none;
    if (!scope.runs)
        return true;
    search.scope = &scope;
    search.source = search.subject->kind == TD_ABOUT_MEMORY ? TD_LIVE_BYTES : TD_FUNCTION_COSTS;
    if (!run_search(search, cache, &explanation->no_function))
        return false;
    /* What made a peak may have been freed by the end. */
    search.source = TD_ALLOCATED_BYTES;
    return explanation->leads->len > 0 || !search.subject->is_peak ||
           run_search(search, cache, &explanation->no_function);
}

static bool find_slice(struct search search, const struct td_question *question)
{
    g_auto(td_profile_cache) cache = {0};
    enum td_no_function unused;
    search.source = TD_SLICE_TIMES;
    search.scope = &(struct td_scope){.runs = question->runs,
                                      .measure = "slice_self",
                                      .change = question->candidate - question->baseline};
    return run_search(search, &cache, &unused);
}

bool td_find_leads(const struct td_inquiry *inquiry, const struct td_question *question,
                   struct td_profile_cache *cache, struct td_explanation *explanation)
{
    struct td_subject subject;
    if (!td_find_subject(inquiry, question, explanation->waits, &subject))
        return false;
    explanation->no_function = TD_NO_CPU_METRIC;
    if (subject.kind == TD_ABOUT_OTHER || question->candidate <= question->baseline)
        return true;
    struct search search = {.inquiry = inquiry, .subject = &subject, .explanation = explanation};
    if (!find_code(search, question, cache))
        return false;
    bool wants_slice = explanation->leads->len == 0 && explanation->no_function != TD_ALL_OVER &&
                       subject.slice && !subject.count_metric;
    return !wants_slice || find_slice(search, question);
}
