#include "codec/metrics/names.h"

#include "codec/metrics/jit_names.h"

#include <glib.h>

enum {
    MIN_ID_DIGITS = 5,
    MIN_OWN_ID = 100,
    MIN_HASH_DIGITS = 8,
    RUST_HASH_DIGITS = 16,
    CFI_HASH_DIGITS = 32,
};

/* GCC's and LLVM's names for the copies and pieces of a function. Most count only with a number
 * after them: "java.lang.Object.clone" is no copy. */
static const char *const clone_words[] = {"cfi", "cfi_jt", "cold", "localalias", NULL};
static const char *const numbered_clone_words[] = {"__part",      "__uniq", "clone",    "constprop",
                                                   "isra",        "llvm",   "lto_priv", "part",
                                                   "specialized", NULL};

/* How many bytes at the start of `text` are of a GLib character class. */
static size_t span(struct td_bytes text, GAsciiType type)
{
    size_t size = 0;
    while (size < text.size && (g_ascii_table[text.data[size]] & type))
        size++;
    return size;
}

static bool is_all(struct td_bytes text, GAsciiType type)
{
    return text.size && span(text, type) == text.size;
}

/* The size of the address or hash at the start of a word, or 0. */
static size_t hex_id_size(struct td_bytes text)
{
    if (td_bytes_starts(text, "0x") || td_bytes_starts(text, "0X")) {
        size_t digits = span(td_bytes_skip(text, 2), G_ASCII_XDIGIT);
        return digits >= MIN_ID_DIGITS ? 2 + digits : 0;
    }
    struct td_bytes hex = td_bytes_head(text, span(text, G_ASCII_XDIGIT));
    bool whole_word = !span(td_bytes_skip(text, hex.size), G_ASCII_ALNUM);
    return whole_word && hex.size >= MIN_HASH_DIGITS && !is_all(hex, G_ASCII_ALPHA) ? hex.size : 0;
}

static bool is_id(struct td_bytes digits, int64_t pid, int64_t tid)
{
    int64_t value = 0;
    return digits.size >= MIN_ID_DIGITS ||
           (td_parse_int(digits, &value) && value >= MIN_OWN_ID && (value == pid || value == tid));
}

/* A number that follows a letter is an id only if it has `glued_digits` or more. */
static struct td_bytes without_ids(struct td_arena *arena, struct td_bytes name, int64_t pid,
                                   int64_t tid, size_t glued_digits)
{
    if (!name.size)
        return td_str(TD_UNKNOWN_NAME);
    uint8_t *out = td_arena_alloc(arena, name.size);
    size_t size = 0;
    for (size_t at = 0; at < name.size;) {
        struct td_bytes rest = td_bytes_skip(name, at);
        size_t digits = span(rest, G_ASCII_DIGIT);
        bool is_glued = at && g_ascii_isalnum(name.data[at - 1]);
        size_t id = is_glued ? 0 : hex_id_size(rest);
        if (!id && digits >= (is_glued ? glued_digits : 1) &&
            is_id(td_bytes_head(rest, digits), pid, tid))
            id = digits;
        struct td_bytes piece = id ? td_str("#") : td_bytes_head(rest, MAX(digits, 1));
        memcpy(out + size, piece.data, piece.size);
        size += piece.size;
        at += id ? id : piece.size;
    }
    return td_bytes(out, size);
}

struct td_bytes td_stable_name(struct td_arena *arena, struct td_bytes name, int64_t pid,
                               int64_t tid)
{
    /* "kworker/2:1": whichever of the kernel's workers is idle takes a job. */
    if (td_bytes_starts(name, "kworker/"))
        return td_str("kworker/#");
    return without_ids(arena, name, pid, tid, 1);
}

/* The size of the number at the start of a word, with its sign and its fraction, or 0. */
static size_t number_size(struct td_bytes text)
{
    size_t size = text.data[0] == '-';
    size_t digits = span(td_bytes_skip(text, size), G_ASCII_DIGIT);
    if (!digits)
        return 0;
    if (td_bytes_starts(text, "0x"))
        return 2 + span(td_bytes_skip(text, 2), G_ASCII_XDIGIT);
    size += digits;
    digits = span(td_bytes_skip(text, size + 1), G_ASCII_DIGIT);
    return digits && text.data[size] == '.' ? size + 1 + digits : size;
}

