#include "gate/report/waits.h"

/* cJSON prints NaN as null. */
static void fill_shift(cJSON *json, struct td_shift shift)
{
    cJSON_AddNumberToObject(json, "baseline", shift.baseline);
    cJSON_AddNumberToObject(json, "candidate", shift.candidate);
    cJSON_AddNumberToObject(json, "change", shift.change);
    cJSON_AddNumberToObject(json, "noise", shift.noise);
    cJSON_AddBoolToObject(json, "stands_out", shift.stands_out);
}

static void fill_waker(cJSON *json, const struct td_waker_names *waker)
{
    cJSON_AddStringToObject(json, "kind", td_waker_kind_name(waker->kind));
    td_json_add_text_or_null(json, "process", waker->process);
    td_json_add_text_or_null(json, "thread", waker->thread);
    td_json_add_text_or_null(json, "slice", waker->slice);
}

static void fill_waited_for(cJSON *json, const struct td_waited_for *wait)
{
    fill_waker(json, &wait->waker);
    if (wait->origin.kind == TD_WAKER_NONE)
        cJSON_AddNullToObject(json, "origin");
    else
        fill_waker(cJSON_AddObjectToObject(json, "origin"), &wait->origin);
    fill_shift(json, wait->time);
}

const char *td_wait_subject_name(enum td_wait_subject subject)
{
    static const char *const subjects[] = {
        [TD_SUBJECT_SLICE] = "slice",         [TD_SUBJECT_STARTUP] = "startup",
        [TD_SUBJECT_FRAME] = "frame",         [TD_SUBJECT_FRAME_P50] = "frame_p50",
        [TD_SUBJECT_FRAME_P90] = "frame_p90", [TD_SUBJECT_FRAME_P99] = "frame_p99",
        [TD_SUBJECT_DEFINED] = "defined"};
    return subjects[subject];
}

static cJSON *split_json(const struct td_waits *waits)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "subject", td_wait_subject_name(waits->subject));
    cJSON_AddStringToObject(json, "name", waits->name);
    td_json_add_text_or_null(json, "process", waits->process);
    cJSON_AddStringToObject(json, "per", waits->is_total ? "run" : "instance");
    fill_shift(cJSON_AddObjectToObject(json, "count"), waits->count);
    fill_shift(cJSON_AddObjectToObject(json, "whole"), waits->whole);
    fill_shift(cJSON_AddObjectToObject(json, "waiting"), waits->waiting);
    cJSON_AddBoolToObject(json, "grew_as_metric", waits->is_the_metric);
    cJSON *parts = cJSON_AddObjectToObject(json, "parts");
    for (enum td_wait_part part = 0; part < TD_WAIT_PARTS; part++)
        fill_shift(cJSON_AddObjectToObject(parts, td_wait_part_name(part)), waits->parts[part]);
    return json;
}

cJSON *td_waits_json(const struct td_waits *waits, const char *metric)
{
    if (!waits)
        return cJSON_CreateNull();
    cJSON *json = cJSON_CreateObject();
    td_json_add_text_if_any(json, "metric", metric);
    cJSON_AddItemToObject(json, "split", waits->subject ? split_json(waits) : cJSON_CreateNull());

    cJSON *list = cJSON_AddArrayToObject(json, "waited_for");
    for (guint i = 0; i < waits->waited_for->len; i++)
        fill_waited_for(td_json_append_object(list),
                        &g_array_index(waits->waited_for, struct td_waited_for, i));

    list = cJSON_AddArrayToObject(json, "cpu_frequency");
    for (guint i = 0; i < waits->cpus->len; i++) {
        const struct td_cpu_shift *cpu = &g_array_index(waits->cpus, struct td_cpu_shift, i);
        cJSON *item = td_json_append_object(list);
        cJSON_AddNumberToObject(item, "cpu", cpu->cpu);
        fill_shift(item, cpu->khz);
    }
    cJSON_AddNumberToObject(json, "cpu_frequency_share", waits->clock_share);

    list = cJSON_AddArrayToObject(json, "other_load");
    for (guint i = 0; i < waits->loads->len; i++) {
        const struct td_load_shift *load = &g_array_index(waits->loads, struct td_load_shift, i);
        cJSON *item = td_json_append_object(list);
        cJSON_AddStringToObject(item, "process", load->process);
        fill_shift(item, load->cpu_time);
    }

    td_json_add_texts(json, "notes", waits->notes);
    return json;
}
