#include "codec/formats/perf/options/options.h"

#include "base/heap.h"

#include <glib.h>
#include <math.h>

enum {
    MAX_SET_SIZE = 8192, /* the most CPUs that Linux supports; a larger set stays text */
};

struct parser {
    const struct td_recorder *recorder;
    char *const *next; /* the arguments that are left */
    cJSON *typed;      /* by key: true, false, or the text given at each use */
    cJSON *other;
};

bool td_option_is_set(const cJSON *settings, const char *key)
{
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(settings, key);
    return value && !cJSON_IsNull(value) && !cJSON_IsFalse(value) &&
           !(cJSON_IsArray(value) && !value->child);
}

/* Step 1: from arguments to the text that was typed for each key. */

static bool spells(const char *flag, const char *word, bool abbreviated)
{
    return flag && (abbreviated ? g_str_has_prefix(flag, word) : strcmp(flag, word) == 0);
}

/* NULL unless exactly one option matches. */
static const struct td_option *match(const struct td_recorder *recorder, const char *word,
                                     bool abbreviated)
{
    const struct td_option *found = NULL;
    for (size_t i = 0; i < recorder->option_count; i++) {
        const struct td_option *option = &recorder->options[i];
        if (!spells(option->flag, word, abbreviated) && !spells(option->alias, word, abbreviated))
            continue;
        if (found)
            return NULL;
        found = option;
    }
    return found;
}

static bool needs_value(const struct td_option *option)
{
    return option->kind != TD_OPTION_SWITCH && option->kind != TD_OPTION_OPTIONAL;
}

static void note(struct parser *parser, const struct td_option *option, cJSON *value)
{
    cJSON *uses = cJSON_GetObjectItemCaseSensitive(parser->typed, option->key);
    cJSON_AddItemToArray(uses ? uses : cJSON_AddArrayToObject(parser->typed, option->key), value);
}

/* `attached` is the value if it came in the flag's own word. */
static void take(struct parser *parser, const struct td_option *option, const char *attached)
{
    const char *value =
        !attached && needs_value(option) && *parser->next ? *parser->next++ : attached;
    note(parser, option, value ? cJSON_CreateString(value) : cJSON_CreateTrue());
}

static bool take_long(struct parser *parser, const char *word)
{
    g_auto(GStrv) parts = g_strsplit(word, "=", 2);
    const struct td_option *option = match(parser->recorder, parts[0], false);
    if (!option && g_str_has_prefix(word, "--no-")) {
        g_autofree char *positive = g_strconcat("--", word + strlen("--no-"), NULL);
        if ((option = match(parser->recorder, positive, false))) {
            note(parser, option, cJSON_CreateFalse());
            return true;
        }
    }
    if (!option)
        option = match(parser->recorder, parts[0], true);
    if (option)
        take(parser, option, parts[1]);
    return option;
}

static bool take_letters(struct parser *parser, const char *word)
{
    for (const char *letter = word + 1; *letter; letter++) {
        const struct td_option *option = match(parser->recorder, (char[]){'-', *letter, 0}, false);
        if (!option)
            return false;
        bool attached = option->kind != TD_OPTION_SWITCH && letter[1];
        take(parser, option, attached ? letter + 1 : NULL);
        if (attached)
            break;
    }
    return true;
}

static bool take_option(struct parser *parser, const char *word)
{
    if (parser->recorder->git_style)
        return word[1] == '-' ? take_long(parser, word) : take_letters(parser, word);
    const struct td_option *option = match(parser->recorder, word, false);
    if (option)
        take(parser, option, NULL);
    return option;
}

/* The word after an unknown option is its value if more options follow; else the command. */
static void skip_option(struct parser *parser, const char *word)
{
    cJSON_AddItemToArray(parser->other, cJSON_CreateString(word));
    char *const *next = parser->next;
    if (!strchr(word, '=') && next[0] && next[0][0] != '-' && next[1] &&
        (g_str_has_prefix(next[1], "--") || match(parser->recorder, next[1], false)))
        cJSON_AddItemToArray(parser->other, cJSON_CreateString(*parser->next++));
}

/* The program's name is left out, as it varies with how it was started. */
static void read_until_record(struct parser *parser)
{
    if (*parser->next)
        parser->next++;
    if (!g_strv_contains((const char *const *)parser->next, "record"))
        return;
    for (const char *word; strcmp(word = *parser->next++, "record") != 0;) {
        const struct td_option *option = match(parser->recorder, word, false);
        if (option && option->global)
            note(parser, option, cJSON_CreateTrue());
        else if (*word)
            cJSON_AddItemToArray(parser->other, cJSON_CreateString(word));
    }
}

static void read_options(struct parser *parser)
{
    while (*parser->next && (**parser->next == '-' || !**parser->next)) {
        const char *word = *parser->next++;
        if (strcmp(word, "--") == 0)
            break;
        if (*word && !take_option(parser, word))
            skip_option(parser, word);
    }
}