/* The size of `name` without its last item, if that repeats the one before it. */
static size_t without_repeat(struct td_bytes name)
{
    static const struct {
        const char *end;
        size_t repeat;
    } lists[] = {{"#,#", 2}, {"#, #", 3}, {"[#][#]", 3}, {"[#] [#]", 4}};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        if (td_bytes_ends(name, lists[i].end))
            return name.size - lists[i].repeat;
    return name.size;
}

struct td_bytes td_stable_slice(struct td_arena *arena, struct td_bytes name)
{
    name = td_bytes_trim(name);
    if (!name.size || is_all(name, G_ASCII_DIGIT))
        return without_ids(arena, name, 0, 0, 1);
    uint8_t *out = td_arena_alloc(arena, name.size);
    size_t size = 0;
    for (size_t at = 0; at < name.size;) {
        struct td_bytes rest = td_bytes_skip(name, at);
        bool is_glued = at && g_ascii_isalnum(name.data[at - 1]);
        size_t digits = span(rest, G_ASCII_DIGIT), id = digits >= MIN_ID_DIGITS ? digits : 0;
        if (!is_glued)
            id = MAX(hex_id_size(rest), number_size(rest));
        size_t taken = id ? id : MAX(span(rest, G_ASCII_ALPHA), MAX(digits, 1));
        memcpy(out + size, id ? (const uint8_t *)"#" : rest.data, id ? 1 : taken);
        size += id ? 1 : taken;
        at += taken;
        if (id || out[size - 1] == ']')
            size = without_repeat(td_bytes(out, size));
    }
    return td_bytes(out, size);
}

static struct td_bytes without_end(struct td_bytes text, const char *end)
{
    return td_bytes_ends(text, end) ? td_bytes_head(text, text.size - strlen(end)) : text;
}

/* "libz.so.1.2.13" gives "libz.so.1", the name that programs link to in every release. */
static struct td_bytes without_minor_version(struct td_bytes name)
{
    struct td_bytes rest = name, kept = name, before, number;
    while (td_bytes_split_last(rest, '.', &before, &number) && is_all(number, G_ASCII_DIGIT)) {
        kept = rest;
        rest = before;
    }
    return td_bytes_ends(rest, ".so") ? kept : name;
}

struct td_bytes td_stable_library(struct td_arena *arena, struct td_bytes path)
{
    struct td_bytes name = without_end(path, " (deleted)"), folder;
    /* "[anon:ArkTS Code:/system/a.abc]" names a file too. */
    if (td_bytes_split_last(name, '/', &folder, &name) && td_bytes_starts(folder, "["))
        name = without_end(name, "]");
    if (td_is_jit_library(name))
        return td_str(TD_JIT_LIBRARY);
    /* The number in "mac80211.ko" is part of its name. */
    return without_ids(arena, without_minor_version(name), 0, 0, MIN_HASH_DIGITS);
}

static bool is_among(struct td_bytes word, const char *const *words)
{
    for (const char *const *known = words; *known; known++)
        if (td_bytes_is(word, *known))
            return true;
    return false;
}

/* "f.isra.0.cold" gives "f". A number alone counts only in C, where GCC numbers nested functions:
 * Go's "main.run.func1.2" is a function of its own. */
static struct td_bytes without_clone_suffixes(struct td_bytes name)
{
    struct td_bytes rest = name, word;
    bool numbered = false;
    while (td_bytes_split_last(rest, '.', &rest, &word) && rest.size) {
        if (is_among(word, clone_words) || (numbered && is_among(word, numbered_clone_words)))
            name = rest;
        else if (!is_all(word, G_ASCII_DIGIT))
            return name;
        numbered = is_all(word, G_ASCII_DIGIT);
    }
    return rest.size ? rest : name;
}

/* With control-flow integrity, Clang adds a hash of the module to static functions: "f.HASH", or
 * "f$HASH". */
