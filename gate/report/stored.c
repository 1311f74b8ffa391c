#include "gate/report/stored.h"

#include "gate/report/json.h"
#include "gate/report/outline.h"

/* In bytes on disk, estimated from above. A metric's JSON counts as its text. */
enum {
    BUDGET = 950 * 1000,
    HEAD_COMPRESSION = 2, /* the rest of the JSON has few numbers, and lz4 does better on it */
    BRIEF_SIZE = 30,      /* six floats, and what lz4 leaves of the columns that repeat */
};

enum form {
    OMITTED,
    BRIEF,
    WHOLE,
};

struct plan {
    const GPtrArray *metrics;
    enum form *forms; /* of each */
    int64_t room;
};

static int64_t size_of_json(const cJSON *json)
{
    g_autofree char *text = cJSON_PrintUnformatted(json);
    return (int64_t)strlen(text);
}

static int64_t whole_size(const struct td_metric_result *metric)
{
    g_autoptr(cJSON) json = td_metric_json(metric);
    return size_of_json(json);
}

/* A text takes room only once. Equal texts of a result have one address. */
static int64_t brief_size(const struct td_metric_result *metric, GHashTable *seen)
{
    const char *texts[] = {metric->name, metric->scenario, metric->reason};
    size_t size = BRIEF_SIZE;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (texts[i] && g_hash_table_add(seen, (void *)texts[i]))
            size += strlen(texts[i]);
    return (int64_t)size;
}

static bool all_fit(const struct plan *plan)
{
    int64_t room = plan->room;
    for (guint i = 0; i < plan->metrics->len && room >= 0; i++)
        room -= whole_size(plan->metrics->pdata[i]);
    return room >= 0;
}

/* `accept` reads these, and the report lists every one. */
static bool is_failed_or_accepted(const struct td_metric_result *metric)
{
    return td_metric_fails(metric) || metric->verdict == TD_ACCEPTED;
}

/* A report says more of these than a brief holds. A change from zero has no share. */
static bool loses_as_brief(const struct td_metric_result *metric, const struct td_outline *outline)
{
    return g_hash_table_contains(outline->plotted, metric) || metric->deciding_model ||
           metric->let_through_by ||
           (metric->is_gated && metric->figures.is_tested && isnan(metric->figures.low.percent));
}

static void keep_whole_if_room(struct plan *plan, guint i)
{
    if (plan->forms[i] != BRIEF || plan->room <= 0)
        return;
    plan->forms[i] = WHOLE;
    plan->room -= whole_size(plan->metrics->pdata[i]) - BRIEF_SIZE;
}

/* Each step goes through the metrics in the result's order: gated ones first, and worst first. */
static void abridge(struct plan *plan, const struct td_gate_result *result)
{
    struct td_metric_result **metrics = (struct td_metric_result **)plan->metrics->pdata;
    guint count = plan->metrics->len;
    g_autoptr(td_outline) outline = td_outline_new(result, TD_OUTLINE_SHORT);
    for (guint i = 0; i < count; i++) {
        plan->forms[i] = g_hash_table_contains(outline->featured, metrics[i]) ? WHOLE : OMITTED;
        plan->room -= plan->forms[i] == WHOLE ? whole_size(metrics[i]) : 0;
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < count; i++) {
        bool is_needed = metrics[i]->is_gated || is_failed_or_accepted(metrics[i]);
        if (plan->forms[i] == OMITTED && (is_needed || plan->room > 0)) {
            plan->forms[i] = BRIEF;
            plan->room -= brief_size(metrics[i], seen);
        }
    }
    for (guint i = 0; i < count; i++)
        if (is_failed_or_accepted(metrics[i]))
            keep_whole_if_room(plan, i);
    for (guint i = 0; i < count; i++)
        if (loses_as_brief(metrics[i], outline))
            keep_whole_if_room(plan, i);
}

