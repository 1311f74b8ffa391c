/* Every command takes its users' files as snapshots, whose bytes outlast any change to the file. */
#include "base/files/snapshot.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    SMALL = 10000,
    BIG = 17 << 20,
};

/* Returns its path. */
static char *file_with(const char *content)
{
    char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    assert_true(g_file_set_contents_full(path, content, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return path;
}

static struct td_snapshot *take(const char *path)
{
    struct td_error err;
    struct td_snapshot *snapshot = td_snapshot_take(path, g_get_tmp_dir(), UINT64_MAX, &err);
    assert_non_null(snapshot);
    return snapshot;
}

/* In a process of its own: ThreadSanitizer holds a signal back while open() or waitpid() blocks. */
static void overwrite_and_cut(const char *path)
{
    pid_t writer = fork();
    if (writer == 0) {
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        _exit(write(fd, "changed", 7) == 7 && ftruncate(fd, 7) == 0 ? 0 : 1);
    }
    int status = -1;
    while (waitpid(writer, &status, WNOHANG) == 0)
        g_usleep(G_TIME_SPAN_MILLISECOND);
    assert_int_equal(status, 0);
}

/* Of a big file, the first snapshot takes the process's one lease, and the second a copy. */
static void check_two_snapshots(size_t size)
{
    g_autofree char *content = g_strnfill(size, 'a');
    g_autofree char *path = file_with(content);
    g_autoptr(td_snapshot) first = take(path);
    g_autoptr(td_snapshot) second = take(path);
    overwrite_and_cut(path);
    unlink(path);
    assert_true(td_bytes_is(td_snapshot_bytes(first), content));
    assert_true(td_bytes_is(td_snapshot_bytes(second), content));
}

static void a_small_file_outlasts_a_change(G_GNUC_UNUSED void **state)
{
    check_two_snapshots(SMALL);
}

static void big_files_outlast_a_change_one_after_another(G_GNUC_UNUSED void **state)
{
    check_two_snapshots(BIG);
    check_two_snapshots(BIG + 1);
}

static void an_endless_input_is_refused_and_not_cut(G_GNUC_UNUSED void **state)
{
    struct td_error err;
    assert_null(td_snapshot_take_whole("/dev/zero", g_get_tmp_dir(), SMALL, &err));
    assert_int_equal(err.code, TD_E_TOO_LARGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_file_outlasts_a_change),
        cmocka_unit_test(big_files_outlast_a_change_one_after_another),
        cmocka_unit_test(an_endless_input_is_refused_and_not_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