/* Step 2: from text to values. Each of these gives NULL for text of another kind. */

static cJSON *number_of(const char *text, bool is_size)
{
    static const char units[] = "BKMG";
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    const char *unit = is_size && *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
    if (unit)
        number = ldexp(number, 10 * (int)(unit - units));
    return end != text && !end[unit ? 1 : 0] && isfinite(number) ? cJSON_CreateNumber(number)
                                                                 : NULL;
}

static int compare_integers(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;
    return TD_COMPARE(a, b);
}

static bool add_range(GArray *set, const char *text)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    gint64 first = 0, last = 0;
    if (!ends[0] || !g_ascii_string_to_signed(ends[0], 10, 0, G_MAXINT, &first, NULL) ||
        !g_ascii_string_to_signed(ends[ends[1] ? 1 : 0], 10, first, G_MAXINT, &last, NULL) ||
        set->len + last - first >= MAX_SET_SIZE)
        return false;
    for (gint64 number = first; number <= last; number++)
        g_array_append_vals(set, &(int){(int)number}, 1);
    return true;
}

static cJSON *integers_of(const cJSON *words)
{
    g_autoptr(GArray) set = g_array_new(false, false, sizeof(int));
    for (const cJSON *word = words->child; word; word = word->next)
        if (!add_range(set, word->valuestring))
            return NULL;
    g_array_sort(set, compare_integers);
    cJSON *list = cJSON_CreateArray();
    for (unsigned i = 0; i < set->len; i++)
        if (!i || g_array_index(set, int, i) != g_array_index(set, int, i - 1))
            cJSON_AddItemToArray(list, cJSON_CreateNumber(g_array_index(set, int, i)));
    return list;
}

static cJSON *list_of(const struct td_option *option, const cJSON *uses)
{
    cJSON *words = cJSON_CreateArray();
    for (const cJSON *use = uses->child; use; use = use->next) {
        g_auto(GStrv) parts = g_strsplit(cJSON_IsString(use) ? use->valuestring : "", ",",
                                         option->kind == TD_OPTION_REPEATED ? 1 : MAX_SET_SIZE);
        for (char **part = parts; *part; part++)
            cJSON_AddItemToArray(words, cJSON_CreateString(*part));
    }
    cJSON *integers = option->kind == TD_OPTION_INTEGERS ? integers_of(words) : NULL;
    if (!integers)
        return words;
    cJSON_Delete(words);
    return integers;
}

/* A list gathers every use of its flag. For the other kinds the last use counts. */
static cJSON *value_of(const struct td_option *option, const cJSON *uses)
{
    if (option->kind >= TD_OPTION_INTEGERS)
        return list_of(option, uses);
    const cJSON *last = cJSON_GetArrayItem(uses, cJSON_GetArraySize(uses) - 1);
    cJSON *number = option->kind >= TD_OPTION_INTEGER && cJSON_IsString(last)
                        ? number_of(last->valuestring, option->kind == TD_OPTION_SIZE)
                        : NULL;
    return number ? number : cJSON_Duplicate(last, false);
}

static bool is_overruled(const struct parser *parser, const struct td_option *option)
{
    g_auto(GStrv) keys = g_strsplit(option->conflicts ? option->conflicts : "", " ", 0);
    for (char **key = keys; *key; key++)
        if (td_option_is_set(parser->typed, *key))
            return true;
    return td_option_is_set(parser->typed, option->fallback_unless);
}

static cJSON *setting_of(struct parser *parser, const struct td_option *option)
{
    if (option->fallback && !td_option_is_set(parser->typed, option->key) &&
        !is_overruled(parser, option))
        note(parser, option, cJSON_CreateString(option->fallback));
    const cJSON *uses = cJSON_GetObjectItemCaseSensitive(parser->typed, option->key);
    if (uses)
        return value_of(option, uses);
    return needs_value(option) ? cJSON_CreateNull() : cJSON_CreateFalse();
}

cJSON *td_options_parse(const struct td_recorder *recorder, char *const *arguments)
{
    struct parser parser = {recorder, arguments, cJSON_CreateObject(), cJSON_CreateArray()};
    read_until_record(&parser);
    read_options(&parser);

    cJSON *settings = cJSON_CreateObject();
    for (size_t i = 0; i < recorder->option_count; i++)
        cJSON_AddItemToObject(settings, recorder->options[i].key,
                              setting_of(&parser, &recorder->options[i]));
    cJSON *command = cJSON_AddArrayToObject(settings, "command");
    while (*parser.next)
        cJSON_AddItemToArray(command, cJSON_CreateString(*parser.next++));
    cJSON_AddItemToObject(settings, "other_options", parser.other);
    cJSON_Delete(parser.typed);
    return settings;
}
