#include "codec/formats/trace_event/outline.h"

#include <glib.h>

#define CUT_OFF SIZE_MAX

static void skip_space(struct td_bytes *text)
{
    size_t at = 0;
    while (at < text->size && g_ascii_isspace(text->data[at]))
        at++;
    *text = td_bytes_skip(*text, at);
}

bool td_outline_take_mark(struct td_bytes *text, const char *mark)
{
    skip_space(text);
    bool found = td_bytes_starts(*text, mark);
    *text = td_bytes_skip(*text, found ? strlen(mark) : 0);
    return found;
}

/* `at` is the opening quote. */
static size_t end_of_string(struct td_bytes text, size_t at)
{
    for (at++; at < text.size; at += text.data[at] == '\\' ? 2 : 1)
        if (text.data[at] == '"')
            return at + 1;
    return CUT_OFF;
}

static size_t end_of_container(struct td_bytes text)
{
    for (size_t at = 0, depth = 0; at < text.size;) {
        uint8_t byte = text.data[at];
        at = byte == '"' ? end_of_string(text, at) : at + 1;
        if (byte == '{' || byte == '[')
            depth++;
        else if ((byte == '}' || byte == ']') && !--depth)
            return at;
    }
    return CUT_OFF;
}

/* A number, true, false or null. */
static size_t end_of_word(struct td_bytes text)
{
    for (size_t at = 0; at < text.size; at++)
        if (!g_ascii_isalnum(text.data[at]) && !(text.data[at] && strchr("+-.", text.data[at])))
            return at;
    return CUT_OFF;
}

static size_t end_of_value(struct td_bytes text)
{
    if (td_bytes_starts(text, "\""))
        return end_of_string(text, 0);
    if (td_bytes_starts(text, "{") || td_bytes_starts(text, "["))
        return end_of_container(text);
    return end_of_word(text);
}

bool td_outline_take_value(struct td_bytes *text, struct td_bytes *value)
{
    skip_space(text);
    size_t end = end_of_value(*text);
    *value = td_bytes_head(*text, end);
    *text = td_bytes_skip(*text, end);
    return end != CUT_OFF;
}

bool td_outline_take_name(struct td_bytes *text, struct td_bytes *name)
{
    struct td_bytes quoted;
    skip_space(text);
    if (!td_bytes_starts(*text, "\"") || !td_outline_take_value(text, &quoted))
        return false;
    *name = td_bytes(quoted.data + 1, quoted.size - 2);
    return td_outline_take_mark(text, ":");
}
