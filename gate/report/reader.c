#include "gate/report/reader.h"

#include "gate/result/runs.h"

static int64_t count_of(const cJSON *item)
{
    double number = cJSON_GetNumberValue(item);
    return number > 0 && number < 0x1p53 ? (int64_t)number : 0;
}

int64_t td_read_count(const cJSON *json, const char *name)
{
    return count_of(td_member(json, name));
}

const char *td_read_text(struct td_result_reader *in, const cJSON *json, const char *name)
{
    return td_result_text(in->result, td_json_text(json, name));
}

static const char *keep_label(struct td_result_reader *in, const char *text)
{
    return td_result_text(in->result, text ? text : "");
}

const char *td_read_label(struct td_result_reader *in, const cJSON *json, const char *name)
{
    return keep_label(in, td_json_text(json, name));
}

const char *td_keep_words(struct td_result_reader *in, const char *text)
{
    const char *words = keep_label(in, text);
    for (const char *at = words; *at; at++)
        if (g_ascii_iscntrl(*at))
            in->fault = "a control character in a unit or a note";
    return words;
}

void td_read_texts(struct td_result_reader *in, const cJSON *json, const char *name,
                   GPtrArray *texts)
{
    TD_EACH_JSON(item, json, name)
        g_ptr_array_add(texts, (void *)keep_label(in, cJSON_GetStringValue(item)));
}

void td_read_ids(const cJSON *json, const char *name, GArray *ids)
{
    TD_EACH_JSON(item, json, name)
        g_array_append_vals(ids, &(int64_t){count_of(item)}, 1);
}

struct td_run td_read_run(struct td_result_reader *in, const cJSON *json)
{
    return (struct td_run){.id = td_read_count(json, "run_id"),
                           .build = td_read_label(in, json, "build"),
                           .scenario = td_read_label(in, json, "scenario"),
                           .model = td_read_label(in, json, "model"),
                           .device = td_read_label(in, json, "device"),
                           .label = td_read_text(in, json, "run"),
                           .left_out_reason = td_read_text(in, json, "reason")};
}

static enum td_verdict verdict_named(struct td_result_reader *in, const char *name)
{
    enum td_verdict verdict = TD_REGRESSION;
    TD_READ_ENUM(in, verdict, name, td_verdict_name, TD_IMPROVEMENT, TD_REGRESSION);
    return verdict;
}

static struct td_change read_change(const cJSON *json, const char *amount, const char *percent)
{
    return (struct td_change){td_read_figure(json, amount), td_read_figure(json, percent)};
}

static struct td_figures read_figures(const cJSON *json)
{
    return (struct td_figures){.baseline = td_read_figure(json, "baseline"),
                               .candidate = td_read_figure(json, "candidate"),
                               .change = read_change(json, "change", "change_percent"),
                               .two_peaked = td_read_flag(json, "two_peaked"),
                               .is_tested = td_member(json, "p") != NULL,
                               .low = read_change(json, "low", "low_percent"),
                               .high = read_change(json, "high", "high_percent"),
                               .detectable = read_change(json, "detectable", "detectable_percent"),
                               .p = td_read_figure(json, "p")};
}

/* NULL where they were not stored, as by format 1. */
static const int64_t *read_run_ids(struct td_result_reader *in, const cJSON *json, const char *name,
                                   size_t count)
{
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
    td_read_ids(json, name, ids);
    return ids->len == count ? td_result_keep_run_ids(in->result, ids) : NULL;
}

static struct td_model_result *read_model(struct td_result_reader *in, const cJSON *json)
{
    static const char *const values[] = {"baseline_values", "candidate_values"};
    static const char *const run_ids[] = {"baseline_run_ids", "candidate_run_ids"};
    size_t count = 0;
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        count += (size_t)cJSON_GetArraySize(td_member(json, values[side]));
    struct td_model_result *model = g_malloc(sizeof *model + count * sizeof(double));
    *model = (struct td_model_result){.model = td_read_label(in, json, "model"),
                                      .figures = read_figures(json)};
    if (model->figures.is_tested)
        model->verdict = verdict_named(in, td_json_text(json, "verdict"));
    double *next = model->storage;
    for (int side = 0; side < TD_COMPARED_GROUPS; side++) {
        double *first = next;
        TD_EACH_JSON(value, json, values[side])
            *next++ = cJSON_GetNumberValue(value);
        model->sides[side] = (struct td_group){first, (size_t)(next - first)};
        model->run_ids[side] = read_run_ids(in, json, run_ids[side], model->sides[side].count);
    }
    if (!model->run_ids[TD_ROLE_BASELINE] && td_model_has_baseline(model))
        model->run_ids[TD_ROLE_CANDIDATE] = NULL;
    if (model->sides[TD_ROLE_CANDIDATE].count == 0)
        in->fault = "a model without values";
    return model;
}

