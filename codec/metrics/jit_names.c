#include "codec/metrics/jit_names.h"

#include <glib.h>

/* Each list ends with NULL. */
static const char *const anonymous_paths[] = {
    "//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:", "[anon", "[heap]", "[stack", NULL};
static const char *const v8_kinds[] = {
    "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:", NULL};
static const char *const v8_tiers[] = {"~", "^", "+'", "*'", "+", "*", NULL};
static const char *const script_starts[] = {" /", " file://", " http://", " https://", NULL};
static const char *const package_folders[] = {"node_modules", "site-packages", "dist-packages",
                                              NULL};
static const char *const wasm_tiers[] = {"-liftoff", "-turbofan", NULL};
static const char *const dotnet_tiers[] = {"[PreJIT]",
                                           "[MinOptJitted]",
                                           "[Optimized]",
                                           "[QuickJitted]",
                                           "[OptimizedTier1]",
                                           "[OptimizedTier1OSR]",
                                           "[InstrumentedTier]",
                                           "[InstrumentedTierOptimized]",
                                           NULL};
/* The JVM numbers these classes as it makes them. */
static const char *const generated_classes[] = {"$$Lambda", "$Proxy", "GeneratedMethodAccessor",
                                                "GeneratedConstructorAccessor", NULL};

static bool take_prefix(struct td_bytes *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        if (td_bytes_starts(*text, *prefixes)) {
            *text = td_bytes_skip(*text, strlen(*prefixes));
            return true;
        }
    }
    return false;
}

static bool take_suffix(struct td_bytes *text, const char *const *suffixes)
{
    for (; *suffixes; suffixes++) {
        if (td_bytes_ends(*text, *suffixes)) {
            text->size -= strlen(*suffixes);
            return true;
        }
    }
    return false;
}

bool td_is_jit_library(struct td_bytes name)
{
    /* `perf inject --jit` makes a file for each function. */
    return (td_bytes_starts(name, "perf-") && td_bytes_ends(name, ".map")) ||
           (td_bytes_starts(name, "jit-") && td_bytes_ends(name, ".dump")) ||
           (td_bytes_starts(name, "jitted-") && td_bytes_ends(name, ".so"));
}

bool td_is_anonymous_memory(struct td_bytes path)
{
    return take_prefix(&path, anonymous_paths);
}

bool td_is_v8_function(struct td_bytes name)
{
    return take_prefix(&name, v8_kinds);
}

/* The path within a package, or else the base name: nothing says where a checkout begins. */
static struct td_bytes stable_script(struct td_bytes path)
{
    struct td_bytes folder, base = path, part;
    if (td_bytes_starts(path, "node:") || !td_bytes_split_last(path, '/', &folder, &base))
        return path;
    do {
        struct td_bytes rest = folder;
        if (take_suffix(&rest, package_folders))
            return td_bytes_skip(path, folder.size + 1);
    } while (td_bytes_split_last(folder, '/', &folder, &part));
    return base;
}

struct td_bytes td_without_position(struct td_bytes text)
{
    struct td_bytes before, last;
    int64_t number = 0;
    while (td_bytes_split_last(text, ':', &before, &last) && td_parse_int(last, &number))
        text = before;
    return text;
}

/* Both may hold spaces: "get size /my app/a.js". */
static size_t script_offset(struct td_bytes text)
{
    struct td_bytes function = text, script;
    for (const char *const *start = script_starts; *start; start++)
        if (td_bytes_split(text, *start, &function, &script))
            return function.size;
    td_bytes_split_last(text, ' ', &function, &script);
    return function.size;
}

