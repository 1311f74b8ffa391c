#include "gate/report/formats.h"
#include "gate/report/json.h"

static void write_json(FILE *out, const struct td_gate_result *result)
{
    g_autoptr(cJSON) json = td_result_json(result);
    g_autofree char *text = cJSON_PrintUnformatted(json);
    fprintf(out, "%s\n", text);
}

static const struct {
    const char *name;
    td_report_writer *write;
} formats[] = {
    {"text", td_write_text},
    {"json", write_json},
    {"markdown", td_write_markdown},
    {"junit", td_write_junit},
};

td_report_writer *td_report_writer_of(const char *format)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_str_equal(formats[i].name, format))
            return formats[i].write;
    return NULL;
}
