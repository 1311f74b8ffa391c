#include "worker/symbols/kernel.h"

#include <glib.h>

static bool is_build_id(const char *text)
{
    return g_regex_match_simple("^([[:xdigit:]]{2}){8,32}$", text, G_REGEX_DOLLAR_ENDONLY, 0);
}

bool td_check_kernel_build_id(const char *text, struct td_error *err)
{
    return !text || is_build_id(text) ||
           td_fail(err, TD_E_USAGE, "--kernel-build-id takes 8 to 32 bytes in hex");
}

/* From the kernel's notes, or from a folder's name as in perf's cache. */
static const char *find_build_id(const char *path, struct td_arena *arena)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute), *name = g_path_get_basename(folder);
    g_autofree char *notes_path =
        g_build_filename(g_str_equal(folder, "/proc") ? "/sys/kernel" : folder, "notes", NULL);
    g_autofree char *notes = NULL;
    size_t size = 0;
    if (g_file_get_contents(notes_path, &notes, &size, NULL))
        return td_notes_build_id(arena, td_bytes(notes, size), false);
    bool in_cache = g_str_has_suffix(absolute, "/kallsyms") && is_build_id(name) &&
                    strstr(folder, "/[kernel.kallsyms]/");
    return in_cache ? (const char *)td_arena_copy(arena, td_str(name)).data : NULL;
}

bool td_kernel_symbols_import(const char *path, struct td_bytes bytes, const char *build_id,
                              struct td_symbol_file *file, struct td_error *err)
{
    /* Files in /proc claim to be empty, so no bytes were taken from them. */
    g_autofree char *text = NULL;
    if (path && !bytes.size && g_file_get_contents(path, &text, &bytes.size, NULL))
        bytes.data = (const uint8_t *)text;
    if (!td_kallsyms_read(bytes, file, err))
        return false;
    if (!build_id && !path)
        return td_fail(err, TD_E_USAGE,
                       "kallsyms does not say which kernel it is from: give kernel_build_id");
    file->build_id = build_id ? build_id : find_build_id(path, &file->arena);
    return file->build_id ||
           td_fail(err, TD_E_USAGE,
                   "kallsyms does not say which kernel it is from: give --kernel-build-id, or put "
                   "a copy of the device's /sys/kernel/notes beside it");
}
