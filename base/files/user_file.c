#include "base/files/user_file.h"

#include "base/files/wrappers/unpack.h"
#include "base/spool.h"

#include <glib.h>

static bool check_size(void *limit, G_GNUC_UNUSED uint64_t packed, uint64_t size,
                       struct td_error *err)
{
    size_t most = *(size_t *)limit;
    return size <= most || td_fail(err, TD_E_USAGE, "it is over the limit of %zu MiB", most >> 20);
}

static char *copy_text(struct td_bytes bytes, struct td_error *err)
{
    if (!bytes.size) {
        td_fail(err, TD_E_USAGE, "it is empty");
        return NULL;
    }
    if (!g_utf8_validate_len((const char *)bytes.data, bytes.size, NULL)) {
        td_fail(err, TD_E_USAGE, "it is not UTF-8 text; save it as that");
        return NULL;
    }
    bytes = td_bytes_without_bom(bytes);
    return g_strndup((const char *)bytes.data, bytes.size);
}

char *td_user_file_text(struct td_bytes file, size_t limit, struct td_error *err)
{
    const struct td_unpack_options options = {
        .check = check_size, .context = &limit, .if_several_files = "give the one that you mean"};
    g_autoptr(GMappedFile) unpacked = NULL;
    if (!td_unpack_wrappers(file, &options, &unpacked, err)) {
        if (td_error_class(err->code) == TD_REJECT) /* that class is for traces */
            err->code = TD_E_USAGE;
        return NULL;
    }
    struct td_bytes content = unpacked ? td_mapped_bytes(unpacked) : file;
    return check_size(&limit, file.size, content.size, err) ? copy_text(content, err) : NULL;
}

cJSON *td_user_file_json(struct td_bytes file, struct td_error *err)
{
    g_autofree char *text = td_user_file_text(file, TD_LARGEST_JSON, err);
    if (!text)
        return NULL;
    if (g_regex_match_simple("(?<!\\\\)(?:\\\\\\\\)*+\\\\u0000", text, 0, 0)) {
        td_fail(err, TD_E_USAGE, "text cannot hold \\u0000"); /* cJSON would cut it there */
        return NULL;
    }
    const char *end = text;
    cJSON *json = cJSON_ParseWithOpts(text, &end, true);
    if (json)
        return json;
    int line = 1;
    for (const char *at = text; at < end; at++)
        line += *at == '\n';
    td_fail(err, TD_E_USAGE,
            "line %d is not JSON, at \"%.*s\" (JSON has no comments or trailing commas)", line,
            (int)MIN(strcspn(end, "\r\n"), 30), end);
    return NULL;
}
