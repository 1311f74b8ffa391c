#include "codec/core/config.h"

#include "base/texts.h"

#include <glib.h>

#define CONFIG_COLUMNS(X) \
    X(TEXT, source)       \
    X(JSON, config)       \
    X(TEXT, comparable)
TD_TABLE(recording_config, TD_ROWS, CONFIG_COLUMNS);

enum {
    DIGEST_ROOM = 128, /* for what stands in for the end of a text that is too long */
};

/* Frees `texts`. */
static char *join_sorted(GPtrArray *texts, const char *separator)
{
    td_sort_texts(texts);
    GString *joined = g_string_new(NULL);
    for (unsigned i = 0; i < texts->len; i++)
        if (!i || strcmp(texts->pdata[i - 1], texts->pdata[i]) != 0)
            g_string_append_printf(joined, "%s%s", i ? separator : "", (char *)texts->pdata[i]);
    g_ptr_array_unref(texts);
    return g_string_free(joined, false);
}

/* With no semicolon, so that the whole can be split again. */
static char *scalar_text(const cJSON *value)
{
    g_autofree char *text =
        cJSON_IsString(value) ? g_strdup(value->valuestring) : cJSON_PrintUnformatted(value);
    return g_uri_escape_string(text, " !\"#$&'()*+,/:<=>?@[\\]^`{|}", true);
}

static char *value_text(const cJSON *value)
{
    if (!cJSON_IsArray(value))
        return scalar_text(value);
    GPtrArray *items = g_ptr_array_new_with_free_func(g_free);
    for (const cJSON *item = value->child; item; item = item->next)
        g_ptr_array_add(items, scalar_text(item));
    return join_sorted(items, ",");
}

static char *comparable_text(const cJSON *settings)
{
    GPtrArray *pairs = g_ptr_array_new_with_free_func(g_free);
    for (const cJSON *value = settings->child; value; value = value->next) {
        if (cJSON_IsNull(value) || cJSON_IsFalse(value) || (cJSON_IsArray(value) && !value->child))
            continue;
        g_autofree char *text = value_text(value);
        g_ptr_array_add(pairs, g_strdup_printf("%s=%s", value->string, text));
    }
    g_autofree char *text = join_sorted(pairs, "; ");
    if (strlen(text) <= TD_MAX_TEXT)
        return g_steal_pointer(&text);

    /* Cut without a digest, texts that differ near their ends would be equal. */
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    *g_utf8_prev_char(text + TD_MAX_TEXT - DIGEST_ROOM) = '\0';
    return g_strdup_printf("%s; sha256=%s", text, digest);
}

void td_config_write(struct td_trace *trace, const char *source, const cJSON *config,
                     const cJSON *comparable)
{
    g_autofree char *json = cJSON_PrintUnformatted(config);
    g_autofree char *text = comparable_text(comparable);
    TD_ADD_ROW(trace, recording_config, td_str(source), td_str(json), td_str(text));
}
