#include "cli/input.h"

#include "base/files/folder.h"
#include "codec/core/companions.h"
#include "gate/measurements/csv.h"

/* `perf record --threads` writes a folder with a file of this name, and its companions. */
#define MAIN_FILE "data"

static bool is_recording_folder(const char *path)
{
    g_autofree char *main_file = g_build_filename(path, MAIN_FILE, NULL);
    return !g_str_equal(path, "-") && g_file_test(main_file, G_FILE_TEST_IS_REGULAR);
}

static bool is_of_recording(const char *name)
{
    return g_str_equal(name, MAIN_FILE) || td_is_companion(td_str(name));
}

struct td_snapshot *td_input_trace(const struct td_settings *settings, const char *path,
                                   struct td_error *err)
{
    if (is_recording_folder(path))
        return td_snapshot_take_folder(path, is_of_recording, td_settings_spool_dir(settings),
                                       settings->max_blob_size, err);
    return td_snapshot_take(path, td_settings_spool_dir(settings), settings->max_blob_size, err);
}

struct td_snapshot *td_input_open(const struct td_settings *settings, const char *path,
                                  struct td_error *err)
{
    return td_snapshot_take_whole(path, td_settings_spool_dir(settings), settings->max_blob_size,
                                  err);
}

char *td_input_key(const struct td_settings *settings, const char *operand, struct td_error *err)
{
    bool is_folder = is_recording_folder(operand);
    if (!is_folder && !g_file_test(operand, G_FILE_TEST_IS_REGULAR))
        return g_strdup(operand);
    g_autoptr(td_snapshot) input =
        is_folder ? td_input_trace(settings, operand, err) : td_input_open(settings, operand, err);
    if (!input)
        return NULL;
    struct td_sha256 sha256 = td_sha256_of(td_snapshot_bytes(input));
    return g_strdup(sha256.hex);
}

struct td_policy *td_input_policy(const struct td_settings *settings, struct td_error *err)
{
    if (!settings->policy)
        return td_policy_default();
    g_autoptr(td_snapshot) file = td_input_open(settings, settings->policy, err);
    struct td_policy *policy = file ? td_policy_parse(td_snapshot_bytes(file), err) : NULL;
    if (!policy)
        td_fail_within(err, "%s", settings->policy);
    return policy;
}

struct td_measurements *td_input_csv(const struct td_settings *settings, struct td_error *err)
{
    g_autoptr(td_snapshot) file = td_input_open(settings, settings->csv, err);
    struct td_measurements *measurements = file ? td_csv_read(td_snapshot_bytes(file), err) : NULL;
    if (!measurements)
        td_fail_within(err, "%s", settings->csv);
    return measurements;
}

enum td_exit td_each_file(const struct td_settings *settings,
                          enum td_exit (*handle)(const struct td_settings *settings,
                                                 const char *path, void *context),
                          void *context)
{
    enum td_exit worst = TD_EXIT_DONE;
    for (size_t i = 0; i < settings->operands->len; i++) {
        enum td_exit status = handle(settings, settings->operands->pdata[i], context);
        if (status == TD_EXIT_UNREACHABLE)
            return status;
        worst = MAX(worst, status);
    }
    return worst;
}
