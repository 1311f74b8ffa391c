#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MOST_SYMLINKS = 40, /* as the kernel allows */
};

struct output {
    const char *path; /* as the user gave it */
    td_content_writer *write_content;
    const void *context;
};

static bool fail_with_errno(const struct output *output, enum td_code code, struct td_error *err)
{
    return td_fail(err, code, "cannot write %s: %s", output->path, g_strerror(errno));
}

/* /dev/stdout and /dev/fd/N lead to links in /proc, which stand for open files, not for names. */
static bool is_descriptor(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    struct statfs file_system;
    return statfs(folder, &file_system) == 0 && file_system.f_type == PROC_SUPER_MAGIC;
}

/* Unlike realpath(), this also finds a target that does not exist yet. */
static char *follow_symlinks(const char *path)
{
    char *target = g_strdup(path);
    for (int links = 0; links < MOST_SYMLINKS && !is_descriptor(target); links++) {
        g_autofree char *next = g_file_read_link(target, NULL);
        if (!next)
            break;
        g_autofree char *folder = g_path_get_dirname(target);
        g_free(target);
        target = g_path_is_absolute(next) ? g_strdup(next) : g_build_filename(folder, next, NULL);
    }
    return target;
}

static bool can_replace(const char *target, const struct statx *status)
{
    g_autofree char *folder = g_path_get_dirname(target);
    bool is_mounted = status->stx_attributes & STATX_ATTR_MOUNT_ROOT; /* as into a container */
    return S_ISREG(status->stx_mode) && !is_mounted && access(folder, W_OK) == 0;
}

static bool write_and_close(const struct output *output, FILE *out, struct td_error *err)
{
    bool is_whole = output->write_content(out, output->context, err);
    bool is_written = !ferror(out);
    if (fclose(out) != 0 || !is_written)
        return fail_with_errno(output, TD_E_SYSTEM, err);
    return is_whole;
}

static bool write_in_place(const struct output *output, const char *mode, struct td_error *err)
{
    FILE *out = fopen(output->path, mode);
    return out ? write_and_close(output, out, err) : fail_with_errno(output, TD_E_USAGE, err);
}

/* `old` is NULL if there is no file yet. */
static bool replace(const struct output *output, const char *target, const struct statx *old,
                    struct td_error *err)
{
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *temporary = g_build_filename(folder, ".tracedock-XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_with_errno(output, TD_E_USAGE, err);
    if (old)
        (void)fchmod(fd, old->stx_mode & ACCESSPERMS); /* some file systems have none */

    /* The stream has its own descriptor, so that `fd` can sync what closing it has flushed. */
    FILE *out = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    bool ok = out ? write_and_close(output, out, err) : fail_with_errno(output, TD_E_SYSTEM, err);
    if (ok && (fsync(fd) != 0 || rename(temporary, target) != 0))
        ok = fail_with_errno(output, TD_E_SYSTEM, err);
    close(fd);
    if (!ok)
        unlink(temporary);
    return ok;
}

bool td_write_output_file(const char *path, td_content_writer *write_content, const void *context,
                          struct td_error *err)
{
    struct output output = {path, write_content, context};
    g_autofree char *target = follow_symlinks(path);
    if (is_descriptor(target))
        return write_in_place(&output, "ae", err); /* after what the shell or we put there */

    /* By `path`, so that the kernel's own rules on whose symlinks to follow apply. */
    struct statx status;
    if (statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_MODE, &status) != 0)
        return errno == ENOENT && *path ? replace(&output, target, NULL, err)
                                        : fail_with_errno(&output, TD_E_USAGE, err);
    if (can_replace(target, &status))
        return replace(&output, target, &status, err);
    return write_in_place(&output, "we", err);
}