static void say_what_is_left_out(cJSON *head, const struct plan *plan)
{
    cJSON *abridged = cJSON_AddObjectToObject(head, "abridged");
    cJSON *briefs = cJSON_AddNumberToObject(abridged, "brief_metrics", 0);
    cJSON *omitted = cJSON_AddObjectToObject(abridged, "omitted_metrics");
    for (guint i = 0; i < plan->metrics->len; i++) {
        if (plan->forms[i] == WHOLE)
            continue;
        const struct td_metric_result *metric = plan->metrics->pdata[i];
        const char *verdict = td_verdict_name(metric->verdict);
        cJSON *tally = plan->forms[i] == BRIEF ? briefs : cJSON_GetObjectItem(omitted, verdict);
        if (!tally)
            tally = cJSON_AddNumberToObject(omitted, verdict, 0);
        cJSON_SetNumberHelper(tally, tally->valuedouble + 1);
    }
}

static struct td_brief_metric brief_of(const struct td_metric_result *metric)
{
    const struct td_figures *figures = &metric->figures;
    return (struct td_brief_metric){.name = metric->name,
                                    .scenario = metric->scenario,
                                    .verdict = td_verdict_name(metric->verdict),
                                    .reason = metric->reason,
                                    .unit = metric->unit,
                                    .is_gated = metric->is_gated,
                                    .baseline_runs = metric->runs[TD_ROLE_BASELINE],
                                    .candidate_runs = metric->runs[TD_ROLE_CANDIDATE],
                                    .baseline = (float)figures->baseline,
                                    .candidate = (float)figures->candidate,
                                    .change_percent = (float)figures->change.percent,
                                    .low_percent = (float)figures->low.percent,
                                    .high_percent = (float)figures->high.percent,
                                    .detectable_percent = (float)figures->detectable.percent};
}

/* This order puts equal texts side by side, where they compress best. */
static int by_name_and_scenario(const void *a, const void *b)
{
    const struct td_brief_metric *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    return order ? order : strcmp(first->scenario, second->scenario);
}

static char *json_of(const cJSON *head, const GPtrArray *metrics)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    g_assert(out);
    td_write_result_json(out, head, metrics, 0, NULL);
    fclose(out);
    return text;
}

static GPtrArray *take_flame_graphs(const GPtrArray *explanations, struct plan *plan)
{
    GPtrArray *graphs = g_ptr_array_new();
    for (guint i = 0; i < MIN(explanations->len, TD_STORED_GRAPHS); i++) {
        const struct td_explanation *explanation = explanations->pdata[i];
        char *graph = explanation->light_flame_graph ? explanation->light_flame_graph
                                                     : explanation->flame_graph;
        g_ptr_array_add(graphs, graph);
        plan->room -= graph ? (int64_t)strlen(graph) : 0;
    }
    return graphs;
}

struct td_stored_result *td_stored_result_new(const struct td_gate_result *result)
{
    g_autoptr(cJSON) head = td_result_head_json(result);
    g_autofree enum form *forms = g_new(enum form, result->metrics->len + 1);
    struct plan plan = {result->metrics, forms, BUDGET - size_of_json(head) / HEAD_COMPRESSION};
    GPtrArray *flame_graphs = take_flame_graphs(result->explanations, &plan);
    bool is_whole = all_fit(&plan);
    if (!is_whole) {
        abridge(&plan, result);
        say_what_is_left_out(head, &plan);
    }
    g_autoptr(GPtrArray) whole = g_ptr_array_new();
    GArray *briefs = g_array_new(false, false, sizeof(struct td_brief_metric));
    for (guint i = 0; i < result->metrics->len; i++) {
        struct td_brief_metric brief = brief_of(result->metrics->pdata[i]);
        if (is_whole || forms[i] == WHOLE)
            g_ptr_array_add(whole, result->metrics->pdata[i]);
        else if (forms[i] == BRIEF)
            g_array_append_val(briefs, brief);
    }
    g_array_sort(briefs, by_name_and_scenario);
    struct td_stored_result *stored = g_new(struct td_stored_result, 1);
    *stored = (struct td_stored_result){json_of(head, whole), briefs, flame_graphs};
    return stored;
}

void td_stored_result_free(struct td_stored_result *stored)
{
    free(stored->json);
    g_array_unref(stored->briefs);
    g_ptr_array_unref(stored->flame_graphs);
    g_free(stored);
}
