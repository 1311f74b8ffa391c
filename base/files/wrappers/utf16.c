#include "base/files/wrappers/wrapper.h"

#include <errno.h>
#include <glib.h>

/* What PowerShell makes of `hdc shell hitrace > file`. */
static bool is_utf16(struct td_bytes file)
{
    return td_bytes_starts(file, "\xff\xfe") || td_bytes_starts(file, "\xfe\xff");
}

static bool expand_utf16(struct td_bytes file, struct td_expansion *out, struct td_error *err)
{
    GIConv converter = g_iconv_open("UTF-8", "UTF-16");
    char *from = (char *)file.data;
    bool ok = true, more = true;
    for (size_t left = file.size; ok && more;) {
        char *to = (char *)out->buffer;
        size_t room = TD_EXPANSION_STEP;
        int cause = g_iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
        more = cause == E2BIG;
        ok = cause == EILSEQ
                 ? td_fail(err, TD_E_MALFORMED, "byte %zu is invalid", file.size - left)
                 : td_expansion_add(out, TD_EXPANSION_STEP - room, file.size - left, err);
    }
    g_iconv_close(converter);
    return ok;
}

const struct td_wrapper td_utf16_wrapper = {"UTF-16", "", is_utf16, expand_utf16};
