#include "base/secret.h"

#include "base/bytes.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

enum {
    MAX_SECRET_SIZE = 16 * 1024
};

/* Returns an errno value. */
static int read_start(const char *path, char *text, size_t *size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    *size = fread(text, 1, *size, file);
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    return failure;
}

char *td_secret_read_text(const char *flag, const char *path, struct td_error *err)
{
    char text[MAX_SECRET_SIZE + 2] = "";
    size_t size = MAX_SECRET_SIZE + 1;
    int failure = read_start(path, text, &size);
    bool is_text = !failure && g_utf8_validate_len(text, size, NULL);
    const char *content = g_strstrip((char *)td_bytes_without_bom(td_str(text)).data);

    /* Not the path either: it may be the secret itself, given by mistake. */
    const char *fault = failure                  ? g_strerror(failure)
                        : size > MAX_SECRET_SIZE ? "the file has more than 16 KiB"
                        : !is_text               ? "the file is not UTF-8 text; save it as that"
                        : !*content              ? "the file is empty"
                                                 : NULL;
    if (!fault)
        return g_strdup(content);
    td_fail(err, TD_E_USAGE, "%s: %s", flag, fault);
    return NULL;
}

char *td_secret_read(const char *flag, const char *path, struct td_error *err)
{
    g_autofree char *text = td_secret_read_text(flag, path, err);
    if (!text || !strpbrk(text, "\r\n"))
        return g_steal_pointer(&text);
    td_fail(err, TD_E_USAGE, "%s: the file has more than one line", flag);
    return NULL;
}
