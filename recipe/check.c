#include "recipe/check.h"

#include <math.h>

enum {
    MAX_NAME = 64,          /* longer than any name that we know */
    MAX_NAMES_LISTED = 300, /* bytes */
};

static void fold(const char *name, char folded[static MAX_NAME + 1])
{
    size_t size = 0;
    for (; *name && size < MAX_NAME; name++)
        if (*name != '_' && *name != '-')
            folded[size++] = g_ascii_tolower(*name);
    folded[size] = '\0';
}

/* Levenshtein's, between the folded names. */
static size_t distance(const char *left, const char *right)
{
    char a[MAX_NAME + 1] = "", b[MAX_NAME + 1] = "";
    fold(left, a);
    fold(right, b);
    size_t row[MAX_NAME + 1], size = strlen(b);
    for (size_t j = 0; j <= MAX_NAME; j++)
        row[j] = j;
    for (const char *letter = a; *letter; letter++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t replaced = diagonal + (*letter != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[size];
}

char *td_recipe_name(const char *given, const char *names, const char *what, struct td_error *err)
{
    g_auto(GStrv) entries = g_strsplit(names, " ", 0);
    g_autoptr(GString) known = g_string_new(NULL);
    g_autofree char *nearest = NULL;
    size_t least = strlen(given) / 3 + 2;
    for (char **entry = entries; *entry && **entry; entry++) {
        g_auto(GStrv) spellings = g_strsplit(*entry, "=", 0);
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", spellings[0]);
        for (char **spelling = spellings; *spelling; spelling++) {
            size_t edits = distance(given, *spelling);
            if (!edits)
                return g_strdup(spellings[0]);
            if (edits < least) {
                least = edits;
                g_free(nearest);
                nearest = g_strdup(*spelling);
            }
        }
    }
    if (nearest)
        TD_BAD_RECIPE(err, "unknown %s \"%.80s\"; did you mean \"%s\"?", what, given, nearest);
    else
        TD_BAD_RECIPE(err, "unknown %s \"%.80s\"; there are %.*s%s", what, given, MAX_NAMES_LISTED,
                      known->str, known->len > MAX_NAMES_LISTED ? "..." : "");
    return NULL;
}

cJSON *td_recipe_members(const cJSON *object, const char *names, struct td_error *err)
{
    if (!cJSON_IsObject(object)) {
        TD_BAD_RECIPE(err, "must be an object");
        return NULL;
    }
    g_autoptr(cJSON) members = cJSON_CreateObject();
    for (const cJSON *member = object->child; member; member = member->next) {
        g_autofree char *key = td_recipe_name(member->string, names, "key", err);
        if (!key)
            return NULL;
        if (cJSON_HasObjectItem(members, key)) {
            TD_BAD_RECIPE(err, "%s is given twice", key);
            return NULL;
        }
        if (!cJSON_IsNull(member))
            cJSON_AddItemToObject(members, key, cJSON_Duplicate(member, true));
    }
    return g_steal_pointer(&members);
}

cJSON *td_recipe_list(const cJSON *value)
{
    if (cJSON_IsArray(value))
        return cJSON_Duplicate(value, true);
    cJSON *list = cJSON_CreateArray();
    cJSON_AddItemToArray(list, cJSON_Duplicate(value, true));
    return list;
}

char *td_recipe_text(const cJSON *value)
{
    return cJSON_IsString(value) ? g_strdup(value->valuestring) : cJSON_PrintUnformatted(value);
}

bool td_check_number(const struct td_option *option, const char *text, double *number,
                     struct td_error *err)
{
    bool whole = option->kind != TD_OPTION_DECIMAL;
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    if (end == text || *end || !isfinite(*number) || (whole && *number != floor(*number)))
        return TD_BAD_RECIPE(err, "must be a %snumber, not %.80s", whole ? "whole " : "", text);
    if (option->max && (*number < option->min || *number > option->max))
        return TD_BAD_RECIPE(err, "must be from %.15g to %.15g, not %.80s", option->min,
                             option->max, text);
    int exponent = 0;
    if (option->power_of_two && frexp(*number, &exponent) != 0.5)
        return TD_BAD_RECIPE(err, "must be a power of two, not %.80s", text);
    return true;
}

bool td_check_word(const struct td_option *option, const char *text, struct td_error *err)
{
    g_auto(GStrv) choices = option->choices ? g_strsplit(option->choices, " ", 0) : NULL;
    if (choices && !g_strv_contains((const char *const *)choices, text))
        return TD_BAD_RECIPE(err, "\"%.80s\" is not one of: %s", text, option->choices);
    g_autofree char *whole = option->pattern ? g_strdup_printf("^(%s)\\z", option->pattern) : NULL;
    if (whole && !g_regex_match_simple(whole, text, 0, 0))
        return TD_BAD_RECIPE(err, "\"%.80s\" does not match %s", text, option->pattern);
    return true;
}

/* The first of `keys` that is set, borrowed from `settings`, or NULL. */
static const char *first_set(const cJSON *settings, const char *keys)
{
    g_auto(GStrv) list = g_strsplit(keys ? keys : "", " ", 0);
    for (char **key = list; *key; key++) {
        const cJSON *value = cJSON_GetObjectItem(settings, *key);
        if (td_option_is_set(settings, *key) && cJSON_GetNumberValue(value) != 0 &&
            g_strcmp0(cJSON_GetStringValue(value), "") != 0)
            return value->string;
    }
    return NULL;
}

bool td_any_is_set(const cJSON *settings, const char *keys)
{
    return first_set(settings, keys);
}

bool td_check_relations(const struct td_option *option, const cJSON *settings, struct td_error *err)
{
    if (option->key && !td_any_is_set(settings, option->key))
        return true;
    const char *rival = first_set(settings, option->conflicts);
    if (rival)
        return TD_BAD_RECIPE(err, "%s conflicts with %s", option->key, rival);
    if (!option->needs || td_any_is_set(settings, option->needs))
        return true;
    return TD_BAD_RECIPE(err, "%s needs %s%s", option->key ? option->key : "it",
                         strchr(option->needs, ' ') ? "one of: " : "", option->needs);
}
