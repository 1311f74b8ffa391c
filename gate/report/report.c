#include "gate/report/formats.h"
#include "gate/report/json.h"

static void write_json(FILE *out, const struct td_gate_result *result)
{
    g_autoptr(cJSON) head = td_result_head_json(result);
    td_write_result_json(out, head, result->metrics, result->verdict_id, result->links_root);
    fputc('\n', out);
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