static struct td_bytes without_cfi_hash(struct td_bytes name)
{
    if (name.size <= CFI_HASH_DIGITS + 1)
        return name;
    size_t end = name.size - CFI_HASH_DIGITS - 1;
    bool hashed = (name.data[end] == '.' || name.data[end] == '$') &&
                  is_all(td_bytes_skip(name, end + 1), G_ASCII_XDIGIT);
    return hashed ? td_bytes_head(name, end) : name;
}

/* Demanglers put the suffixes in brackets: "f() [clone .cold]" or "f() (.cold)". */
static struct td_bytes without_clone_notes(struct td_bytes name)
{
    struct td_bytes notes;
    if (!td_bytes_split(name, " [clone .", &name, &notes) && td_bytes_ends(name, ")"))
        td_bytes_split(name, " (.", &name, &notes);
    return name;
}

static struct td_bytes without_version(struct td_bytes name)
{
    struct td_bytes before, version;
    bool versioned = td_bytes_split_last(name, '@', &before, &version) && before.size &&
                     (td_bytes_ends(before, "@") || span(version, G_ASCII_UPPER) > 1);
    return versioned ? without_end(before, "@") : name;
}

static struct td_bytes without_rust_hash(struct td_bytes name)
{
    struct td_bytes before, hash;
    bool hashed = td_bytes_split_last(name, 'h', &before, &hash) && td_bytes_ends(before, "::") &&
                  hash.size == RUST_HASH_DIGITS && is_all(hash, G_ASCII_XDIGIT);
    return hashed ? without_end(before, "::") : name;
}

/* "draw:[url:pages/Index.ets:12:5]" gives "draw:[url:pages/Index.ets]". */
static struct td_bytes without_position(struct td_arena *arena, struct td_bytes name)
{
    struct td_bytes kept = without_end(name, "]"), before, number;
    while (td_bytes_split_last(kept, ':', &before, &number) && is_all(number, G_ASCII_DIGIT))
        kept = before;
    return td_arena_printf(arena, "%.*s]", TD_BYTES_ARG(kept));
}

/* libc++ tags its inline functions with its own version: "sort[abi:v15004](int*, int*)". */
static struct td_bytes without_abi_tags(struct td_arena *arena, struct td_bytes name)
{
    if (!td_bytes_contains(name, "[abi:"))
        return name;
    uint8_t *out = td_arena_alloc(arena, name.size);
    size_t size = 0;
    for (struct td_bytes before, after, tag; td_bytes_split(name, "[abi:", &before, &after) &&
                                             td_bytes_split(after, "]", &tag, &name);) {
        memcpy(out + size, before.data, before.size);
        size += before.size;
    }
    memcpy(out + size, name.data, name.size);
    return td_bytes(out, size + name.size);
}

struct td_bytes td_stable_function(struct td_arena *arena, struct td_bytes name)
{
    if (td_bytes_ends(name, "]") && td_bytes_contains(name, ":[url:"))
        return without_position(arena, name);
    struct td_bytes jit_name = td_stable_jit_function(arena, name);
    if (jit_name.size)
        return jit_name;
    name = without_clone_suffixes(without_clone_notes(without_version(name)));
    name = without_clone_suffixes(without_cfi_hash(name));
    name = without_abi_tags(arena, without_rust_hash(name));
    return name.size ? name : td_str(TD_UNKNOWN_NAME);
}

bool td_is_standard_function(struct td_bytes name)
{
    struct td_bytes word = name; /* the last before the parameters, outside template arguments */
    int depth = 0;
    for (size_t at = 0; at < name.size; at++) {
        struct td_bytes rest = td_bytes_skip(name, at);
        if (!depth && (td_bytes_starts(rest, "::operator") ||
                       (rest.data[0] == '(' && at && name.data[at - 1] != ' ')))
            break;
        depth += (rest.data[0] == '<' || rest.data[0] == '(') -
                 (rest.data[0] == '>' || rest.data[0] == ')');
        if (!depth && rest.data[0] == ' ')
            word = td_bytes_skip(rest, 1);
    }
    return td_bytes_starts(word, "std::") || td_bytes_starts(word, "__gnu_cxx::");
}
