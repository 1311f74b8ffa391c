#include "base/log.h"

#include "base/json.h"

#include <glib.h>
#include <stdio.h>

static const char *const level_names[] = {[TD_LOG_DEBUG] = "debug",
                                          [TD_LOG_INFO] = "info",
                                          [TD_LOG_WARNING] = "warning",
                                          [TD_LOG_ERROR] = "error"};

char *td_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        bool ends_line = character == 0x2028 || character == 0x2029; /* for some readers */
        g_string_append_unichar(out, g_unichar_iscntrl(character) || ends_line ? ' ' : character);
    }
    return g_string_free(out, false);
}

static char *json_line(const char *time, const char *level, const char *upload_id,
                       const char *message)
{
    g_autoptr(cJSON) entry = cJSON_CreateObject();
    cJSON_AddStringToObject(entry, "time", time);
    cJSON_AddStringToObject(entry, "level", level);
    td_json_add_text_if_any(entry, "upload_id", upload_id);
    cJSON_AddStringToObject(entry, "message", message);
    return cJSON_PrintUnformatted(entry);
}

static char *text_line(const char *time, const char *level, const char *upload_id,
                       const char *message)
{
    return upload_id ? g_strdup_printf("%s %s [%s] %s", time, level, upload_id, message)
                     : g_strdup_printf("%s %s %s", time, level, message);
}

void td_log(const struct td_logger *logger, enum td_log_level level, const char *format, ...)
{
    if (level < logger->level)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);

    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format_iso8601(now);
    g_autofree char *line = (logger->json ? json_line : text_line)(time, level_names[level],
                                                                   logger->upload_id, message);
    g_autofree char *printable = td_printable(line);
    g_autofree char *whole = g_strconcat(printable, "\n", NULL);
    fputs(whole, stderr);
}
