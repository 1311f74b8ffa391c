#include "base/files/wrappers/wrapper.h"

#include <archive.h>
#include <archive_entry.h>
#include <glib.h>
#include <locale.h>

static bool is_zip(struct td_bytes file)
{
    return td_bytes_starts(file, "PK\x03\x04");
}

/* POSIX's magic or GNU's. Each ends in a NUL, so no text has it by chance. */
static bool is_tar(struct td_bytes file)
{
    struct td_bytes field = td_bytes_head(td_bytes_skip(file, 257), 8);
    struct td_bytes magic = td_bytes_until_nul(field);
    return field.size == 8 && (td_bytes_is(magic, "ustar") || td_bytes_is(magic, "ustar  "));
}

/* Not a folder, nor what macOS and Windows add to one. */
static bool is_content(struct archive_entry *entry)
{
    struct td_bytes name = td_str(archive_entry_pathname(entry)), folder;
    td_bytes_split_last(name, '/', &folder, &name);
    return archive_entry_filetype(entry) == AE_IFREG && !td_bytes_starts(name, "._") &&
           !td_bytes_is(name, ".DS_Store") && !td_bytes_is(name, "Thumbs.db") &&
           !td_bytes_is(name, "desktop.ini");
}

static bool fail_archive(struct archive *archive, struct td_error *err)
{
    const char *cause = archive_error_string(archive);
    g_autofree char *lower = g_ascii_strdown(cause ? cause : "truncated", -1);
    bool is_cut = strstr(lower, "truncated") || strstr(lower, "(-5)"); /* zlib's Z_BUF_ERROR */
    return td_fail(err, is_cut ? TD_E_TRUNCATED : TD_E_MALFORMED, "%s", lower);
}

static bool copy_member(struct archive *archive, struct td_expansion *out, struct td_error *err)
{
    la_ssize_t size = 0;
    while ((size = archive_read_data(archive, out->buffer, TD_EXPANSION_STEP)) > 0)
        if (!td_expansion_add(out, (size_t)size, (uint64_t)archive_filter_bytes(archive, 0), err))
            return false;
    return size == 0 || fail_archive(archive, err);
}

/* `files` counts those that are no companions. */
static bool take_member(struct archive *archive, struct archive_entry *entry, int *files,
                        struct td_expansion *out, struct td_error *err)
{
    const struct td_unpack_options *options = out->options;
    const char *path = archive_entry_pathname(entry);
    g_autofree char *name = g_path_get_basename(path ? path : "");
    bool is_companion = options->is_companion && options->is_companion(td_str(name));
    if (!is_companion && (*files)++)
        return td_fail(err, TD_E_UNKNOWN_FORMAT, "it holds several files; %s",
                       options->if_several_files);
    if (options->members && options->members->len == TD_MAX_MEMBERS)
        return td_fail(err, TD_E_TOO_LARGE, "it is over the limit of %d files", TD_MAX_MEMBERS);

    uint64_t offset = out->size;
    if (!copy_member(archive, out, err))
        return false;
    if (options->members) {
        struct td_member member = {g_steal_pointer(&name), offset, out->size - offset};
        g_array_append_val(options->members, member);
    }
    return true;
}

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_read_free)

static bool read_archive(struct td_bytes file, struct td_expansion *out, struct td_error *err)
{
    g_autoptr(Archive) archive = archive_read_new();
    archive_read_support_format_zip(archive);
    archive_read_support_format_tar(archive);
    if (archive_read_open_memory(archive, file.data, file.size) != ARCHIVE_OK)
        return fail_archive(archive, err);

    struct archive_entry *entry = NULL;
    for (int files = 0, status = 0;
         (status = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        if (status < ARCHIVE_WARN) /* a warning is about the name's encoding */
            return fail_archive(archive, err);
        if (is_content(entry) && !take_member(archive, entry, &files, out, err))
            return false;
    }
    return true;
}

/* libarchive converts names to the thread's locale, and drops those that "C" cannot spell. */
static bool expand_archive(struct td_bytes file, struct td_expansion *out, struct td_error *err)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8); /* without that locale, this changes nothing */
    bool ok = read_archive(file, out, err);
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
    return ok;
}

const struct td_wrapper td_zip_wrapper = {"zip", ".zip", is_zip, expand_archive};
const struct td_wrapper td_tar_wrapper = {"tar", ".tar", is_tar, expand_archive};
