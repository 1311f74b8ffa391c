#include "store/array.h"

#include "base/json.h"
#include "codec/core/table.h"

#include <inttypes.h>

GString *td_array_new(void)
{
    return g_string_new("{}");
}

static void reopen(GString *array)
{
    g_string_truncate(array, array->len - 1);
    if (array->len > 1)
        g_string_append_c(array, ',');
}

void td_array_add_int(GString *array, int64_t value)
{
    char number[24] = "NULL}";
    if (value != TD_NULL)
        g_snprintf(number, sizeof number, "%" PRId64 "}", value);
    reopen(array);
    g_string_append(array, number);
}

void td_array_add_text(GString *array, struct td_bytes text)
{
    if (!text.data) {
        td_array_add_int(array, TD_NULL);
        return;
    }
    reopen(array);
    g_string_append_c(array, '"');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\')
            g_string_append_c(array, '\\');
        g_string_append_c(array, (char)text.data[i]);
    }
    g_string_append(array, "\"}");
}

void td_array_add_double(GString *array, double value)
{
    g_autoptr(cJSON) number = cJSON_CreateNumber(value);
    g_autofree char *text = cJSON_PrintUnformatted(number); /* JSON's null is an array's too */
    reopen(array);
    g_string_append_printf(array, "%s}", text);
}

GString *td_array_of_ints(const GArray *values)
{
    GString *array = td_array_new();
    for (guint i = 0; i < values->len; i++)
        td_array_add_int(array, g_array_index(values, int64_t, i));
    return array;
}

GString *td_array_of_texts(const GPtrArray *texts)
{
    GString *array = td_array_new();
    for (guint i = 0; i < texts->len; i++)
        td_array_add_text(array, td_str(texts->pdata[i]));
    return array;
}

bool td_array_next_int(const char **text, int64_t *value)
{
    if (**text != '{' && **text != ',')
        return false;
    const char *start = *text + 1;
    char *end = NULL;
    *value = g_ascii_strtoll(start, &end, 10);
    *text = end;
    return end != start;
}
