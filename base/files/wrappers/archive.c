#include "base/files/wrappers/wrapper.h"

#include <archive.h>
#include <archive_entry.h>
#include <glib.h>

static bool is_zip(struct td_bytes file)
{
    return td_bytes_starts(file, "PK\x03\x04");
}

static bool is_tar(struct td_bytes file)
{
    return td_bytes_starts(td_bytes_skip(file, 257), "ustar") && file.data[99] == '\0';
}

/* Not a folder, nor what macOS adds to an archive. */
static bool is_content(struct archive_entry *entry)
{
    struct td_bytes name = td_str(archive_entry_pathname(entry)), folder;
    td_bytes_split_last(name, '/', &folder, &name);
    return archive_entry_filetype(entry) == AE_IFREG && !td_bytes_starts(name, "._") &&
           !td_bytes_is(name, ".DS_Store");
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

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_read_free)

static bool expand_archive(struct td_bytes file, struct td_expansion *out, struct td_error *err)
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
        bool wanted = is_content(entry);
        if (wanted && files++)
            return td_fail(err, TD_E_UNKNOWN_FORMAT, "it holds several files; %s",
                           out->options->if_several_files);
        if (wanted && !copy_member(archive, out, err))
            return false;
    }
    return true;
}

const struct td_wrapper td_zip_wrapper = {"zip", is_zip, expand_archive};
const struct td_wrapper td_tar_wrapper = {"tar", is_tar, expand_archive};
