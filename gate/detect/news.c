#include "gate/detect/news.h"

#include "store/notifications.h"

/* Whoever accepted a step knows of it. */
static bool is_to_be_told(const struct td_change_point *point)
{
    return point->is_news && !point->accepted;
}

static GArray *news_of_group(const GArray *found, size_t group)
{
    GArray *news = g_array_new(false, false, sizeof(struct td_change_point));
    for (guint i = 0; i < found->len; i++) {
        const struct td_change_point *point = &g_array_index(found, struct td_change_point, i);
        if (point->group == group && is_to_be_told(point))
            g_array_append_vals(news, point, 1);
    }
    return news;
}

bool td_queue_news(PGconn *db, const struct td_detect *detect, const struct td_detection *result,
                   const GArray *found, struct td_error *err)
{
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < found->len; i++) {
        const struct td_change_point *point = &g_array_index(found, struct td_change_point, i);
        if (!is_to_be_told(point) || !g_hash_table_add(told, GSIZE_TO_POINTER(point->group)))
            continue;
        g_autoptr(GArray) news = news_of_group(found, point->group);
        g_autoptr(cJSON) data =
            detect->describe_news(news, result->explanations->pdata[point->group]);
        if (!td_queue_notification(db, TD_CHANGE_POINT_DETECTED, point->project, point->build, data,
                                   err))
            return false;
    }
    return true;
}
