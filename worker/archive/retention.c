#include "worker/archive/retention.h"

enum {
    ORIGINALS_PER_TRANSACTION = 100, /* an upload of one of them waits meanwhile */
    REMOVERS = 8,                    /* in S3, a removal is mostly waiting */
    SECONDS_PER_DAY = 86400,
};

struct run {
    PGconn *db;
    struct td_archive *archive; /* or NULL */
    uint64_t days;              /* 0 if age does not count */
    bool dry_run;
    int64_t strays;
};

struct removal {
    struct td_archive *archive;
    atomic_bool has_failed;
    struct td_error *err; /* of the first to fail */
};

static void remove_one(void *sha256, void *context)
{
    struct removal *removal = context;
    struct td_error failure;
    if (!removal->has_failed && !td_archive_remove(removal->archive, sha256, &failure) &&
        !atomic_exchange(&removal->has_failed, true))
        *removal->err = failure;
}

static bool remove_all(struct td_archive *archive, const GArray *digests, struct td_error *err)
{
    struct removal removal = {.archive = archive, .err = err};
    GThreadPool *removers = g_thread_pool_new(remove_one, &removal, REMOVERS, true, NULL);
    for (guint i = 0; i < digests->len; i++)
        g_thread_pool_push(removers, &g_array_index(digests, struct td_sha256, i), NULL);
    g_thread_pool_free(removers, false, true);
    return !removal.has_failed;
}

/* Another database may need any original there, and ours would be left wherever they are. */
static bool check_ours(const struct run *run, struct td_error *err)
{
    g_autoptr(GPtrArray) marks = td_archive_marks(run->archive, err);
    g_autofree char *ours = marks ? td_originals_mark(run->db, err) : NULL;
    if (!ours)
        return false;
    for (guint i = 0; i < marks->len; i++)
        if (!g_str_equal(marks->pdata[i], ours))
            return td_fail(err, TD_E_USAGE,
                           "another database uses this --archive, so nothing is removed from it; "
                           "if that one is gone, rename " TD_ARCHIVE_MARKS "/%.100s there to %s",
                           (const char *)marks->pdata[i], ours);
    return marks->len ||
           td_fail(err, TD_E_USAGE,
                   "this database has never written to this --archive, so nothing is removed from "
                   "it; it lacks " TD_ARCHIVE_MARKS "/%s",
                   ours);
}

static bool remove_batch(const struct run *run, const struct td_sha256 *due, size_t count,
                         struct td_maintenance_result *result, struct td_error *err)
{
    g_autoptr(GArray) taken =
        td_db_begin(run->db, err) ? td_originals_take(run->db, due, count, run->days, err) : NULL;
    if (!taken || !remove_all(run->archive, taken, err) || !td_db_commit(run->db, err)) {
        td_db_rollback(run->db);
        return false;
    }
    result->done += taken->len;
    result->postponed -= taken->len;
    return true;
}

static bool remove_due(const struct run *run, struct td_maintenance_result *result,
                       struct td_error *err)
{
    *result = (struct td_maintenance_result){.name = "originals_deleted"};
    g_autoptr(GArray) due = td_originals_due(run->db, run->days, err);
    if (!due)
        return false;
    result->postponed = due->len;
    if (run->archive && due->len && !check_ours(run, err))
        return false;
    if (run->dry_run && run->archive) {
        result->done = due->len + run->strays;
        result->postponed = 0;
        return true;
    }
    for (guint first = 0; run->archive && first < due->len; first += ORIGINALS_PER_TRANSACTION)
        if (!remove_batch(run, &g_array_index(due, struct td_sha256, first),
                          MIN(due->len - first, ORIGINALS_PER_TRANSACTION), result, err))
            return false;
    return run->dry_run || td_originals_forget(run->db, err);
}

bool td_remove_unused_originals(PGconn *db, struct td_archive *archive,
                                struct td_maintenance_result *result, struct td_error *err)
{
    return remove_due(&(struct run){.db = db, .archive = archive}, result, err);
}

/* An object without a record gets the whole retention too. After a restore from a backup, it is all
 * that is left of a trace. */
static bool adopt_old(void *context, const GArray *archived, struct td_error *err)
{
    struct run *run = context;
    int64_t today = g_get_real_time() / G_USEC_PER_SEC / SECONDS_PER_DAY;
    int64_t first_kept = (today - (int64_t)run->days) * SECONDS_PER_DAY;
    g_autoptr(GArray) old = g_array_new(false, false, sizeof(struct td_archived));
    for (guint i = 0; i < archived->len; i++)
        if (g_array_index(archived, struct td_archived, i).written_at < first_kept)
            g_array_append_val(old, g_array_index(archived, struct td_archived, i));
    return !old->len || td_originals_adopt(run->db, old, run->dry_run, &run->strays, err);
}

/* An archive that is not ours alone is passed over. That is a fault only once an original is due.
 */
static bool handle_leftovers(struct run *run, int64_t *drafts, struct td_error *err)
{
    if (!check_ours(run, err))
        return err->code == TD_E_USAGE;
    return td_archive_list(run->archive, adopt_old, run, err) &&
           td_archive_sweep(run->archive, run->dry_run, drafts, err);
}

bool td_maintain_archive(const char *url, struct td_archive *archive,
                         const struct td_retention *retention, GArray *results,
                         struct td_error *err)
{
    g_autoptr(PGconn) db = td_db_connect(url, err);
    if (!db)
        return false;
    struct run run = {db, archive, retention->days[TD_ARCHIVE_DAYS], .dry_run = retention->dry_run};
    struct td_maintenance_result originals, drafts = {.name = "archive_drafts_deleted"};
    /* Keys that may not list multipart uploads still apply the retention. */
    bool is_listed = !archive || handle_leftovers(&run, &drafts.done, err);
    bool is_removed = remove_due(&run, &originals, err);
    g_array_append_val(results, originals);
    g_array_append_val(results, drafts);
    return is_listed && is_removed;
}
