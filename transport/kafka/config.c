#include "transport/kafka/config.h"

#include "base/files/user_file.h"

#include <string.h>

enum {
    LARGEST_FILE = 1 << 20,
};

static const char *const common_defaults[] = {
    "client.id=tracedock",
    "socket.nagle.disable=true",
    "socket.keepalive.enable=true",
    "reconnect.backoff.max.ms=2000",
    /* A frozen broker keeps its connections open, and the cluster replaces it after about 10 s.
     * With librdkafka's defaults we would notice that after one to ten minutes. */
    "socket.timeout.ms=10000",
    "topic.metadata.refresh.interval.ms=3000",
    "coordinator.query.interval.ms=3000",
    "metadata.max.age.ms=900000", /* or it would shrink with the refresh interval */
    /* A topic that the broker makes by itself has one partition and the wrong retention. */
    "allow.auto.create.topics=false",
    NULL,
};

/* A command may send its chunks over a slow link. With one request queued and two on their way,
 * these allow for 120 kB/s. A worker, which can be cancelled, sends only small records. */
static const char *const slow_link_defaults[] = {
    "socket.timeout.ms=20000",
    "max.in.flight.requests.per.connection=2",
    NULL,
};

static const char separators[] = "=:"; /* as in Java's properties files */

static bool set(rd_kafka_conf_t *conf, const char *key, const char *value, struct td_error *err)
{
    char reason[256];
    if (rd_kafka_conf_set(conf, key, value, reason, sizeof reason) != RD_KAFKA_CONF_OK)
        return td_fail(err, TD_E_USAGE, "%s", reason);
    return true;
}

/* The text may hold a password, so an error never quotes it. */
static bool set_pair(rd_kafka_conf_t *conf, const struct td_kafka_role *role, const char *text,
                     struct td_error *err)
{
    g_auto(GStrv) pair = g_strsplit_set(text, separators, 2);
    /* librdkafka quotes an unknown key, which in "sasl.password a=b" is half a password. */
    const char *key = g_strv_length(pair) == 2 ? g_strstrip(pair[0]) : "";
    if (!g_regex_match_simple("\\A[a-z0-9._-]+\\z", key, G_REGEX_RAW, 0))
        return td_fail(err, TD_E_USAGE, "expected key=value, with a key in lower case");
    /* One file serves all our clients, but only the worker's consumer belongs to the group. */
    if (!role->joins_group && g_str_has_prefix(key, "group."))
        return true;
    return set(conf, key, g_strstrip(pair[1]), err);
}

static bool set_list(rd_kafka_conf_t *conf, const struct td_kafka_role *role,
                     const char *const *pairs, struct td_error *err)
{
    for (; pairs && *pairs; pairs++)
        if (!set_pair(conf, role, *pairs, err))
            return td_fail_within(err, "Kafka property");
    return true;
}

bool td_kafka_read_properties(const char *path, GPtrArray *pairs, struct td_error *err)
{
    g_autofree char *file = NULL;
    g_autoptr(GError) failure = NULL;
    size_t size;
    if (!g_file_get_contents(path, &file, &size, &failure))
        return td_fail(err, TD_E_USAGE, "%s", failure->message);
    if (!size)
        return true;
    g_autofree char *text = td_user_file_text(td_bytes(file, size), LARGEST_FILE, err);
    if (!text)
        return td_fail_within(err, "%s", path);

    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", text, 0, 0);
    for (size_t i = 0; lines[i]; i++) {
        const char *line = g_strstrip(lines[i]);
        if (!*line || *line == '#' || *line == '!')
            continue;
        if (!strpbrk(line, separators))
            return td_fail(err, TD_E_USAGE, "%s, line %zu: expected key=value", path, i + 1);
        g_ptr_array_add(pairs, g_strdup(line));
    }
    return true;
}

static bool has_brokers(const rd_kafka_conf_t *conf, struct td_error *err)
{
    size_t size = 0;
    if (rd_kafka_conf_get(conf, "bootstrap.servers", NULL, &size) != RD_KAFKA_CONF_OK || size <= 1)
        return td_fail(err, TD_E_USAGE, "no Kafka broker: give --brokers or set TRACEDOCK_BROKERS");
    return true;
}

bool td_kafka_names_brokers(const struct td_kafka_config *config)
{
    for (const char *const *pair = config->properties; pair && *pair; pair++)
        if (g_regex_match_simple("\\A\\s*(bootstrap\\.servers|metadata\\.broker\\.list)\\s*[=:]",
                                 *pair, 0, 0))
            return true;
    return config->brokers != NULL;
}

rd_kafka_conf_t *td_kafka_conf_new(const struct td_kafka_config *config,
                                   const struct td_kafka_role *role, struct td_error *err)
{
    if (!g_regex_match_simple("\\A[A-Za-z0-9._-]{1,200}\\z", config->topic_prefix, 0, 0)) {
        td_fail(err, TD_E_USAGE, "--topic-prefix takes 1 to 200 letters, digits, '.', '_' and '-'");
        return NULL;
    }
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    bool sends_chunks = role->type == RD_KAFKA_PRODUCER && !config->cancel;
    if (set_list(conf, role, common_defaults, err) &&
        (!sends_chunks || set_list(conf, role, slow_link_defaults, err)) &&
        set_list(conf, role, role->defaults, err) &&
        (!role->joins_group || set(conf, "group.id", config->group, err)) &&
        set_list(conf, role, config->properties, err) &&
        (!config->brokers || set(conf, "bootstrap.servers", config->brokers, err)) &&
        set_list(conf, role, role->required, err) && has_brokers(conf, err))
        return conf;
    rd_kafka_conf_destroy(conf);
    return NULL;
}
