#include "codec/symbols/lines/spelling.h"

struct spelling {
    const char *gcc, *demangler;
};

static const struct spelling integers[] = {
    {"long long unsigned int", "unsigned long long"}, {"long long int", "long long"},
    {"long unsigned int", "unsigned long"},           {"long int", "long"},
    {"short unsigned int", "unsigned short"},         {"short int", "short"},
    {"__int128 unsigned", "unsigned __int128"},
};

/* The types that have a mangled name of two letters. */
static const struct spelling abbreviations[] = {
    {"std::basic_istream<char, std::char_traits<char> >", "std::istream"},
    {"std::basic_ostream<char, std::char_traits<char> >", "std::ostream"},
    {"std::basic_iostream<char, std::char_traits<char> >", "std::iostream"},
    {"std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string"},
};

enum {
    MAX_NESTING = 64,
};

static bool is_in_word(int letter)
{
    return g_ascii_isalnum(letter) || letter == '_';
}

/* Appends the word or the sign at the start of `text`, and returns its size there. */
static size_t append_token(GString *out, struct td_bytes text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(integers); i++) {
        if (td_bytes_starts(text, integers[i].gcc)) {
            g_string_append(out, integers[i].demangler);
            return strlen(integers[i].gcc);
        }
    }
    size_t size =
        td_bytes_starts(text, "(anonymous namespace)") ? strlen("(anonymous namespace)") : 1;
    while (is_in_word(text.data[0]) && size < text.size && is_in_word(text.data[size]))
        size++;
    g_string_append_len(out, (const char *)text.data, (gssize)size);
    return size;
}

static bool ends_type_name(struct td_bytes rest)
{
    return !rest.size || strchr("*&,>)", rest.data[0]) || td_bytes_starts(rest, " >") ||
           td_bytes_starts(rest, " [") || td_bytes_starts(rest, " (");
}

/* "std::basic_ostream<char, std::char_traits<char> >" at the end becomes "std::ostream". */
static void abbreviate_end(GString *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(abbreviations); i++) {
        if (td_bytes_ends(td_bytes(text->str, text->len), abbreviations[i].gcc)) {
            g_string_truncate(text, text->len - strlen(abbreviations[i].gcc));
            g_string_append(text, abbreviations[i].demangler);
        }
    }
}

void td_append_respelled(GString *out, struct td_bytes type)
{
    bool is_const[MAX_NESTING] = {false}; /* the type that is being copied, at each depth */
    for (size_t depth = 0;;) {
        if (is_const[depth] && ends_type_name(type)) {
            g_string_append(out, " const");
            is_const[depth] = false;
        }
        if (!type.size)
            return;
        if (td_bytes_starts(type, "const ") &&
            !ends_type_name(td_bytes_skip(type, strlen("const")))) {
            is_const[depth] = true;
            type = td_bytes_skip(type, strlen("const "));
        } else if (td_bytes_starts(type, " >") || td_bytes_starts(type, ">")) {
            g_string_append(out, out->len && out->str[out->len - 1] == '>' ? " >" : ">");
            abbreviate_end(out);
            depth -= depth > 0;
            type = td_bytes_skip(type, type.data[0] == ' ' ? 2 : 1);
        } else {
            depth += type.data[0] == '<' && depth + 1 < MAX_NESTING;
            type = td_bytes_skip(type, append_token(out, type));
        }
    }
}

/* From the end, since the name of an operator can have brackets of its own. */
int td_template_arguments(struct td_bytes name, struct td_bytes *stem)
{
    *stem = name;
    if (!td_bytes_ends(name, ">") || td_bytes_is(name, "operator<=>"))
        return -1;
    int count = !td_bytes_ends(name, "<>"), depth = 0;
    for (size_t at = name.size; at-- > 0;) {
        uint8_t letter = name.data[at];
        depth += (letter == '>' || letter == ')') - (letter == '<' || letter == '(');
        count += depth == 1 && letter == ',';
        if (!depth) {
            *stem = td_bytes_head(name, at);
            return count;
        }
    }
    return -1;
}
