#include "export/page.h"

#include "export/stacks.h"
#include "store/outcome.h"

#include <inttypes.h>

const char *td_page_file_text(const struct td_page_file *files, const char *name)
{
    while (files->name && !g_str_equal(files->name, name))
        files++;
    return files->text;
}

static const char *page_file(const char *name)
{
    return td_page_file_text(td_page_files, name);
}

struct blank {
    const char *name, *text;
};

/* Replaces each {{name}} in a file. What is put in is not scanned again. */
static char *fill(const char *file, const struct blank *blanks, size_t count)
{
    GString *html = g_string_new(NULL);
    struct td_bytes rest = td_str(page_file(file)), before, name;
    while (td_bytes_split(rest, "{{", &before, &rest) && td_bytes_split(rest, "}}", &name, &rest)) {
        g_string_append_printf(html, "%.*s", TD_BYTES_ARG(before));
        for (size_t i = 0; i < count; i++)
            if (td_bytes_is(name, blanks[i].name))
                g_string_append(html, blanks[i].text);
    }
    return g_string_free(g_string_append(html, (const char *)rest.data), false);
}

/* As a content security policy names an inline script or style. */
static char *digest_of(const char *text)
{
    uint8_t digest[32];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

static char *escaped(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_markup_escape_text(valid, -1);
}

/* `more` gets a block, so that its names cannot clash with ours. */
static char *whole_script(const char *more)
{
    static const char *const files[] = {"words",    "tree",  "frames", "view",  "fragment",
                                        "canvas",   "moves", "tip",    "table", "notes",
                                        "controls", "graph", "page"};
    GString *script = g_string_new("\"use strict\";\n");
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        g_string_append(script, page_file(files[i]));
    if (more)
        g_string_append_printf(script, "{\n%s}\n", more);
    return g_string_free(script, false);
}

char *td_page_html(const struct td_page *page)
{
    g_autofree char *title = escaped(page->title);
    g_autofree char *subtitle = escaped(page->subtitle);
    g_autofree char *style = g_strconcat(page_file("style"), page_file("flame"), page->style, NULL);
    g_autofree char *script = whole_script(page->script);
    g_autofree char *style_digest = digest_of(style);
    g_autofree char *script_digest = digest_of(script);
    const char *requests =
        page->navigation ? "form-action 'self'; connect-src 'self'" : "form-action 'none'";
    const struct blank blanks[] = {{"title", title},
                                   {"requests", requests},
                                   {"navigation", page->navigation ? page->navigation : ""},
                                   {"subtitle", subtitle},
                                   {"body", page->body},
                                   {"style", style},
                                   {"style_digest", style_digest},
                                   {"script", script},
                                   {"script_digest", script_digest}};
    return fill("document", blanks, G_N_ELEMENTS(blanks));
}

/* Four numbers per node, callers first: depth, name, and its own weight on each side. Printed
 * here, because a cJSON item for each would take far more memory than the profile. */
static char *nodes_json(const struct td_calls *profile, uint32_t root)
{
    GString *json = g_string_new(NULL);
    for (uint32_t node = root; node; node = td_calls_next(profile, node)) {
        const struct td_call *call = &profile->nodes.items[node];
        g_string_append_printf(json, "%c%" PRIu32 ",%" PRIu32 ",%" PRId64 ",%" PRId64,
                               node == root ? '[' : ',', call->depth, call->name,
                               call->self[TD_CANDIDATE], call->self[TD_BASELINE]);
    }
    return g_string_free(g_string_append_c(json, ']'), false);
}

/* The position of each node, in the same order. */
static char *node_positions_json(const struct td_calls *profile, uint32_t root)
{
    GString *json = g_string_new(NULL);
    for (uint32_t node = root; node; node = td_calls_next(profile, node))
        g_string_append_printf(json, "%c%" PRIu32, node == root ? '[' : ',',
                               profile->nodes.items[node].position);
    return g_string_free(g_string_append_c(json, ']'), false);
}

/* Three numbers each: the file's name, the line, and whether the function is inlined. */
static char *positions_json(const struct td_calls *profile)
{
    GString *json = g_string_new(NULL);
    for (uint32_t i = 0; i < td_dict_count(&profile->positions); i++) {
        const struct td_position *position = td_calls_position_at(profile, i);
        g_string_append_printf(json, "%c[%" PRIu32 ",%" PRId64 ",%" PRIu32 "]", i ? ',' : '[',
                               position->file, position->line, position->is_inlined);
    }
    return g_string_free(g_string_append_c(json, ']'), false);
}

static cJSON *event_json(const struct td_calls *profile, const struct td_calls_event *event)
{
    cJSON *json = cJSON_CreateObject();
    g_autofree char *nodes = nodes_json(profile, event->root);
    cJSON_AddStringToObject(json, "name", event->name);
    cJSON_AddStringToObject(json, "unit", td_calls_unit(event->name));
    cJSON_AddNumberToObject(json, "runs", event->runs[TD_CANDIDATE]);
    cJSON_AddNumberToObject(json, "baselineRuns", event->runs[TD_BASELINE]);
    cJSON_AddRawToObject(json, "nodes", nodes);
    if (td_dict_count(&profile->positions) > 1) {
        g_autofree char *positions = node_positions_json(profile, event->root);
        cJSON_AddRawToObject(json, "positions", positions);
    }
    return json;
}

char *td_flame_graph_json(const struct td_calls *profile, const char *name)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", name);
    cJSON *names = cJSON_AddArrayToObject(json, "names");
    for (uint32_t i = 0; i < td_dict_count(&profile->names); i++)
        cJSON_AddItemToArray(names, cJSON_CreateStringReference(td_calls_text(profile, i)));
    g_autofree char *positions = positions_json(profile);
    cJSON_AddRawToObject(json, "positions", positions);
    cJSON *losses = cJSON_AddArrayToObject(json, "losses");
    for (int side = 0; side < TD_SIDES; side++)
        cJSON_AddItemToArray(
            losses, cJSON_CreateString(profile->losses[side] ? profile->losses[side] : ""));
    cJSON *events = cJSON_AddArrayToObject(json, "events");
    TD_VEC_EACH(event, &profile->events)
        cJSON_AddItemToArray(events, event_json(profile, event));
    return cJSON_PrintUnformatted(json);
}

char *td_flame_graph_of_json(const char *text)
{
    /* Without a "<", no name can end the script element that holds the data. */
    g_autoptr(GString) data = g_string_new(NULL);
    for (const char *at = text; *at; at++)
        *at == '<' ? g_string_append(data, "\\u003c") : g_string_append_c(data, *at);
    return fill("widget", &(struct blank){"data", data->str}, 1);
}

char *td_flame_graph_html(const struct td_calls *profile, const char *name)
{
    g_autofree char *json = td_flame_graph_json(profile, name);
    return td_flame_graph_of_json(json);
}

static void append_setting(GString *link, const char *key, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(link, "%s=", key);
    g_string_append_uri_escaped(link, value, NULL, false);
    g_string_append_c(link, '&');
}

char *td_flame_link(const struct td_flame_target *target)
{
    g_autofree char *function = td_frame_label(target->function, target->library);
    GString *link = g_string_new("#");
    append_setting(link, "graph", target->graph ? target->graph : "");
    append_setting(link, "event", target->event);
    append_setting(link, "process", target->process);
    append_setting(link, "function", function);
    return g_string_free(g_string_append(link, "direction=callers"), false);
}
