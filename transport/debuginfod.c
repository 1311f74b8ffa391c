#include "transport/debuginfod.h"

#include "base/spool.h"
#include "transport/curl/setup.h"

#include <unistd.h>

enum {
    HTTP_OK = 200,
    HTTP_NOT_FOUND = 404,
    CONNECT_TIMEOUT_MS = 5000,
    PAUSE_MINUTES = 10,    /* after a failure, as elfutils' own client has it for a missing file */
    MAX_FAILURES = 100000, /* remembered at once */
    TRICKLE = 1 << 20,     /* less than this in half of the time is a server's fault */
};

struct server {
    char *url;  /* may hold a password; has no slash at its end */
    char *name; /* for the log */
    CURL *curl; /* keeps the connection */
    int64_t paused_until_us;
};

struct td_debuginfod {
    struct td_debuginfod_config config;
    GArray *servers;
    GHashTable *failures; /* from a request's URL to when it may be repeated, in seconds */
    int64_t spent_us;
    uint64_t received;
};

struct download {
    CURL *curl;
    int fd;
    uint64_t size, max_size;
    struct td_error failure; /* why we ended it, or TD_OK */
};

/* What came of a request, and so what is not asked again for a while. */
enum answer {
    FOUND,
    FILE_FAILED,
    SERVER_FAILED,
};

static void clear_server(void *element)
{
    struct server *server = element;
    g_free(server->url);
    g_free(server->name);
    curl_easy_cleanup(server->curl);
}

static char *part_of(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
    char *copy = g_strdup(text);
    curl_free(text);
    return copy;
}

/* NULL unless it is a URL that a path can be added to. */
static char *name_server(const char *text)
{
    CURLU *url = curl_url();
    bool is_url = curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK && !strpbrk(text, "?#");
    g_autofree char *scheme = part_of(url, CURLUPART_SCHEME);
    g_autofree char *host = part_of(url, CURLUPART_HOST);
    g_autofree char *port = part_of(url, CURLUPART_PORT);
    curl_url_cleanup(url);
    return is_url && (g_str_equal(scheme, "http") || g_str_equal(scheme, "https"))
               ? g_strconcat(host, ":", port, NULL)
               : NULL;
}

static bool add_server(struct td_debuginfod *client, char *url, struct td_error *err)
{
    while (g_str_has_suffix(url, "/"))
        url[strlen(url) - 1] = '\0';
    struct server server = {
        .url = g_strdup(url), .name = name_server(url), .curl = curl_easy_init()};
    g_array_append_val(client->servers, server);
    if (!server.name)
        return td_fail(err, TD_E_USAGE,
                       "--debuginfod-urls takes http(s)://[USER:PASSWORD@]HOST[:PORT][/PATH], "
                       "which number %u is not",
                       client->servers->len);
    return server.curl || td_fail(err, TD_E_SYSTEM, "cannot start libcurl");
}

struct td_debuginfod *td_debuginfod_new(const struct td_debuginfod_config *config,
                                        struct td_error *err)
{
    struct td_debuginfod *client = g_new0(struct td_debuginfod, 1);
    client->config = *config;
    client->servers = g_array_new(false, false, sizeof(struct server));
    g_array_set_clear_func(client->servers, clear_server);
    client->failures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    g_auto(GStrv) urls = g_strsplit_set(config->urls, ", \t\r\n", 0);
    bool ok = td_curl_start(err);
    for (char **url = urls; ok && *url; url++)
        ok = !**url || add_server(client, *url, err);
    if (!ok)
        g_clear_pointer(&client, td_debuginfod_free);
    return client;
}

void td_debuginfod_free(struct td_debuginfod *client)
{
    if (!client)
        return;
    g_array_unref(client->servers);
    g_hash_table_unref(client->failures);
    g_free(client);
}

void td_debuginfod_reset(struct td_debuginfod *client)
{
    client->spent_us = 0;
    client->received = 0;
}

static int64_t whole_time_ms(const struct td_debuginfod *client)
{
    return (int64_t)MIN(client->config.timeout_ms, INT32_MAX);
}

static int64_t time_left_ms(const struct td_debuginfod *client)
{
    return whole_time_ms(client) - client->spent_us / G_TIME_SPAN_MILLISECOND;
}

