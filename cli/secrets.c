#include "cli/secrets.h"

#include "base/secret.h"
#include "store/db.h"
#include "worker/job/process.h"

/* The loading process repeats its parent's command line, where the URL is masked, and cannot
 * read a pipe again. Unlike a command line, an environment is hidden from other users. */
static const char loader_variable[] = "TRACEDOCK_LOADER_DATABASE_URL";
static const char loader_servers_variable[] = "TRACEDOCK_LOADER_DEBUGINFOD_URLS";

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
    if (settings->debuginfod_urls)
        settings->debuginfod_urls = move_out(settings, settings->debuginfod_urls, 0);
    if (settings->webhook_url)
        settings->webhook_url = move_out(settings, settings->webhook_url, 0);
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
    if (td_process_is_child()) {
        settings->database_url = g_getenv(loader_variable);
        settings->debuginfod_urls =
            settings->debuginfod_urls ? g_getenv(loader_servers_variable) : NULL;
        return true;
    }
    mask_secrets(settings);
    if (!read_database_files(settings, err))
        return false;
    if (settings->database_url)
        g_setenv(loader_variable, settings->database_url, true);
    if (settings->debuginfod_urls)
        g_setenv(loader_servers_variable, settings->debuginfod_urls, true);
    return true;
}
