/* GET /verdicts/ID: the gate's report as it was decided, and what has happened since. */
#include "server/pages/verdict.h"

#include "gate/report/load.h"
#include "server/pages/frame.h"
#include "store/verdict_reading.h"

#include <inttypes.h>

static void note_later_verdict(struct td_outline *page, const struct td_request *request,
                               const struct td_verdict_sequel *sequel)
{
    GPtrArray *pool = page->pool;
    const char *name = td_say(pool, "verdict %" PRId64, sequel->later_id);
    td_outline_add_note(page,
                        td_say(pool,
                               "This build was judged %s since, perhaps with another baseline, "
                               "policy or scenario. The latest is %s of %s: %s.",
                               sequel->later_count == 1
                                   ? "once more"
                                   : td_say(pool, "%" PRId64 " more times", sequel->later_count),
                               td_say_verdict_link(pool, request, sequel->later_id, name),
                               td_say_time(pool, sequel->later_at),
                               td_say_quoted(pool, sequel->later_verdict)));
}

static void note_acceptance(struct td_outline *page, const struct td_verdict_sequel *sequel)
{
    GPtrArray *pool = page->pool;
    td_outline_add_note(
        page,
        td_say(pool, "Since this verdict, %s of this build %s accepted as intended, by %s on %s%s",
               td_say_count(pool, (size_t)sequel->accepted_count, "change"),
               sequel->accepted_count == 1 ? "was" : "were",
               td_say_quoted(pool, sequel->accepted_by), td_say_time(pool, sequel->accepted_at),
               td_say_after(pool, ": ", sequel->accepted_reason)));
}

static void note_unseen_runs(struct td_outline *page, const struct td_request *request,
                             const struct td_verdict_sequel *sequel)
{
    GPtrArray *pool = page->pool;
    const char *build = td_page_address(pool, request, "", TD_ROW("build", sequel->candidate));
    td_outline_add_note(page, td_say(pool,
                                     "This pass says nothing of %s that %s has: of another "
                                     "scenario or model, or loaded or corrected since.",
                                     td_say_count(pool, (size_t)sequel->unseen_runs, "run"),
                                     td_say_link(pool, build, "the build")));
}

/* The report names a build only if it has a usable run. */
static void note_no_runs(struct td_outline *page, const struct td_request *request,
                         const char *name)
{
    GPtrArray *pool = page->pool;
    const char *build = td_say_link(pool, td_page_address(pool, request, "", TD_ROW("build", name)),
                                    td_say(pool, "build %s", td_say_quoted(pool, name)));
    td_outline_add_note(page, td_say(pool,
                                     "No usable run of %s was found. Its page shows what has "
                                     "arrived, and what was rejected. If nothing has, compare its "
                                     "name and project with those of the uploads.",
                                     build));
}

struct td_response *td_verdict_page(struct td_request *request, struct td_error *err)
{
    PGconn *db = td_store_db(request->store);
    int64_t id = 0;
    g_autoptr(td_gate_result) result =
        td_request_id(request, &id, err)
            ? td_load_result(db, request->project, id, request->root, err)
            : NULL;
    struct td_verdict_sequel sequel;
    if (!result || !td_select_verdict_sequel(db, id, result->texts, &sequel, err))
        return NULL;

    g_autoptr(td_outline) page = td_outline_new_empty();
    if (result->candidate.runs == 0)
        note_no_runs(page, request, sequel.candidate);
    if (sequel.later_count > 0)
        note_later_verdict(page, request, &sequel);
    if (sequel.unseen_runs > 0 && td_verdict_is_green(result->verdict))
        note_unseen_runs(page, request, &sequel);
    if (sequel.accepted_count > 0)
        note_acceptance(page, &sequel);
    page->is_paged = td_result_is_paged(result);
    page->scenario = td_request_parameter(request, "scenario");
    td_outline_add_result(page, result, TD_OUTLINE_PAGE);
    page->subtitle = td_say(page->pool, "%s Verdict %" PRId64 ", decided on %s.", page->subtitle,
                            id, td_say_time(page->pool, sequel.decided_at));
    return td_frame_response(request, &(struct td_frame){.outline = page, .result = result});
}
