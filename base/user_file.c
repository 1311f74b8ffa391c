#include "base/user_file.h"

#include <archive.h>
#include <glib.h>

enum {
    LARGEST_JSON = 1 << 20,
};

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_read_free)

static bool unpack(struct td_bytes file, size_t limit, GString *text, struct td_error *err)
{
    g_autoptr(Archive) archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_zip(archive);
    archive_read_support_format_raw(archive);
    struct archive_entry *entry = NULL;
    char piece[65536];
    la_ssize_t size = -1;
    if (archive_read_open_memory(archive, file.data, file.size) == ARCHIVE_OK &&
        archive_read_next_header(archive, &entry) == ARCHIVE_OK)
        while (text->len <= limit && (size = archive_read_data(archive, piece, sizeof piece)) > 0)
            g_string_append_len(text, piece, size);
    if (text->len > limit)
        return td_fail(err, TD_E_USAGE, "it is over the limit of %zu MiB", limit >> 20);
    if (size < 0)
        return td_fail(err, TD_E_USAGE, "it cannot be unpacked: %s", archive_error_string(archive));
    return archive_read_next_header(archive, &entry) == ARCHIVE_EOF ||
           td_fail(err, TD_E_USAGE, "the archive holds more than one file");
}

char *td_user_file_text(struct td_bytes file, size_t limit, struct td_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    g_autoptr(GString) bytes = g_string_new(NULL);
    if (!(file.size ? unpack(file, limit, bytes, err) : td_fail(err, TD_E_USAGE, "it is empty")))
        return NULL;
    /* UTF-16 is what PowerShell saves, and a spreadsheet as "Unicode text". */
    const char *encoding = g_str_has_prefix(bytes->str, "\xff\xfe") ? "UTF-16" : "UTF-8";
    gsize size = 0;
    g_autofree char *text =
        g_convert(bytes->str, (gssize)bytes->len, "UTF-8", encoding, NULL, &size, NULL);
    if (!text || !g_utf8_validate_len(text, size, NULL)) {
        td_fail(err, TD_E_USAGE, "it is not UTF-8 text; save it as that");
        return NULL;
    }
    return g_strdup(text + (g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0));
}

cJSON *td_user_file_json(struct td_bytes file, struct td_error *err)
{
    g_autofree char *text = td_user_file_text(file, LARGEST_JSON, err);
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
