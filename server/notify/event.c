#include "server/notify/event.h"

#include "base/links.h"
#include "transport/kafka/events.h"

/* The verdict's page, or the history of the metric that changed most. */
static char *link_to_page(const cJSON *data, const char *public_url)
{
    const cJSON *verdict_id = cJSON_GetObjectItem(data, "verdict_id");
    if (cJSON_IsNumber(verdict_id))
        return td_link_to_verdict(public_url, (int64_t)verdict_id->valuedouble);
    const cJSON *worst = cJSON_GetArrayItem(cJSON_GetObjectItem(data, "change_points"), 0);
    struct td_history_target target = {.metric = td_json_text(worst, "metric"),
                                       .project = td_json_text(worst, "project"),
                                       .branch = td_json_text(worst, "branch"),
                                       .scenario = td_json_text(worst, "scenario"),
                                       .model = td_json_text(worst, "model"),
                                       .build = td_json_text(worst, "build")};
    return target.metric ? td_link_to_history(public_url, &target) : NULL;
}

cJSON *td_notification_event(const struct td_notification *notification, const char *public_url)
{
    cJSON *data = cJSON_Parse(notification->data_json);
    g_autofree char *url = link_to_page(data, public_url);
    td_json_add_text_if_any(data, "url", url);
    g_autofree char *project = g_uri_escape_string(notification->project, NULL, false);
    g_autofree char *source = g_strconcat("/tracedock/projects/", project, NULL);
    return td_cloud_event_json(&(struct td_cloud_event){.id = notification->event_id,
                                                        .source = source,
                                                        .type = notification->type,
                                                        .subject = notification->build,
                                                        .time = notification->time,
                                                        .data = data});
}
