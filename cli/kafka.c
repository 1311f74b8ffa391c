#include "cli/kafka.h"

#include "base/secret.h"
#include "cli/s3.h"

enum {
    MAX_PARTITIONS = 10000,
    MAX_REPLICAS = 100,
    MAX_TIMEOUT_MS = 60 * 60 * 1000,
};

static bool check_ranges(const struct td_settings *settings, struct td_error *err)
{
    if (settings->partitions < 1 || settings->partitions > MAX_PARTITIONS)
        return td_fail(err, TD_E_USAGE, "--partitions must be from 1 to %d", MAX_PARTITIONS);
    if (settings->replication_factor > MAX_REPLICAS)
        return td_fail(err, TD_E_USAGE, "--replication-factor must be at most %d", MAX_REPLICAS);
    if (settings->broker_timeout < 1 || settings->broker_timeout > MAX_TIMEOUT_MS)
        return td_fail(err, TD_E_USAGE, "--broker-timeout must be from 1ms to 1h");
    return true;
}

static bool add_password(const char *path, GPtrArray *properties, struct td_error *err)
{
    g_autofree char *password = td_secret_read("--kafka-password-file", path, err);
    if (password)
        g_ptr_array_add(properties, g_strconcat("sasl.password=", password, NULL));
    return password != NULL;
}

bool td_settings_kafka(const struct td_settings *settings, struct td_kafka_config *config,
                       struct td_error *err)
{
    GPtrArray *properties = g_ptr_array_new();
    bool ok = check_ranges(settings, err) &&
              (!settings->kafka_config ||
               td_kafka_read_properties(settings->kafka_config, properties, err));
    for (unsigned i = 0; i < settings->X->len; i++)
        g_ptr_array_add(properties, g_strdup(settings->X->pdata[i]));
    if (ok && settings->kafka_password_file)
        ok = add_password(settings->kafka_password_file, properties, err);
    g_ptr_array_add(properties, NULL);

    *config = (struct td_kafka_config){
        .brokers = settings->brokers,
        .topic_prefix = settings->topic_prefix,
        .group = settings->group,
        .properties = (const char *const *)g_ptr_array_free(properties, false),
        .timeout_ms = (int)settings->broker_timeout,
        .partitions = (int)settings->partitions,
        .replication_factor = (int)settings->replication_factor,
        .log = td_settings_logger(settings),
    };
    return ok && td_settings_s3(settings, &config->s3, err);
}

void td_settings_kafka_clear(struct td_kafka_config *config)
{
    g_strfreev((char **)config->properties);
    g_strfreev(config->s3.buckets);
    td_s3_credentials_free(config->s3.credentials);
}
