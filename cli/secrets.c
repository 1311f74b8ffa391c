#include "cli/secrets.h"

#include "store/db.h"
#include "worker/job/child.h"

#include <errno.h>
#include <stdio.h>

enum {
    MAX_SECRET_SIZE = 16 * 1024
};

/* The loading process repeats its parent's command line, where the URL is masked, and cannot
 * read a pipe again. Unlike a command line, an environment is hidden from other users. */
static const char loader_variable[] = "TRACEDOCK_LOADER_DATABASE_URL";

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

char *td_secret_read(const char *flag, const char *path, struct td_error *err)
{
    static const char bom[] = "\xEF\xBB\xBF";
    char text[MAX_SECRET_SIZE + 2] = "";
    size_t size = MAX_SECRET_SIZE + 1;
    int failure = read_start(path, text, &size);
    bool is_text = !failure && g_utf8_validate_len(text, size, NULL);
    const char *line = g_strstrip(g_str_has_prefix(text, bom) ? text + strlen(bom) : text);

    /* Not the path either: it may be the secret itself, given by mistake. */
    const char *fault = failure                  ? g_strerror(failure)
                        : size > MAX_SECRET_SIZE ? "the file has more than 16 KiB"
                        : !is_text               ? "the file is not UTF-8 text; save it as that"
                        : !*line                 ? "the file is empty"
                        : strpbrk(line, "\r\n")  ? "the file has more than one line"
                                                 : NULL;
    if (!fault)
        return g_strdup(line);
    td_fail(err, TD_E_USAGE, "%s: %s", flag, fault);
    return NULL;
}

/* Returns a copy of `text` and overwrites the original from `start`. */
static char *move_out(struct td_settings *settings, const char *text, size_t start)
{
    char *copy = g_string_chunk_insert(settings->secrets, text);
    memset((char *)text + start, '*', strlen(text) - start);
    return copy;
}

/* Each points into the command line or the environment, both of which are writable. */
static void mask_secrets(struct td_settings *settings)
{
    if (settings->database_url)
        settings->database_url = move_out(settings, settings->database_url, 0);
    GPtrArray *pairs = settings->X;
    for (unsigned i = 0; i < pairs->len; i++) {
        const char *pair = pairs->pdata[i];
        pairs->pdata[i] = move_out(settings, pair, MIN(strcspn(pair, "=:") + 1, strlen(pair)));
    }
}

/* Frees `url`. */
static bool take_url(struct td_settings *settings, char *url)
{
    settings->database_url = url ? g_string_chunk_insert(settings->secrets, url) : NULL;
    g_free(url);
    return settings->database_url != NULL;
}

static bool read_database_files(struct td_settings *settings, struct td_error *err)
{
    if (settings->database_url_file &&
        !take_url(settings,
                  td_secret_read("--database-url-file", settings->database_url_file, err)))
        return false;
    if (!settings->database_url || !settings->database_password_file)
        return true;
    g_autofree char *password =
        td_secret_read("--database-password-file", settings->database_password_file, err);
    return password &&
           take_url(settings, td_db_url_with_password(settings->database_url, password, err));
}

bool td_secrets_prepare(struct td_settings *settings, struct td_error *err)
{
    if (td_child_is_self()) {
        settings->database_url = g_getenv(loader_variable);
        return true;
    }
    mask_secrets(settings);
    if (!read_database_files(settings, err))
        return false;
    if (settings->database_url)
        g_setenv(loader_variable, settings->database_url, true);
    return true;
}
