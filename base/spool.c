#include "base/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/statvfs.h>
#include <unistd.h>

int td_spool_open(const char *directory, struct td_error *err)
{
    /* Not O_TMPFILE, which network file systems lack. */
    g_autofree char *path = g_build_filename(directory, "tracedock-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        td_fail(err, TD_E_SYSTEM, "cannot create a file in %s (--spool-dir): %s", directory,
                g_strerror(errno));
    else
        unlink(path);
    return fd;
}

uint64_t td_spool_capacity(int fd)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || !disk.f_blocks)
        return UINT64_MAX;
    uint64_t kept_for_root = disk.f_bfree - disk.f_bavail;
    return (disk.f_blocks - kept_for_root) * disk.f_frsize;
}

bool td_spool_reserve(int fd, int64_t size, struct td_error *err)
{
    /* Where a file system cannot reserve, the writes still notice a full disk. */
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno == ENOSPC)
        return td_fail(err, TD_E_SYSTEM, "no room in --spool-dir for %" G_GINT64_FORMAT " bytes",
                       size);
    return true;
}

bool td_spool_write(int fd, struct td_bytes bytes, struct td_error *err)
{
    while (bytes.size) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.size));
        if (written < 0)
            return td_fail(err, TD_E_SYSTEM, "cannot write the spool file (--spool-dir): %s",
                           g_strerror(errno));
        bytes = td_bytes_skip(bytes, (size_t)written);
    }
    return true;
}

GMappedFile *td_spool_map(int fd, struct td_error *err)
{
    g_autoptr(GError) failure = NULL;
    GMappedFile *file = g_mapped_file_new_from_fd(fd, false, &failure);
    if (!file)
        td_fail(err, TD_E_SYSTEM, "%s", failure->message);
    return file;
}

struct td_bytes td_mapped_bytes(GMappedFile *file)
{
    size_t size = g_mapped_file_get_length(file);
    return td_bytes(size ? g_mapped_file_get_contents(file) : "", size);
}
