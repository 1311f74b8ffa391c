#include "base/links.h"

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

static const char *slash_after(const char *root)
{
    return g_str_has_suffix(root, "/") ? "" : "/";
}

static char *link_to_id(const char *root, const char *kind, int64_t id)
{
    return root ? g_strdup_printf("%s%s%s/%" PRId64, root, slash_after(root), kind, id) : NULL;
}

char *td_link_to_verdict(const char *root, int64_t verdict_id)
{
    return link_to_id(root, "verdicts", verdict_id);
}

char *td_link_to_trace(const char *root, int64_t trace_id)
{
    return link_to_id(root, "traces", trace_id);
}

static bool is_only_dots(const char *text)
{
    return *text && !text[strspn(text, ".")];
}

char *td_path_of_metric(const char *metric)
{
    g_autofree char *encoded = g_uri_escape_string(metric, NULL, false);
    return g_strconcat("metrics/", is_only_dots(metric) ? ".." : "", encoded, NULL);
}

const char *td_metric_in_path(const char *decoded)
{
    return is_only_dots(decoded) && strlen(decoded) > 2 ? decoded + 2 : decoded;
}

char *td_link_to_history(const char *root, const struct td_history_target *target)
{
    if (!root)
        return NULL;
    const struct {
        const char *name, *value;
    } parameters[] = {{"project", target->project},
                      {"branch", target->branch},
                      {"scenario", target->scenario},
                      {"model", target->model},
                      {"build", target->build}};
    GString *link = g_string_new(root);
    g_autofree char *path = td_path_of_metric(target->metric);
    g_string_append_printf(link, "%s%s", slash_after(root), path);
    char separator = '?';
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        if (!parameters[i].value)
            continue;
        g_string_append_printf(link, "%c%s=", separator, parameters[i].name);
        g_string_append_uri_escaped(link, parameters[i].value, NULL, false);
        separator = '&';
    }
    return g_string_free(link, false);
}
