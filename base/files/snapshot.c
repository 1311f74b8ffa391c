#include "base/files/snapshot.h"

#include "base/files/lease.h"
#include "base/spool.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    /* Up to here a copy takes milliseconds, and needs no spool directory. */
    MAX_MEMORY_COPY = 16 << 20,
};

/* Has one of the three. */
struct td_snapshot {
    GBytes *memory;
    GMappedFile *mapping;
    struct td_lease *lease;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static bool fail_to_read(struct td_error *err)
{
    return td_fail(err, TD_E_USAGE, "cannot read it: %s", g_strerror(errno));
}

static GBytes *copy_to_memory(FILE *in, size_t size, struct td_error *err)
{
    g_autofree char *data = g_malloc(size + 1); /* not NULL for an empty file */
    size = fread(data, 1, size, in);
    if (ferror(in)) {
        fail_to_read(err);
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&data), size);
}

/* Copies to the end of the input, or until it has more than `limit` bytes. */
static GMappedFile *copy_to_spool(FILE *in, const char *spool_dir, uint64_t limit,
                                  struct td_error *err)
{
    int fd = td_spool_open(spool_dir, err);
    if (fd < 0)
        return NULL;
    g_autoptr(FILE) out = fdopen(fd, "w");
    char buffer[1 << 16];
    for (uint64_t total = 0; out && total <= limit;) {
        size_t size = fread(buffer, 1, sizeof buffer, in);
        if (!size || fwrite(buffer, 1, size, out) != size)
            break;
        total += size;
    }
    if (ferror(in))
        fail_to_read(err);
    else if (!out || ferror(out) || fflush(out) != 0)
        td_fail(err, TD_E_SYSTEM, "cannot spool to %s (--spool-dir): %s", spool_dir,
                g_strerror(errno));
    else
        return td_spool_map(fileno(out), err);
    return NULL;
}

/* A copy that was made during a write may be half of one version and half of another. */
static bool check_unchanged(FILE *in, const struct stat *before, struct td_error *err)
{
    struct stat after;
    if (fstat(fileno(in), &after) != 0)
        return fail_to_read(err);
    if (after.st_size != before->st_size || after.st_mtim.tv_sec != before->st_mtim.tv_sec ||
        after.st_mtim.tv_nsec != before->st_mtim.tv_nsec)
        return td_fail(err, TD_E_USAGE, "cannot read it: it is being changed");
    return true;
}

static bool take(struct td_snapshot *snapshot, FILE *in, const char *spool_dir, uint64_t max_size,
                 struct td_error *err)
{
    struct stat status;
    if (fstat(fileno(in), &status) != 0)
        return fail_to_read(err);
    /* Standard input is read from where it stands, even if it is a file. */
    if (in == stdin || !S_ISREG(status.st_mode)) {
        snapshot->mapping = copy_to_spool(in, spool_dir, max_size, err);
        return snapshot->mapping != NULL;
    }
    uint64_t size = (uint64_t)status.st_size;
    if (size > max_size) { /* it will be refused unread */
        snapshot->mapping = td_spool_map(fileno(in), err);
        return snapshot->mapping && check_unchanged(in, &status, err);
    }
    if (size <= MAX_MEMORY_COPY) {
        snapshot->memory = copy_to_memory(in, size, err);
        return snapshot->memory && check_unchanged(in, &status, err);
    }
    snapshot->lease = td_lease_take(fileno(in), spool_dir);
    if (snapshot->lease)
        return true;
    snapshot->mapping = copy_to_spool(in, spool_dir, size, err);
    return snapshot->mapping && check_unchanged(in, &status, err);
}

struct td_snapshot *td_snapshot_take(const char *path, const char *spool_dir, uint64_t max_size,
                                     struct td_error *err)
{
    bool is_stdin = g_str_equal(path, "-");
    g_autoptr(FILE) file = is_stdin ? NULL : fopen(path, "rbe");
    if (!is_stdin && !file) {
        fail_to_read(err);
        return NULL;
    }
    g_autoptr(td_snapshot) snapshot = g_new0(struct td_snapshot, 1);
    if (!take(snapshot, is_stdin ? stdin : file, spool_dir, max_size, err))
        return NULL;
    return g_steal_pointer(&snapshot);
}

struct td_snapshot *td_snapshot_take_whole(const char *path, const char *spool_dir,
                                           uint64_t max_pipe_size, struct td_error *err)
{
    bool is_file = !g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_REGULAR);
    uint64_t max_size = is_file ? UINT64_MAX : max_pipe_size;
    g_autoptr(td_snapshot) snapshot = td_snapshot_take(path, spool_dir, max_size, err);
    if (snapshot && td_snapshot_bytes(snapshot).size > max_size) {
        td_fail(err, TD_E_TOO_LARGE, "it is over the size limit of %" G_GUINT64_FORMAT " bytes",
                max_size);
        return NULL;
    }
    return g_steal_pointer(&snapshot);
}

struct td_snapshot *td_snapshot_of_spool(GMappedFile *mapping)
{
    struct td_snapshot *snapshot = g_new0(struct td_snapshot, 1);
    snapshot->mapping = mapping;
    return snapshot;
}

struct td_bytes td_snapshot_bytes(const struct td_snapshot *snapshot)
{
    if (snapshot->lease)
        return td_lease_bytes(snapshot->lease);
    if (snapshot->mapping)
        return td_mapped_bytes(snapshot->mapping);
    size_t size = g_bytes_get_size(snapshot->memory);
    return td_bytes(size ? g_bytes_get_data(snapshot->memory, NULL) : "", size);
}

void td_snapshot_free(struct td_snapshot *snapshot)
{
    g_clear_pointer(&snapshot->memory, g_bytes_unref);
    g_clear_pointer(&snapshot->mapping, g_mapped_file_unref);
    g_clear_pointer(&snapshot->lease, td_lease_release);
    g_free(snapshot);
}
