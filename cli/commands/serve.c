#include "cli/kafka.h"
#include "cli/output.h"
#include "cli/s3.h"
#include "server/server.h"
#include "worker/job/process.h"

static struct td_http_limits limits_of(const struct td_settings *settings)
{
    return (struct td_http_limits){
        .max_connections = settings->max_connections,
        .database_connections = settings->database_connections,
        .client_timeout_ms = settings->client_timeout,
        .min_transfer_rate = settings->min_transfer_rate,
        .max_requests = settings->max_requests,
        .max_failed_logins = settings->max_failed_logins,
        .spool_room = settings->spool_room,
    };
}

enum td_exit td_command_serve(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(td_archive) archive = NULL;
    if (!td_settings_archive(settings, &archive, &err))
        return td_report_error(settings, NULL, &err);

    struct td_kafka_config kafka;
    g_auto(GStrv) open_projects = td_settings_split_lists(settings->anonymous_read);
    struct td_server_config config = {
        .context = {.log = td_settings_logger(settings),
                    .database_url = settings->database_url,
                    .kafka = &kafka,
                    .archive = archive,
                    .decode = td_settings_decode_options(settings),
                    .public_url = settings->public_url,
                    .perfetto_url = settings->perfetto_url,
                    .open_projects = (const char *const *)open_projects},
        .http = {.listen = settings->listen,
                 .tls_cert_file = settings->tls_cert_file,
                 .tls_key_file = settings->tls_key_file,
                 .limits = limits_of(settings)},
        .monitor_listen = settings->monitor_listen,
        .webhook_url = settings->webhook_url,
        .webhook_secret_file = settings->webhook_secret_file,
        .stop_grace_ms = (int64_t)MIN(settings->drain_timeout, INT32_MAX),
        .jobs = (unsigned)settings->jobs,
        .job_timeout_ms = (int64_t)MIN(settings->job_timeout, INT32_MAX),
    };
    if (td_process_is_child()) {
        td_server_do_job(&config);
        return TD_EXIT_DONE;
    }
    bool ok = td_settings_kafka(settings, &kafka, &err) && td_server_run(&config, &err);
    td_settings_kafka_clear(&kafka);
    return ok ? TD_EXIT_DONE : td_report_error(settings, NULL, &err);
}
