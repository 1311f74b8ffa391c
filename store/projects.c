#include "store/projects.h"

#include "base/json.h"

static const char projects_sql[] = "SELECT count(*), string_agg(project, ', ' ORDER BY project) "
                                   "FROM store.projects_of($1) AS project";

char *td_project_of_build(PGconn *db, const char *given, const char *build, struct td_error *err)
{
    if (given || !build)
        return g_strdup(given ? given : "");
    g_autofree char *valid = g_utf8_make_valid(build, -1);
    g_autoptr(PGresult) found = td_db_query(db, projects_sql, TD_PARAMS(valid), err);
    if (!found)
        return NULL;
    const char *names = PQgetvalue(found, 0, 1);
    if (td_db_int(found, 0, 0) <= 1)
        return g_strdup(names);
    td_fail(err, TD_E_USAGE, "several projects have a build %s; choose with --project: %s", valid,
            names);
    return NULL;
}

char *td_resolve_project(PGconn *db, const char *given, const char *build, const char *other_build,
                         struct td_error *err)
{
    const char *builds[] = {build, other_build};
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        g_autofree char *project = td_project_of_build(db, given, builds[i], err);
        if (!project || *project)
            return g_steal_pointer(&project);
    }
    return g_strdup(TD_DEFAULT_PROJECT);
}

char *td_store_choice_text(struct td_store *store, const struct td_labels *labels,
                           struct td_error *err)
{
    if (!td_store_check(store, err))
        return NULL;
    PGconn *db = td_store_db(store);
    g_autoptr(cJSON) choice = td_labels_json(labels);
    if (!td_json_text(choice, "project")) {
        g_autofree char *project =
            td_project_of_build(db, NULL, td_json_text(choice, "build"), err);
        if (!project)
            return NULL;
        if (*project)
            cJSON_AddStringToObject(choice, "project", project);
    }
    return cJSON_PrintUnformatted(choice);
}
