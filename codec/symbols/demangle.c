#include "codec/symbols/demangle.h"

#include "codec/core/table.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

struct demangled {
    char text[TD_MAX_TEXT + 1];
    size_t size;
    jmp_buf too_long;
};

/* A short mangled name can stand for an exponentially long one, and only a jump stops libiberty. */
static void append_piece(const char *piece, size_t size, void *context)
{
    struct demangled *out = context;
    if (size > TD_MAX_TEXT - out->size)
        longjmp(out->too_long, 1);
    memcpy(out->text + out->size, piece, size);
    out->size += size;
    out->text[out->size] = '\0';
}

/* Rust first, since its older names are valid C++ names too. Parameters are kept, as in the
 * symbols that hiperf embeds. */
static bool demangle(const char *name, struct demangled *out)
{
    if (setjmp(out->too_long))
        return false;
    out->size = 0;
    if (rust_demangle_callback(name, DMGL_NO_OPTS, append_piece, out))
        return out->size > 0;
    out->size = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, out) &&
           out->size > 0;
}

const char *td_demangle(struct td_arena *arena, const char *name)
{
    g_autofree char *unversioned = g_strndup(name, MIN(strcspn(name, "@"), TD_MAX_TEXT));
    struct demangled demangled;
    g_autofree char *valid =
        g_utf8_make_valid(demangle(unversioned, &demangled) ? demangled.text : unversioned, -1);
    return (const char *)td_arena_copy(arena, td_str(valid)).data;
}

struct td_bytes td_demangle_if_mangled(struct td_arena *arena, struct td_bytes name)
{
    if (!td_bytes_starts(name, "_Z") && !td_bytes_starts(name, "_R"))
        return name;
    g_autofree char *ended = g_strndup((const char *)name.data, name.size);
    return td_str(td_demangle(arena, ended));
}
