#include "cli/kafka.h"
#include "cli/output.h"
#include "cli/s3.h"
#include "worker/job/child.h"
#include "worker/job/service.h"

enum td_exit td_command_worker(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(td_archive) archive = NULL;
    if (!td_settings_archive(settings, &archive, &err))
        return td_report_error(settings, NULL, &err);
    struct td_service_config config = {
        .archive = archive,
        .database_url = settings->database_url,
        .decode = td_settings_decode_options(settings),
        .listen = settings->listen,
        .public_url = settings->public_url,
        .jobs = (unsigned)settings->jobs,
        .stall_timeout_ms = (int64_t)MIN(settings->stall_timeout, INT32_MAX),
        .job_timeout_ms = (int64_t)MIN(settings->job_timeout, INT32_MAX),
        .stop_grace_ms = (int64_t)MIN(settings->stop_grace, INT32_MAX),
    };
    if (td_process_is_child()) {
        td_child_serve(config.database_url, archive, &config.decode);
        return TD_EXIT_DONE;
    }

    bool ok = td_settings_kafka(settings, &config.kafka, &err) && td_service_run(&config, &err);
    td_settings_kafka_clear(&config.kafka);
    return ok ? TD_EXIT_DONE : td_report_error(settings, NULL, &err);
}
