#include "store/labels.h"

#include "base/json.h"

#include <glib.h>

static const char *canonical_name(const char *name)
{
    return strcmp(name, "recorded-at") == 0 ? "recorded_at" : name;
}

bool td_label_is_standard(const char *name)
{
    static const char *const names[] = {"build",   "scenario", "device", "model",
                                        "branch",  "commit",   "run",    "recorded_at",
                                        "project", "parts",    NULL};
    return g_strv_contains(names, canonical_name(name));
}

/* Seconds or milliseconds since 1970, which for this century cannot be confused. */
static GDateTime *parse_unix_time(const char *text)
{
    char *end = NULL;
    double value = g_ascii_strtod(text + (*text == '@'), &end);
    double seconds = value >= 1e11 ? value / 1000 : value;
    if (*end || !(seconds >= 1e8 && seconds < 1e10))
        return NULL;
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    return g_date_time_add_seconds(epoch, seconds);
}

static GDateTime *parse_iso_time(const char *text)
{
    /* Also takes what `date` and Git print: "2026-03-01 12:00:00 +0100", and a date alone. */
    g_autoptr(GString) iso = g_string_ascii_up(g_string_new(text));
    g_string_replace(iso, " UTC", "Z", 1);
    g_string_replace(iso, " +", "+", 1);
    g_string_replace(iso, " -", "-", 1);
    if (!strpbrk(iso->str, "T "))
        g_string_append(iso, "T00:00:00");
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(iso->str, utc);
    return time ? g_date_time_to_utc(time) : NULL;
}

static char *normalise_time(const char *text)
{
    g_autoptr(GDateTime) time = parse_unix_time(text);
    if (!time)
        time = parse_iso_time(text);
    return time && g_date_time_get_year(time) >= 1970 ? g_date_time_format_iso8601(time) : NULL;
}

static bool check_label(const struct td_labels *labels, const char *name, struct td_bytes value,
                        struct td_error *err)
{
    if (!*name || strlen(name) > TD_MAX_LABEL_NAME || !td_is_plain_text(td_str(name)))
        return td_fail(err, TD_E_BAD_LABEL, "a label's name must be 1 to %d bytes of plain text",
                       TD_MAX_LABEL_NAME);
    if (value.size > TD_MAX_LABEL_VALUE)
        return td_fail(err, TD_E_BAD_LABEL, "label %s has %zu bytes; the limit is %d", name,
                       value.size, TD_MAX_LABEL_VALUE);
    if (!td_is_plain_text(value))
        return td_fail(err, TD_E_BAD_LABEL, "label %s holds invalid UTF-8 or a control character",
                       name);
    if (td_labels_get(labels, name))
        return td_fail(err, TD_E_BAD_LABEL, "label %s is given twice", name);
    if (labels->count == TD_MAX_LABELS)
        return td_fail(err, TD_E_TOO_LARGE,
                       "there are more than %d labels, the most that --max-labels allows",
                       TD_MAX_LABELS);
    return true;
}

bool td_labels_check_count(const struct td_labels *labels, uint64_t limit, struct td_error *err)
{
    return labels->count <= limit ||
           td_fail(err, TD_E_TOO_LARGE, "there are more than %d labels (--max-labels)", (int)limit);
}

bool td_labels_add(struct td_labels *labels, const char *name, struct td_bytes value,
                   struct td_error *err)
{
    name = canonical_name(name);
    value = td_bytes_trim(value);
    if (!value.size)
        return true;
    if (!check_label(labels, name, value, err))
        return false;

    g_autofree char *text = g_strndup((const char *)value.data, value.size);
    char *kept = strcmp(name, "recorded_at") == 0 ? normalise_time(text) : g_strdup(text);
    if (!kept)
        return td_fail(err, TD_E_BAD_LABEL,
                       "recorded_at is \"%s\"; give a time such as 2026-03-01T12:00:00Z, a date "
                       "such as 2026-03-01, or seconds since 1970",
                       text);
    labels->items[labels->count++] = (struct td_label){g_strdup(name), kept};
    return true;
}

bool td_labels_check_parts(const char *text, struct td_error *err)
{
    return !text || !*text || g_ascii_string_to_unsigned(text, 10, 1, TD_MAX_PARTS, NULL, NULL) ||
           td_fail(err, TD_E_BAD_LABEL, "parts must be a number from 1 to %d", TD_MAX_PARTS);
}

bool td_labels_add_change(cJSON *changes, const char *name, const char *value, struct td_error *err)
{
    name = canonical_name(name);
    struct td_labels one = {0};
    if (!check_label(&one, name, td_str(""), err))
        return false;
    if (cJSON_GetObjectItemCaseSensitive(changes, name))
        return td_fail(err, TD_E_BAD_LABEL, "label %s is given twice", name);
    if (!td_labels_add(&one, name, td_str(value), err))
        return false;
    const char *kept = td_labels_get(&one, name);
    cJSON_AddItemToObject(changes, name, kept ? cJSON_CreateString(kept) : cJSON_CreateNull());
    bool ok = td_labels_check_parts(td_labels_get(&one, "parts"), err);
    td_labels_clear(&one);
    return ok;
}

const char *td_labels_get(const struct td_labels *labels, const char *name)
{
    for (size_t i = 0; i < labels->count; i++)
        if (strcmp(labels->items[i].name, name) == 0)
            return labels->items[i].value;
    return NULL;
}

cJSON *td_labels_json(const struct td_labels *labels)
{
    cJSON *object = cJSON_CreateObject();
    for (size_t i = 0; labels && i < labels->count; i++)
        cJSON_AddStringToObject(object, labels->items[i].name, labels->items[i].value);
    return object;
}

char *td_labels_text(const struct td_labels *labels)
{
    g_autoptr(cJSON) object = td_labels_json(labels);
    return cJSON_PrintUnformatted(object);
}

bool td_labels_from_json(struct td_labels *labels, const cJSON *object, struct td_error *err)
{
    if (object && !cJSON_IsObject(object))
        return td_fail(err, TD_E_BAD_LABEL, "labels must be a JSON object");
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, object) {
        if (!cJSON_IsString(item))
            return td_fail(err, TD_E_BAD_LABEL, "label %s must be a string", item->string);
        if (!td_labels_add(labels, item->string, td_str(item->valuestring), err))
            return false;
    }
    return true;
}

void td_labels_clear(struct td_labels *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        g_free(labels->items[i].name);
        g_free(labels->items[i].value);
    }
    labels->count = 0;
}
