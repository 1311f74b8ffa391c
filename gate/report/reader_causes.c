/* The reverse of causes_json.c and waits_json.c. */
#include "gate/report/causes.h"
#include "gate/report/reader.h"
#include "gate/report/waits.h"

static struct td_shift read_shift(const cJSON *json)
{
    return (struct td_shift){.baseline = td_read_figure(json, "baseline"),
                             .candidate = td_read_figure(json, "candidate"),
                             .change = td_read_figure(json, "change"),
                             .noise = td_read_figure(json, "noise"),
                             .stands_out = td_read_flag(json, "stands_out")};
}

static struct td_waker_names read_waker(struct td_result_reader *in, const cJSON *json)
{
    struct td_waker_names waker = {.process = td_read_text(in, json, "process"),
                                   .thread = td_read_text(in, json, "thread"),
                                   .slice = td_read_text(in, json, "slice")};
    TD_READ_ENUM(in, waker.kind, td_json_text(json, "kind"), td_waker_kind_name, TD_WAKER_NONE,
                 TD_WAKER_CPU);
    return waker;
}

static void read_split(struct td_result_reader *in, const cJSON *json, struct td_waits *waits)
{
    TD_READ_ENUM(in, waits->subject, td_read_label(in, json, "subject"), td_wait_subject_name,
                 TD_SUBJECT_SLICE, TD_SUBJECT_DEFINED);
    waits->name = td_read_label(in, json, "name");
    waits->process = td_read_text(in, json, "process");
    waits->is_total = g_strcmp0(td_json_text(json, "per"), "run") == 0;
    waits->is_the_metric = td_read_flag(json, "grew_as_metric");
    waits->count = read_shift(td_member(json, "count"));
    waits->whole = read_shift(td_member(json, "whole"));
    waits->waiting = read_shift(td_member(json, "waiting"));
    for (enum td_wait_part part = 0; part < TD_WAIT_PARTS; part++)
        waits->parts[part] =
            read_shift(td_member(td_member(json, "parts"), td_wait_part_name(part)));
}

static struct td_waits *read_waits(struct td_result_reader *in, const cJSON *json)
{
    struct td_waits *waits = td_waits_new();
    if (cJSON_IsObject(td_member(json, "split")))
        read_split(in, td_member(json, "split"), waits);
    TD_EACH_JSON(item, json, "waited_for") {
        struct td_waited_for wait = {read_waker(in, item),
                                     read_waker(in, td_member(item, "origin")), read_shift(item)};
        g_array_append_val(waits->waited_for, wait);
    }
    TD_EACH_JSON(item, json, "cpu_frequency") {
        struct td_cpu_shift cpu = {(int)td_read_count(item, "cpu"), read_shift(item)};
        g_array_append_val(waits->cpus, cpu);
    }
    TD_EACH_JSON(item, json, "other_load") {
        struct td_load_shift load = {td_read_label(in, item, "process"), read_shift(item)};
        g_array_append_val(waits->loads, load);
    }
    waits->clock_share = td_read_figure(json, "cpu_frequency_share");
    TD_EACH_JSON(item, json, "notes")
        g_ptr_array_add(waits->notes, g_strdup(td_keep_words(in, cJSON_GetStringValue(item))));
    return waits;
}

static enum td_cost_kind read_kind(struct td_result_reader *in, const cJSON *json)
{
    enum td_cost_kind kind = TD_COST_FUNCTION;
    TD_READ_ENUM(in, kind, td_json_text(json, "kind"), td_cost_kind_name, TD_COST_FUNCTION,
                 TD_COST_ALLOCATION_SITE);
    return kind;
}

static struct td_cost_change read_part(struct td_result_reader *in, const cJSON *json,
                                       enum td_cost_kind kind, const char *measure)
{
    return (struct td_cost_change){.kind = kind,
                                   .measure = measure,
                                   .name = td_read_text(in, json, "name"),
                                   .library = td_read_text(in, json, "library"),
                                   .process = td_read_text(in, json, "process"),
                                   .baseline = td_read_figure(json, "baseline"),
                                   .candidate = td_read_figure(json, "candidate"),
                                   .change = td_read_figure(json, "change"),
                                   .stands_out = td_read_flag(json, "stands_out"),
                                   .old_name = td_read_text(in, json, "renamed_from")};
}

