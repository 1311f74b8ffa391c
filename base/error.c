#include "base/error.h"

#include <glib.h>
#include <stdarg.h>

static const struct {
    const char *name;
    enum td_error_class error_class;
} errors[] = {[TD_OK] = {"ok", TD_USAGE},
#define ERROR_ROW(code, name, error_class) [code] = {name, error_class},
              TD_ERRORS(ERROR_ROW)};

bool td_fail(struct td_error *err, enum td_code code, const char *format, ...)
{
    char raw[sizeof err->message];
    va_list args;
    va_start(args, format);
    g_vsnprintf(raw, sizeof raw, format, args);
    va_end(args);

    /* Messages quote untrusted bytes and end up in JSON and PostgreSQL. */
    g_autofree char *valid = g_utf8_make_valid(raw, -1);
    const char *end = NULL;
    g_strlcpy(err->message, valid, sizeof err->message);
    g_utf8_validate(err->message, -1, &end);
    err->message[end - err->message] = '\0';
    err->code = code;
    return false;
}

bool td_fail_within(struct td_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *context = g_strdup_vprintf(format, args);
    va_end(args);
    return td_fail(err, err->code, "%s: %s", context, err->message);
}

const char *td_error_name(enum td_code code)
{
    return errors[code].name;
}

enum td_error_class td_error_class(enum td_code code)
{
    return errors[code].error_class;
}