/* "JS:*draw /src/app/a.js:12:5" gives "draw a.js". */
static struct td_bytes stable_v8(struct td_arena *arena, struct td_bytes name)
{
    if (!take_prefix(&name, v8_kinds) || td_bytes_starts(name, ":")) /* C++'s Script::Run */
        return TD_NO_BYTES;
    take_prefix(&name, v8_tiers);
    take_suffix(&name, wasm_tiers);
    name = td_without_position(name);
    size_t offset = script_offset(name);
    struct td_bytes function = offset ? td_bytes_head(name, offset) : td_str("(anonymous)");
    struct td_bytes script = stable_script(td_bytes_skip(name, offset + 1));
    return td_arena_printf(arena, "%.*s%s%.*s", TD_BYTES_ARG(function), script.size ? " " : "",
                           TD_BYTES_ARG(script));
}

/* "py::draw:/src/app/a.py" gives "py::draw:a.py". */
static struct td_bytes stable_python(struct td_arena *arena, struct td_bytes name)
{
    struct td_bytes function, path;
    if (!td_bytes_starts(name, "py::") ||
        !td_bytes_split(td_bytes_skip(name, strlen("py::")), ":", &function, &path) ||
        td_bytes_starts(path, ":")) /* C++ */
        return TD_NO_BYTES;
    path = stable_script(path);
    return td_arena_printf(arena, "py::%.*s:%.*s", TD_BYTES_ARG(function), TD_BYTES_ARG(path));
}

static struct td_bytes stable_dotnet(G_GNUC_UNUSED struct td_arena *arena, struct td_bytes name)
{
    return take_suffix(&name, dotnet_tiers) ? name : TD_NO_BYTES;
}

static size_t span_of(struct td_bytes text, const char *set)
{
    size_t size = 0;
    while (size < text.size && text.data[size] && strchr(set, text.data[size]))
        size++;
    return size;
}

/* The size of the number or address that starts `rest`, if it is one that the JVM or javac gave. */
static size_t jvm_id_size(struct td_bytes before, struct td_bytes rest)
{
    if (td_bytes_starts(rest, "/0x") || td_bytes_starts(rest, ".0x")) /* a hidden class */
        return 3 + span_of(td_bytes_skip(rest, 3), "0123456789abcdef");
    size_t size = span_of(rest, "$/0123456789");
    if (size > 1 && td_bytes_starts(td_bytes_skip(rest, size - 2), "/0x"))
        size -= 2;
    bool is_number = size && g_ascii_isdigit(rest.data[size - 1]);
    bool ends_lambda = rest.data[0] == '$' && td_bytes_starts(td_bytes_skip(rest, size), "(") &&
                       td_bytes_contains(before, "lambda$");
    return is_number && (ends_lambda || take_suffix(&before, generated_classes)) ? size : 0;
}

/* "void A$$Lambda$14/0x0000000800c03000.run()" gives "void A$$Lambda.run()", and
 * "void A.lambda$main$3()" gives "void A.lambda$main()". */
static struct td_bytes stable_jvm(struct td_arena *arena, struct td_bytes name)
{
    enum {
        LONGEST = 2048, /* the search below is quadratic at worst */
    };
    if (name.size > LONGEST || !td_bytes_contains(name, ".") || td_bytes_contains(name, "::"))
        return TD_NO_BYTES;
    uint8_t *out = td_arena_alloc(arena, name.size);
    size_t size = 0;
    for (struct td_bytes rest = name; rest.size;) {
        size_t id = jvm_id_size(td_bytes(out, size), rest);
        if (!id)
            out[size++] = rest.data[0];
        rest = td_bytes_skip(rest, MAX(id, 1));
    }
    return size < name.size ? td_bytes(out, size) : TD_NO_BYTES;
}

struct td_bytes td_stable_jit_function(struct td_arena *arena, struct td_bytes name)
{
    static struct td_bytes (*const forms[])(struct td_arena *, struct td_bytes) = {
        stable_v8, stable_python, stable_dotnet, stable_jvm};
    struct td_bytes stable = TD_NO_BYTES;
    for (size_t i = 0; i < G_N_ELEMENTS(forms) && !stable.size; i++)
        stable = forms[i](arena, name);
    return stable.size ? stable : TD_NO_BYTES;
}