static void read_cause(struct td_result_reader *in, const cJSON *json, struct td_cause *cause)
{
    cause->kind = read_kind(in, json);
    cause->measure = td_read_label(in, json, "measure");
    cause->unit = td_keep_words(in, td_json_text(json, "unit"));
    TD_EACH_JSON(item, json, "parts") {
        struct td_cost_change part = read_part(in, item, cause->kind, cause->measure);
        g_array_append_val(cause->parts, part);
    }
    if (cause->parts->len == 0)
        in->fault = "a cause without parts";
}

/* A lead that is a wait or the device follows from the waits. */
static void read_lead(struct td_result_reader *in, const cJSON *json,
                      struct td_explanation *explanation)
{
    if (!td_member(json, "measure"))
        return;
    struct td_lead *lead = td_explanation_add_lead(explanation);
    lead->part = read_part(in, json, read_kind(in, json), td_read_label(in, json, "measure"));
    lead->metric = td_read_label(in, json, "metric");
    lead->unit = td_keep_words(in, td_json_text(json, "unit"));
    lead->share_percent = td_read_figure(json, "share_percent");
    td_read_texts(in, json, "path", lead->path);
    lead->with_callees = td_read_flag(json, "with_callees");
    lead->callee = td_read_text(in, json, "callee");
    lead->is_only_callee = td_read_flag(json, "callee_only");
    lead->collector_change = fmax(td_read_figure(json, "collector_change"), 0);
    lead->is_alone = td_read_flag(json, "ran_alone");
    lead->is_caller_in_doubt = td_read_flag(json, "caller_in_doubt");
    lead->source_file = td_read_text(in, json, "source_file");
    lead->line = td_read_count(json, "line");
}

static void read_leads(struct td_result_reader *in, const cJSON *json,
                       struct td_explanation *explanation)
{
    read_lead(in, td_member(json, "lead"), explanation);
    TD_EACH_JSON(item, json, "other_leads")
        read_lead(in, item, explanation);
    if (!td_member(json, "lead"))
        explanation->no_function = TD_NOT_SOUGHT;
    else if (td_member(json, "no_function"))
        TD_READ_ENUM(in, explanation->no_function, td_json_text(json, "no_function"),
                     td_no_function_name, TD_NO_GROWTH, TD_NOT_SOUGHT);
}

static void read_typical_run(struct td_result_reader *in, const cJSON *json,
                             struct td_typical_run *typical)
{
    typical->run = td_read_run(in, json);
    typical->value = td_read_figure(json, "value");
    td_read_ids(json, "trace_ids", typical->trace_ids);
}

void td_read_explanation(struct td_result_reader *in, const cJSON *json)
{
    struct td_explanation *explanation = td_explanation_new();
    g_ptr_array_add(in->result->explanations, explanation);
    explanation->scenario = td_read_label(in, json, "scenario");
    explanation->metric = td_read_label(in, json, "metric");
    explanation->model = td_read_label(in, json, "model");
    explanation->is_on_one_model = td_read_flag(json, "on_one_model");
    read_leads(in, json, explanation);
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        read_typical_run(in, td_member(json, td_side_name((enum td_role)side)),
                         &explanation->typical[side]);
    if (cJSON_IsObject(td_member(json, "waits")))
        explanation->waits = read_waits(in, td_member(json, "waits"));
    explanation->waits_metric = td_read_text(in, td_member(json, "waits"), "metric");
    TD_EACH_JSON(item, json, "renames") {
        struct td_cost_change part = read_part(in, item, TD_COST_FUNCTION, "");
        if (part.name && part.old_name)
            g_array_append_val(explanation->renames, part);
    }
    TD_EACH_JSON(item, json, "causes")
        read_cause(in, item, td_explanation_add_cause(explanation));
}
