#include "gate/report/causes_names.h"

#include <glib.h>
#include <stdbool.h>

enum {
    SHORT = 64, /* bytes */
};

/* The length of what starts here and only looks like a bracket, or 0. */
static size_t false_bracket(const char *at)
{
    static const char *const words[] = {
        "operator<=>", "operator<<=", "operator>>=", "operator<<",
        "operator>>",  "operator<=",  "operator>=",  "operator<",
        "operator>",   "operator()",  "->",          "(anonymous namespace)"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_str_has_prefix(at, words[i]))
            return strlen(words[i]);
    return 0;
}

/* Puts "…" for what the outermost brackets hold. A name that opens with one, as Rust's may, or has
 * one after a dot, as Go's methods do, keeps that one. A name that is not balanced stays whole. */
static char *collapse(const char *name, char open, char close)
{
    g_autoptr(GString) kept = g_string_new(NULL);
    int depth = 0, shown = 0;
    for (const char *at = name; *at;) {
        size_t length = MAX(false_bracket(at), 1);
        bool opens = length == 1 && *at == open, closes = length == 1 && *at == close;
        if (opens && depth == shown && (at == name || at[-1] == '.'))
            shown++;
        depth -= closes;
        shown = MIN(shown, depth + opens);
        if (depth <= shown)
            g_string_append_len(kept, at, (gssize)length);
        if (opens && depth++ == shown && at[1] != close)
            g_string_append(kept, "…");
        if (depth < 0)
            break;
        at += length;
    }
    return g_strdup(depth == 0 ? kept->str : name);
}

/* A template's name comes after its return type and a space. */
static char *without_return_type(const char *name)
{
    const char *start = name;
    for (const char *at = name; *at && *at != '(' && !g_str_has_prefix(at, "operator"); at++)
        if (*at == ' ')
            start = at + 1;
    return g_strdup(*name == '<' || !strchr(name, '(') ? name : start);
}

char *td_shorten_function(const char *name)
{
    if (strlen(name) <= SHORT)
        return g_strdup(name);
    g_autofree char *plain = collapse(name, '<', '>');
    if (strlen(plain) <= SHORT)
        return g_steal_pointer(&plain);
    g_autofree char *bare = collapse(plain, '(', ')');
    return strlen(bare) <= SHORT ? g_steal_pointer(&bare) : without_return_type(bare);
}
