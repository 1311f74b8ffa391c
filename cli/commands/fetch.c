#include "worker/archive/fetch.h"

#include "base/output_file.h"
#include "base/spool.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "cli/s3.h"

#include <unistd.h>

/* The one of `uploads` whose file is meant. */
static const cJSON *choose_loaded(const cJSON *uploads, struct td_error *err)
{
    const cJSON *chosen = NULL, *upload = NULL;
    cJSON_ArrayForEach(upload, uploads) {
        if (!cJSON_HasObjectItem(upload, "trace_id"))
            continue;
        if (chosen &&
            !g_str_equal(td_json_text(chosen, "sha256"), td_json_text(upload, "sha256"))) {
            td_fail(err, TD_E_USAGE, "several files match, such as %s and %s; `status` lists them",
                    td_json_text(chosen, "sha256"), td_json_text(upload, "sha256"));
            return NULL;
        }
        chosen = upload;
    }
    if (!chosen)
        td_fail(err, TD_E_NOT_ARCHIVED, "it was rejected, and only what was loaded is archived");
    return chosen;
}

static GMappedFile *fetch_chosen(const struct td_settings *settings, struct td_archive *archive,
                                 struct td_error *err)
{
    g_autoptr(td_store) store = td_store_new(settings->database_url);
    g_autoptr(cJSON) uploads = td_find_uploads(settings, store, UINT64_MAX, err);
    const cJSON *upload = uploads ? choose_loaded(uploads, err) : NULL;
    if (!upload)
        return NULL;
    struct td_sha256 sha256 = {0};
    td_parse_sha256(td_str(td_json_text(upload, "sha256")), &sha256);
    uint64_t size = (uint64_t)cJSON_GetNumberValue(cJSON_GetObjectItem(upload, "size"));
    return td_fetch_original(td_store_db(store), archive, &sha256, size, err);
}

static bool write_bytes(FILE *out, const void *original, G_GNUC_UNUSED struct td_error *err)
{
    const struct td_bytes *bytes = original;
    fwrite(bytes->data, 1, bytes->size, out);
    return true;
}

static bool fetch(const struct td_settings *settings, struct td_error *err)
{
    const char *output = g_strcmp0(settings->output, "-") == 0 ? NULL : settings->output;
    if (!output && isatty(STDOUT_FILENO))
        return td_fail(err, TD_E_USAGE, "a trace is not for a terminal; give --output FILE");
    if (!settings->archive)
        return td_fail(err, TD_E_USAGE, "set --archive or TRACEDOCK_ARCHIVE");
    g_autoptr(td_archive) archive = NULL;
    g_autoptr(GMappedFile) original =
        td_settings_archive(settings, &archive, err) ? fetch_chosen(settings, archive, err) : NULL;
    if (!original)
        return false;
    struct td_bytes bytes = td_mapped_bytes(original);
    return output ? td_write_output_file(output, write_bytes, &bytes, err)
                  : write_bytes(stdout, &bytes, err);
}

enum td_exit td_command_fetch(const struct td_settings *settings)
{
    struct td_error err;
    return fetch(settings, &err) ? TD_EXIT_DONE
                                 : td_report_error(settings, settings->operands->pdata[0], &err);
}
