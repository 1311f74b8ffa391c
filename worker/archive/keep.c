#include "worker/archive/keep.h"

/* One original on its way in. */
struct keeping {
    const struct td_keeper *keeper;
    struct td_bytes blob;
    atomic_bool is_needless;
    GThread *drafter;       /* NULL once it has been joined */
    struct td_draft *draft; /* NULL if drafting failed, and then `failure` says why */
    struct td_error failure;
};

static void say_waiting(const struct td_keeper *keeper, bool is_waiting)
{
    if (keeper->on_waiting)
        keeper->on_waiting(is_waiting);
}

static void *make_draft(void *context)
{
    struct keeping *keeping = context;
    keeping->draft = td_archive_draft(keeping->keeper->archive, keeping->blob,
                                      &keeping->is_needless, &keeping->failure);
    return NULL;
}

static bool await_draft(struct keeping *keeping, struct td_error *err)
{
    g_clear_pointer(&keeping->drafter, g_thread_join);
    if (!keeping->draft)
        *err = keeping->failure;
    return keeping->draft != NULL;
}

/* Before any original, so that no other database takes it for a stray of its own. */
static bool leave_mark(struct td_archive *archive, PGconn *db, struct td_error *err)
{
    if (td_archive_is_marked(archive))
        return true;
    g_autofree char *mark = td_originals_mark(db, err);
    return mark && td_archive_mark(archive, mark, err);
}

static bool keep(struct keeping *keeping, PGconn *db, const struct td_sha256 *sha256,
                 bool is_on_record, struct td_error *err)
{
    struct td_archive *archive = keeping->keeper->archive;
    if (!leave_mark(archive, db, err) ||
        (is_on_record && !td_original_renew(db, sha256, &is_on_record, err)))
        return false;
    struct td_error damage;
    if (is_on_record && td_archive_verify(archive, sha256, keeping->blob.size, &damage))
        return true;
    return await_draft(keeping, err) &&
           td_original_record(db, sha256, td_draft_size(keeping->draft), err) &&
           td_draft_publish(keeping->draft, sha256, err);
}

static bool keep_before_commit(void *context, PGconn *db, const struct td_sha256 *sha256,
                               struct td_outcome *outcome, struct td_error *err)
{
    struct keeping *keeping = context;
    /* A redelivered upload gets its stored outcome, whose trace may since have been deleted. */
    if (!outcome->trace_id || cJSON_HasObjectItem(outcome->json, "deleted") ||
        g_strcmp0(td_json_text(outcome->json, "sha256"), sha256->hex) != 0)
        return true;

    bool is_on_record = g_strcmp0(td_json_text(outcome->json, "original"), "archived") == 0;
    say_waiting(keeping->keeper, true);
    bool ok = keep(keeping, db, sha256, is_on_record, err);
    say_waiting(keeping->keeper, false);
    if (ok)
        cJSON_ReplaceItemInObject(outcome->json, "original", cJSON_CreateString("archived"));
    return ok;
}

/* A load that fails only at its end leaves its rows for VACUUM, and an outage would have that
 * happen every few seconds. So after a failure the archive must work before a load begins. */
static bool await_recovery(struct keeping *keeping, struct td_error *err)
{
    say_waiting(keeping->keeper, true);
    bool ok = await_draft(keeping, err) && td_draft_rehearse(keeping->draft, err);
    say_waiting(keeping->keeper, false);
    return ok;
}

static void discard_draft(struct keeping *keeping)
{
    keeping->is_needless = true;
    bool may_wait = keeping->drafter != NULL;
    if (may_wait)
        say_waiting(keeping->keeper, true);
    g_clear_pointer(&keeping->drafter, g_thread_join);
    td_draft_free(keeping->draft);
    if (may_wait)
        say_waiting(keeping->keeper, false);
}

bool td_keeper_load(const struct td_keeper *keeper, struct td_store *store,
                    const struct td_upload *upload, struct td_bytes blob,
                    const struct td_decode_options *options, struct td_outcome *outcome,
                    struct td_error *err)
{
    /* The bytes of a blob over the limit must not be read. */
    if (!keeper->archive || blob.size > options->limits.max_blob_size)
        return td_store_load(store, upload, blob, options, outcome, err);

    struct keeping keeping = {.keeper = keeper, .blob = blob};
    struct td_upload kept = *upload;
    kept.before_commit = (struct td_before_commit){keep_before_commit, &keeping};
    keeping.drafter = g_thread_new("archive", make_draft, &keeping);
    *outcome = (struct td_outcome){0};
    bool ok = (!keeper->was_down || await_recovery(&keeping, err)) &&
              td_store_load(store, &kept, blob, options, outcome, err);
    discard_draft(&keeping);
    return ok;
}