static void read_metric(struct td_result_reader *in, const cJSON *json)
{
    struct td_metric_result *metric = td_result_add_metric(
        in->result, td_read_label(in, json, "name"), td_read_label(in, json, "scenario"),
        td_keep_words(in, td_json_text(json, "unit")));
    metric->direction = td_direction_named(td_read_label(in, json, "direction"));
    metric->is_gated = td_read_flag(json, "gated");
    metric->verdict = verdict_named(in, td_json_text(json, "verdict"));
    metric->reason = td_read_text(in, json, "reason");
    metric->more_runs = (size_t)td_read_count(json, "more_runs");
    metric->runs[TD_ROLE_BASELINE] = (size_t)td_read_count(json, "baseline_runs");
    metric->runs[TD_ROLE_CANDIDATE] = (size_t)td_read_count(json, "candidate_runs");
    metric->figures = read_figures(json);
    metric->is_past_budget = td_read_flag(json, "past_budget");
    metric->let_through_by = td_read_text(in, json, "let_through_by");
    metric->budget = td_read_figure(json, "budget");
    TD_EACH_JSON(item, json, "models") {
        struct td_model_result *model = read_model(in, item);
        g_ptr_array_add(metric->models, model);
        if (g_strcmp0(model->model, td_json_text(json, "deciding_model")) == 0)
            metric->deciding_model = model;
    }
}

static struct td_change change_of(double percent, double baseline)
{
    return (struct td_change){percent / 100 * fabs(baseline), percent};
}

void td_read_brief_metric(struct td_result_reader *in, const struct td_brief_metric *brief)
{
    struct td_metric_result *metric =
        td_result_add_metric(in->result, keep_label(in, brief->name),
                             keep_label(in, brief->scenario), td_keep_words(in, brief->unit));
    metric->is_brief = true;
    metric->direction = brief->detectable_percent < 0 ? TD_HIGHER_IS_BETTER : TD_LOWER_IS_BETTER;
    metric->is_gated = brief->is_gated;
    metric->verdict = verdict_named(in, brief->verdict);
    metric->reason = td_result_text(in->result, brief->reason);
    metric->runs[TD_ROLE_BASELINE] = brief->baseline_runs;
    metric->runs[TD_ROLE_CANDIDATE] = brief->candidate_runs;
    double baseline = brief->baseline, candidate = brief->candidate;
    metric->figures =
        (struct td_figures){.baseline = baseline,
                            .candidate = candidate,
                            .change = {candidate - baseline, brief->change_percent},
                            .is_tested = !isnan(brief->low_percent),
                            .low = change_of(brief->low_percent, baseline),
                            .high = change_of(brief->high_percent, baseline),
                            .detectable = change_of(brief->detectable_percent, baseline),
                            .p = NAN};
}

static void read_side(struct td_result_reader *in, const cJSON *json, struct td_side_summary *side)
{
    td_read_texts(in, json, "builds", side->builds);
    side->runs = (size_t)td_read_count(json, "runs");
}

static void read_baseline(struct td_result_reader *in, const cJSON *json)
{
    struct td_baseline_choice *choice =
        td_baseline_choice_add(in->result->baselines, td_read_label(in, json, "scenario"),
                               td_read_label(in, json, "model"));
    choice->metric = td_read_text(in, json, "metric");
    td_read_texts(in, json, "builds", choice->builds);
    TD_READ_ENUM(in, choice->basis, td_json_text(json, "basis"), td_basis_name, TD_BASIS_NONE,
                 TD_BASIS_ACCEPTANCE);
    choice->reason = td_read_label(in, json, "reason");
    choice->unmeasured_commits =
        td_member(json, "unmeasured_commits") ? (int)td_read_count(json, "unmeasured_commits") : -1;
}

static void read_reruns(struct td_result_reader *in, const cJSON *json)
{
    in->result->more_runs = (size_t)td_read_count(json, "more_runs");
    in->result->reruns = g_array_new(false, false, sizeof(struct td_rerun));
    TD_EACH_JSON(item, json, "rerun") {
        struct td_rerun rerun = {td_read_label(in, item, "scenario"),
                                 td_read_label(in, item, "model"),
                                 (size_t)td_read_count(item, "more_runs")};
        g_array_append_val(in->result->reruns, rerun);
    }
}

static void read_listed_run(struct td_result_reader *in, const cJSON *json,
                            struct td_listed_run *(*list)(struct td_gate_result *,
                                                          const struct td_run *))
{
    struct td_run run = td_read_run(in, json);
    struct td_listed_run *listed = list(in->result, &run);
    if (td_member(json, "trace_ids"))
        td_read_ids(json, "trace_ids", td_listed_run_traces(listed));
}

void td_read_result(struct td_result_reader *in, const cJSON *json)
{
    struct td_gate_result *result = in->result;
    result->verdict = verdict_named(in, td_json_text(json, "verdict"));
    result->only_budgets = td_read_flag(json, "only_budgets");
    result->false_alarm_percent = td_read_figure(json, "false_alarm_percent");
    read_side(in, td_member(json, "baseline"), &result->baseline);
    read_side(in, td_member(json, "candidate"), &result->candidate);
    read_side(in, td_member(json, "history"), &result->history);
    if (td_member(json, "rerun"))
        read_reruns(in, json);
    TD_EACH_JSON(item, json, "baselines")
        read_baseline(in, item);
    TD_EACH_JSON(item, json, "warnings")
        td_result_warn(result, "%s", keep_label(in, cJSON_GetStringValue(item)));
    TD_EACH_JSON(item, json, "runs")
        read_listed_run(in, item, td_result_list_run);
    TD_EACH_JSON(item, json, "left_out")
        read_listed_run(in, item, td_result_leave_out);
    TD_EACH_JSON(item, json, "explanations")
        td_read_explanation(in, item);
    TD_EACH_JSON(item, json, "metrics")
        read_metric(in, item);
    if (!cJSON_IsArray(td_member(json, "metrics")))
        in->fault = "no list of metrics";
}
