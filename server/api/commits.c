#include "server/api/commits.h"

#include "base/spool.h"
#include "gate/ancestry/add.h"
#include "server/jobs/jobs.h"
#include "store/labels.h"

/* The branch is checked and trimmed as a label, so that it matches that of the uploads. */
static bool add(const struct td_request *request, struct td_bytes lines,
                struct td_commits_added *counts, struct td_error *err)
{
    struct td_labels labels = {0};
    bool ok =
        td_labels_add(&labels, "branch", td_str(td_request_parameter(request, "branch")), err) &&
        td_store_check(request->store, err) &&
        td_add_commits(td_store_db(request->store), request->project,
                       td_labels_get(&labels, "branch"), lines, counts, err);
    td_labels_clear(&labels);
    return ok;
}

bool td_commits_job(const struct td_request *request, FILE *body, G_GNUC_UNUSED cJSON *headers,
                    struct td_error *err)
{
    g_autoptr(GMappedFile) file = td_spool_map(request->body, err);
    struct td_commits_added counts;
    if (!file || !add(request, td_mapped_bytes(file), &counts, err))
        return false;
    g_autoptr(cJSON) json = td_commits_added_json(request->project, &counts);
    td_answer_print_json(body, json);
    return true;
}

struct td_response *td_api_commits(struct td_request *request, struct td_error *err)
{
    return td_run_job(request, "commits", err);
}
