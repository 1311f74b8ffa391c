#include "server/api/judgement.h"

#include "gate/options.h"
#include "gate/report/json.h"
#include "gate/report/report.h"

#include <inttypes.h>

/* The first is the default. */
static const struct td_answer_format {
    const char *name, *content_type;
} formats[] = {
    {"json", "application/json"},         {"markdown", "text/markdown; charset=utf-8"},
    {"junit", "application/xml"},         {"text", "text/plain; charset=utf-8"},
    {"html", "text/html; charset=utf-8"},
};

const struct td_answer_format *td_answer_format_of(const struct td_request *request,
                                                   struct td_error *err)
{
    const char *name = td_request_parameter(request, "format");
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (!name || !*name || g_str_equal(name, formats[i].name))
            return &formats[i];
    td_fail(err, TD_E_USAGE, "format takes json, markdown, junit, text or html");
    return NULL;
}

static void add_number(cJSON *headers, const char *name, int64_t number)
{
    g_autofree char *text = g_strdup_printf("%" PRId64, number);
    cJSON_AddStringToObject(headers, name, text);
}

static void begin(const struct td_answer_format *format, enum td_exit status, cJSON *headers)
{
    cJSON_AddStringToObject(headers, "Content-Type", format->content_type);
    add_number(headers, "Tracedock-Exit-Status", status);
}

void td_write_judgement(const struct td_answer_format *format, const struct td_gate_result *result,
                        FILE *body, cJSON *headers)
{
    begin(format, td_gate_exit_status(result->verdict), headers);
    cJSON_AddStringToObject(headers, "Tracedock-Verdict", td_verdict_name(result->verdict));
    if (result->verdict_id)
        add_number(headers, "Tracedock-Verdict-Id", result->verdict_id);
    if (result->reruns)
        add_number(headers, "Tracedock-More-Runs", (int64_t)result->more_runs);
    if (!g_str_equal(format->name, "html")) {
        td_report_writer_of(format->name)(body, result);
        return;
    }
    /* A file to keep with the build. The verdict's page is the one to look at here. */
    cJSON_AddStringToObject(headers, "Content-Disposition", "attachment; filename=\"gate.html\"");
    g_autofree char *html = td_report_html(result);
    fputs(html, body);
}

void td_write_calibration(const struct td_answer_format *format,
                          const struct td_calibration *calibration, FILE *body, cJSON *headers)
{
    begin(format, TD_EXIT_DONE, headers);
    if (g_str_equal(format->name, "text")) {
        td_report_calibration(body, calibration);
        return;
    }
    g_autoptr(cJSON) json = td_calibration_json(calibration);
    td_answer_print_json(body, json);
}