/* Taking less than is given ends the request. */
static size_t on_data(char *data, size_t one, size_t count, void *context)
{
    struct download *download = context;
    size_t size = one * count;
    long status = 0;
    curl_off_t announced = -1;
    curl_easy_getinfo(download->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(download->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    if (status != HTTP_OK)
        return 0;
    if (MAX(download->size + size, (uint64_t)MAX(announced, 0)) > download->max_size) {
        td_fail(&download->failure, TD_E_TOO_LARGE, "it is more than --debuginfod-max-size leaves");
        return 0;
    }
    download->size += size;
    return td_spool_write(download->fd, td_bytes(data, size), &download->failure) ? size : 0;
}

static CURLcode perform(const char *url, int64_t timeout_ms, struct download *download)
{
    CURL *curl = download->curl;
    td_curl_set_url(curl, url);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, download);
    return curl_easy_perform(curl);
}

/* TD_E_NOT_FOUND is the one failure that is no trouble. No message quotes the URL or the server. */
static enum answer download_to(struct td_debuginfod *client, const struct server *server,
                               const char *url, int fd, struct td_error *err)
{
    struct download download = {
        .curl = server->curl, .fd = fd, .max_size = client->config.max_size - client->received};
    int64_t start_us = g_get_monotonic_time();
    CURLcode result = perform(url, time_left_ms(client), &download);
    int64_t took_us = g_get_monotonic_time() - start_us;
    client->spent_us += took_us;
    client->received += download.size;
    long status = 0;
    curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &status);

    if (download.failure.code != TD_OK) {
        *err = download.failure;
        return FILE_FAILED;
    }
    if (status && status != HTTP_OK) {
        td_fail(err, status == HTTP_NOT_FOUND ? TD_E_NOT_FOUND : TD_E_SYSTEM, "HTTP %ld%s", status,
                status / 100 == 3 ? "; redirects are not followed" : "");
        return status == HTTP_NOT_FOUND ? FILE_FAILED : SERVER_FAILED;
    }
    if (result == CURLE_OK)
        return FOUND;
    if (result == CURLE_OPERATION_TIMEDOUT && time_left_ms(client) < CONNECT_TIMEOUT_MS) {
        client->spent_us = whole_time_ms(client) * G_TIME_SPAN_MILLISECOND;
        td_fail(err, TD_E_SYSTEM, "this trace's --debuginfod-timeout has run out");
        bool had_its_time = took_us / G_TIME_SPAN_MILLISECOND >= whole_time_ms(client) / 2;
        return had_its_time && download.size < TRICKLE ? SERVER_FAILED : FILE_FAILED;
    }
    td_fail(err, TD_E_SYSTEM, "%s", curl_easy_strerror(result));
    return status ? FILE_FAILED : SERVER_FAILED;
}

static enum answer ask(struct td_debuginfod *client, const struct server *server, const char *url,
                       const struct td_debuginfod_request *request, GMappedFile **file,
                       struct td_error *err)
{
    int fd = td_spool_open(client->config.spool_dir, err);
    if (fd < 0)
        return FILE_FAILED;
    enum answer answer = download_to(client, server, url, fd, err);
    g_autoptr(GMappedFile) given = answer == FOUND ? td_spool_map(fd, err) : NULL;
    close(fd);
    if (answer != FOUND)
        return answer;
    if (!given || !request->check(request, given, err))
        return FILE_FAILED;
    *file = g_steal_pointer(&given);
    return FOUND;
}

static void remember_failure(struct td_debuginfod *client, const char *url, int64_t until_us)
{
    if (g_hash_table_size(client->failures) >= MAX_FAILURES)
        g_hash_table_remove_all(client->failures);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): GLib's way to keep a number
    g_hash_table_replace(client->failures, g_strdup(url),
                         GSIZE_TO_POINTER(until_us / G_USEC_PER_SEC));
}

static GMappedFile *fetch_from(struct td_debuginfod *client, struct server *server,
                               const struct td_debuginfod_request *request)
{
    g_autofree char *url =
        g_strdup_printf("%s/buildid/%s/%s", server->url, request->build_id, request->kind);
    int64_t failed_until_s = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(client->failures, url));
    if (g_get_monotonic_time() < MAX(server->paused_until_us, failed_until_s * G_USEC_PER_SEC))
        return NULL;

    GMappedFile *file = NULL;
    struct td_error err;
    enum answer answer = ask(client, server, url, request, &file, &err);
    if (answer == FOUND)
        return file;
    int64_t until_us = g_get_monotonic_time() + PAUSE_MINUTES * G_TIME_SPAN_MINUTE;
    if (answer == SERVER_FAILED)
        server->paused_until_us = until_us;
    else
        remember_failure(client, url, until_us);
    td_log(&client->config.log, err.code == TD_E_NOT_FOUND ? TD_LOG_DEBUG : TD_LOG_WARNING,
           "debuginfod at %s gave no %s of %s: %s; it is not asked for %s in the next %d minutes",
           server->name, request->kind, request->build_id, err.message,
           answer == SERVER_FAILED ? "anything" : "that", PAUSE_MINUTES);
    return NULL;
}

GMappedFile *td_debuginfod_fetch(struct td_debuginfod *client,
                                 const struct td_debuginfod_request *request)
{
    GMappedFile *file = NULL;
    for (unsigned i = 0; !file && i < client->servers->len && time_left_ms(client) > 0; i++)
        file = fetch_from(client, &g_array_index(client->servers, struct server, i), request);
    return file;
}
