#include "base/files/json_keys.h"

#include <glib.h>
#include <math.h>
#include <string.h>

static bool read_word(const struct td_key *key, const cJSON *json, int *out, struct td_error *err)
{
    for (int i = 0; cJSON_IsString(json) && key->words[i]; i++) {
        if (g_ascii_strcasecmp(key->words[i], json->valuestring) == 0) {
            *out = i;
            return true;
        }
    }
    g_autofree char *words = g_strjoinv(", ", (char **)key->words);
    return td_fail(err, TD_E_USAGE, "%s takes one of %s", key->name, words);
}

static bool read_number(const struct td_key *key, const cJSON *json, void *out,
                        struct td_error *err)
{
    double number = cJSON_GetNumberValue(json);
    if (!(number >= key->least && number <= key->most) ||
        (key->kind == TD_KEY_WHOLE && number != floor(number)))
        return td_fail(err, TD_E_USAGE, "%s takes a %snumber from %g to %g", key->name,
                       key->kind == TD_KEY_WHOLE ? "whole " : "", key->least, key->most);
    if (key->kind == TD_KEY_WHOLE)
        *(int *)out = (int)number;
    else
        *(double *)out = key->kind == TD_KEY_PERCENT ? number / 100 : number;
    return true;
}

static bool read_value(const struct td_key *key, const cJSON *json, void *out, struct td_error *err)
{
    switch (key->kind) {
    case TD_KEY_TEXT:
        *(const char **)out = cJSON_GetStringValue(json);
        return cJSON_IsString(json) || td_fail(err, TD_E_USAGE, "%s takes a string", key->name);
    case TD_KEY_WORD:
        return read_word(key, json, out, err);
    case TD_KEY_BOOLEAN:
        *(int *)out = cJSON_IsTrue(json);
        return cJSON_IsBool(json) || td_fail(err, TD_E_USAGE, "%s takes true or false", key->name);
    case TD_KEY_LIST:
        return cJSON_IsArray(json) || td_fail(err, TD_E_USAGE, "%s takes a list", key->name);
    case TD_KEY_OBJECT:
        return td_read_keys(key->members, json, out, err) || td_fail_within(err, "%s", key->name);
    default:
        return read_number(key, json, out, err);
    }
}

static bool fail_unknown(const struct td_key *keys, const char *name, struct td_error *err)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const struct td_key *key = keys; key->name; key++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", key->name);
    return td_fail(err, TD_E_USAGE, "there is no key \"%s\"; the keys are %s", name, known->str);
}

bool td_read_keys(const struct td_key *keys, const cJSON *object, void *out, struct td_error *err)
{
    if (!cJSON_IsObject(object))
        return td_fail(err, TD_E_USAGE, "it must be a JSON object");
    for (const cJSON *member = object->child; member; member = member->next) {
        const struct td_key *key = keys;
        while (key->name && g_ascii_strcasecmp(key->name, member->string) != 0)
            key++;
        if (strspn(member->string, "_$"))
            continue;
        if (!key->name)
            return fail_unknown(keys, member->string, err);
        if (cJSON_GetObjectItem(object, key->name) != member)
            return td_fail(err, TD_E_USAGE, "%s is given twice", key->name);
        if (!cJSON_IsNull(member) && !read_value(key, member, (char *)out + key->offset, err))
            return false;
    }
    return true;
}
