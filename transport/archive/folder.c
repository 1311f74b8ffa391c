/* An archive in a folder, which several hosts may share. */
#include "transport/archive/kind.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char draft_template[] = ".tracedock-draft-XXXXXX";

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static bool fail_to(const char *verb, const char *path, struct td_error *err)
{
    return td_fail(err, TD_E_ARCHIVE_UNAVAILABLE, "cannot %s %.300s (--archive): %s", verb, path,
                   g_strerror(errno));
}

/* Makes the names in a folder durable. Some network file systems cannot, and need not. */
static bool sync_folder(const char *path, struct td_error *err)
{
    g_autoptr(DIR) folder = opendir(path);
    return (folder && (fsync(dirfd(folder)) == 0 || errno == EINVAL)) || fail_to("sync", path, err);
}

/* A file that is not found is gone only if the archive itself is there. */
static bool check_present(const struct td_archive *archive, struct td_error *err)
{
    return access(archive->location, X_OK) == 0 || fail_to("open", archive->location, err);
}

static bool make_folder(const char *path, struct td_error *err)
{
    if (access(path, F_OK) == 0)
        return true;
    g_autofree char *parent = g_path_get_dirname(path);
    if (errno != ENOENT || g_str_equal(parent, path))
        return fail_to("open", path, err);
    return make_folder(parent, err) &&
           (mkdir(path, 0777) == 0 || errno == EEXIST || fail_to("create", path, err)) &&
           sync_folder(parent, err);
}

static bool prepare(struct td_archive *archive, struct td_error *err)
{
    g_autofree char *inside = g_build_filename(archive->location, ".", NULL);
    return make_folder(archive->location, err) &&
           (access(inside, W_OK | X_OK) == 0 || fail_to("write to", archive->location, err));
}

static int open_object(struct td_archive *archive, const char *name,
                       G_GNUC_UNUSED uint64_t max_size, struct td_error *err)
{
    g_autofree char *path = g_build_filename(archive->location, name, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno != ENOENT)
        fail_to("read", path, err);
    else if (fd < 0 && check_present(archive, err))
        td_fail(err, TD_E_ORIGINAL_MISSING, "there is no %.400s", path);
    return fd;
}

static bool begin_draft(struct td_draft *draft, struct td_error *err)
{
    g_autofree char *path = g_build_filename(draft->archive->location, draft_template, NULL);
    draft->fd = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, 0666);
    if (draft->fd < 0)
        return fail_to("write to", draft->archive->location, err);
    draft->path = g_steal_pointer(&path);
    return true;
}

static bool write_draft(struct td_draft *draft, struct td_bytes piece, struct td_error *err)
{
    while (piece.size) {
        ssize_t written = TEMP_FAILURE_RETRY(write(draft->fd, piece.data, piece.size));
        if (written < 0)
            return fail_to("write to", draft->archive->location, err);
        piece = td_bytes_skip(piece, (size_t)written);
    }
    return true;
}

static bool end_draft(struct td_draft *draft, struct td_error *err)
{
    return fsync(draft->fd) == 0 || fail_to("write to", draft->archive->location, err);
}

static bool publish(struct td_draft *draft, const char *name, struct td_error *err)
{
    const char *root = draft->archive->location;
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return fail_to("create", folder, err);
    if (rename(draft->path, path) != 0)
        return fail_to("write", path, err);
    g_clear_pointer(&draft->path, g_free);
    /* The root too, whoever made the folder: that one may have died before it synced. */
    return sync_folder(folder, err) && sync_folder(root, err);
}

static bool remove_object(struct td_archive *archive, const char *name, struct td_error *err)
{
    g_autofree char *path = g_build_filename(archive->location, name, NULL);
    if (unlink(path) == 0)
        return true;
    return errno == ENOENT ? check_present(archive, err) : fail_to("remove", path, err);
}

static bool stat_file(DIR *folder, const char *name, struct stat *status)
{
    return fstatat(dirfd(folder), name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status->st_mode);
}

static bool list_part(const struct td_archive *archive, const char *part, GArray *found,
                      struct td_error *err)
{
    g_autofree char *path = g_build_filename(archive->location, part, NULL);
    g_autoptr(DIR) folder = opendir(path);
    if (!folder)
        return errno == ENOENT || errno == ENOTDIR || fail_to("list", path, err);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        g_autofree char *name = g_build_filename(part, entry->d_name, NULL);
        struct td_sha256 sha256;
        struct stat status;
        if (!td_archive_parse_name(name, &sha256) || !stat_file(folder, entry->d_name, &status))
            continue;
        struct td_archived archived = {sha256, (uint64_t)status.st_size, status.st_mtime};
        g_array_append_val(found, archived);
    }
    return true;
}

static bool list(struct td_archive *archive, td_archived_user *use, void *context,
                 struct td_error *err)
{
    for (unsigned first_byte = 0; first_byte <= UINT8_MAX; first_byte++) {
        g_autofree char *part = g_strdup_printf("%02x", first_byte);
        g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct td_archived));
        if (!list_part(archive, part, found, err) || (found->len && !use(context, found, err)))
            return false;
    }
    return check_present(archive, err);
}

static bool list_marks(struct td_archive *archive, GPtrArray *marks, struct td_error *err)
{
    g_autofree char *path = g_build_filename(archive->location, TD_ARCHIVE_MARKS, NULL);
    g_autoptr(DIR) folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? check_present(archive, err) : fail_to("list", path, err);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            g_ptr_array_add(marks, g_strdup(entry->d_name));
    return true;
}

static bool is_draft(const char *name)
{
    return strlen(name) == strlen(draft_template) &&
           strncmp(name, draft_template, strcspn(draft_template, "X")) == 0;
}

static bool sweep(struct td_archive *archive, int64_t before, bool dry_run, int64_t *count,
                  struct td_error *err)
{
    g_autoptr(DIR) root = opendir(archive->location);
    if (!root)
        return fail_to("list", archive->location, err);
    for (const struct dirent *entry; (entry = readdir(root));) {
        struct stat status;
        if (!is_draft(entry->d_name) || !stat_file(root, entry->d_name, &status) ||
            status.st_mtime >= before)
            continue;
        if (!dry_run && !remove_object(archive, entry->d_name, err))
            return false;
        ++*count;
    }
    return true;
}

const struct td_archive_kind td_folder_archive = {
    .prepare = prepare,
    .open = open_object,
    .begin_draft = begin_draft,
    .write_draft = write_draft,
    .end_draft = end_draft,
    .publish = publish,
    .remove = remove_object,
    .list = list,
    .list_marks = list_marks,
    .sweep = sweep,
};
