#include "base/files/folder.h"

#include "base/spool.h"
#include "base/texts.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

struct packer {
    struct archive *tar;
    const char *folder, *spool_dir;
    uint64_t max_size, size;
};

static GPtrArray *list_names(const char *path, bool (*is_wanted)(const char *name),
                             struct td_error *err)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &error);
    if (!folder) {
        td_fail(err, TD_E_USAGE, "cannot read it: %s", error->message);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name = NULL; (name = g_dir_read_name(folder));)
        if (is_wanted(name))
            g_ptr_array_add(names, g_strdup(name));
    td_sort_texts(names);
    return names;
}

static bool fail_to_spool(const struct packer *packer, struct td_error *err)
{
    return td_fail(err, TD_E_SYSTEM, "cannot spool to %s (--spool-dir): %s", packer->spool_dir,
                   g_strerror(archive_errno(packer->tar)));
}

static bool write_member(struct archive *tar, const char *name, struct td_bytes bytes)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)bytes.size);
    bool ok = archive_write_header(tar, entry) == ARCHIVE_OK;
    archive_entry_free(entry);
    while (ok && bytes.size) {
        la_ssize_t written = archive_write_data(tar, bytes.data, bytes.size);
        ok = written > 0;
        bytes = td_bytes_skip(bytes, (size_t)written);
    }
    return ok;
}

static bool add_file(struct packer *packer, const char *name, struct td_error *err)
{
    g_autofree char *path = g_build_filename(packer->folder, name, NULL);
    g_autoptr(td_snapshot) file =
        td_snapshot_take(path, packer->spool_dir, packer->max_size - packer->size, err);
    if (!file)
        return td_fail_within(err, "%s", name);
    struct td_bytes bytes = td_snapshot_bytes(file);
    packer->size += bytes.size;
    if (packer->size > packer->max_size)
        return td_fail(err, TD_E_TOO_LARGE,
                       "its files are over the limit of %" G_GUINT64_FORMAT
                       " bytes (--max-blob-size)",
                       packer->max_size);
    return write_member(packer->tar, name, bytes) || fail_to_spool(packer, err);
}

static bool pack(struct packer *packer, const GPtrArray *names, int fd, struct td_error *err)
{
    archive_write_set_format_gnutar(packer->tar); /* ustar ends at 8 GiB */
    if (archive_write_open_fd(packer->tar, fd) != ARCHIVE_OK)
        return fail_to_spool(packer, err);
    for (guint i = 0; i < names->len; i++)
        if (!add_file(packer, names->pdata[i], err))
            return false;
    return archive_write_close(packer->tar) == ARCHIVE_OK || fail_to_spool(packer, err);
}

struct td_snapshot *td_snapshot_take_folder(const char *path, bool (*is_wanted)(const char *name),
                                            const char *spool_dir, uint64_t max_size,
                                            struct td_error *err)
{
    g_autoptr(GPtrArray) names = list_names(path, is_wanted, err);
    int fd = names ? td_spool_open(spool_dir, err) : -1;
    if (fd < 0)
        return NULL;
    struct packer packer = {archive_write_new(), path, spool_dir, max_size, 0};
    GMappedFile *mapping = pack(&packer, names, fd, err) ? td_spool_map(fd, err) : NULL;
    archive_write_free(packer.tar);
    close(fd);
    return mapping ? td_snapshot_of_spool(mapping) : NULL;
}
