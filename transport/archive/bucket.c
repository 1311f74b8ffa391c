/* An archive under a prefix of an S3 bucket. */
#include "base/spool.h"
#include "transport/archive/kind.h"
#include "transport/s3/listing.h"
#include "transport/s3/transfer.h"

#include <unistd.h>

static const char probe_name[] = ".tracedock-probe";

/* No trouble of the archive's is an upload's fault, whatever it would mean for a manifest. */
static bool fail_as_outage(struct td_error *err)
{
    if (err->code != TD_E_SYSTEM)
        err->code = TD_E_ARCHIVE_UNAVAILABLE;
    return false;
}

/* td_bucket_archive_init has checked the names. */
static struct td_s3_object object_at(const struct td_archive *archive, const char *name)
{
    struct td_s3_object object;
    g_strlcpy(object.bucket, archive->s3.buckets[0], sizeof object.bucket);
    g_snprintf(object.key, sizeof object.key, "%s%s", archive->prefix, name);
    return object;
}

static bool check_names(const char *bucket, const char *prefix, struct td_error *err)
{
    g_autofree char *name = td_archive_name((struct td_sha256[]){td_sha256_of(td_str(""))});
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    return td_s3_object_init(&(struct td_s3_object){0}, td_str(bucket), td_str(key), err) ||
           td_fail(err, TD_E_USAGE,
                   "--archive takes s3://BUCKET/PREFIX, with a bucket of 3 to 63 letters, digits, "
                   "'.', '_' and '-', and a prefix with no part that is empty, \".\" or \"..\"");
}

bool td_bucket_archive_init(struct td_archive *archive, const struct td_s3_config *s3,
                            struct td_error *err)
{
    const char *bucket = archive->location + strlen("s3://");
    size_t bucket_size = strcspn(bucket, "/");
    const char *prefix = bucket + bucket_size + (bucket[bucket_size] == '/');
    archive->kind = &td_bucket_archive;
    archive->prefix =
        g_strconcat(prefix, *prefix && !g_str_has_suffix(prefix, "/") ? "/" : "", NULL);
    archive->s3 = *s3;
    archive->s3.buckets = g_new0(char *, 2);
    archive->s3.buckets[0] = g_strndup(bucket, bucket_size);
    if (!s3->endpoint)
        return td_fail(err, TD_E_USAGE, "an --archive in S3 needs --s3-endpoint");
    return check_names(archive->s3.buckets[0], archive->prefix, err) &&
           td_s3_start(&archive->s3, err);
}

static bool prepare(struct td_archive *archive, struct td_error *err)
{
    struct td_s3_object absent = object_at(archive, probe_name);
    return td_s3_reach(&archive->s3, &absent, err) || fail_as_outage(err);
}

static int open_object(struct td_archive *archive, const char *name, uint64_t max_size,
                       struct td_error *err)
{
    struct td_s3_object object = object_at(archive, name);
    int fd = td_spool_open(archive->spool_dir, err);
    if (fd < 0 || td_s3_fetch(&archive->s3, &object, max_size, NULL, fd, err))
        return fd;
    close(fd);
    if (err->code == TD_E_OBJECT_MISSING)
        err->code = TD_E_ORIGINAL_MISSING;
    else if (err->code == TD_E_TOO_LARGE)
        err->code = TD_E_ORIGINAL_CORRUPT;
    else
        fail_as_outage(err);
    return -1;
}

static bool begin_draft(struct td_draft *draft, struct td_error *err)
{
    draft->fd = td_spool_open(draft->archive->spool_dir, err);
    return draft->fd >= 0;
}

static bool write_draft(struct td_draft *draft, struct td_bytes piece, struct td_error *err)
{
    return td_spool_write(draft->fd, piece, err);
}

/* A draft proves nothing here, since it lies in the spool directory. */
static bool rehearse(struct td_archive *archive, struct td_error *err)
{
    struct td_s3_object probe = object_at(archive, probe_name);
    struct td_error ignored; /* a worker needs no right to delete */
    if (!td_s3_put(&archive->s3, &probe, td_source_of_bytes(td_str("probe")), NULL,
                   (struct td_s3_watch){0}, err))
        return fail_as_outage(err);
    td_s3_delete(&archive->s3, &probe, NULL, &ignored);
    return true;
}

static bool publish(struct td_draft *draft, const char *name, struct td_error *err)
{
    struct td_s3_object object = object_at(draft->archive, name);
    g_autoptr(GMappedFile) file = td_spool_map(draft->fd, err);
    return file &&
           (td_s3_put(&draft->archive->s3, &object, td_source_of_bytes(td_mapped_bytes(file)), NULL,
                      (struct td_s3_watch){0}, err) ||
            fail_as_outage(err));
}

static bool remove_object(struct td_archive *archive, const char *name, struct td_error *err)
{
    struct td_s3_object object = object_at(archive, name);
    return td_s3_delete(&archive->s3, &object, NULL, err) || fail_as_outage(err);
}

static bool parse_key(const struct td_archive *archive, const char *key, struct td_sha256 *sha256)
{
    return g_str_has_prefix(key, archive->prefix) &&
           td_archive_parse_name(key + strlen(archive->prefix), sha256);
}

static bool use_page(const struct td_archive *archive, const GArray *entries, td_archived_user *use,
                     void *context, struct td_error *err)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct td_archived));
    for (guint i = 0; i < entries->len; i++) {
        const struct td_s3_entry *entry = &g_array_index(entries, struct td_s3_entry, i);
        struct td_archived archived = {.stored_size = entry->size, .written_at = entry->time};
        if (parse_key(archive, entry->key, &archived.sha256))
            g_array_append_val(found, archived);
    }
    return !found->len || use(context, found, err);
}

static bool list(struct td_archive *archive, td_archived_user *use, void *context,
                 struct td_error *err)
{
    g_auto(td_s3_listing) listing = {.config = &archive->s3, .under = object_at(archive, "")};
    while (!listing.is_done) {
        if (!td_s3_list_next(&listing, err))
            return fail_as_outage(err);
        if (!use_page(archive, listing.entries, use, context, err))
            return false;
    }
    return true;
}

/* One page is enough to tell one database from several. */
static bool list_marks(struct td_archive *archive, GPtrArray *marks, struct td_error *err)
{
    g_auto(td_s3_listing) listing = {.config = &archive->s3,
                                     .under = object_at(archive, TD_ARCHIVE_MARKS "/")};
    if (!td_s3_list_next(&listing, err))
        return fail_as_outage(err);
    for (guint i = 0; i < listing.entries->len; i++) {
        const char *slash = strrchr(g_array_index(listing.entries, struct td_s3_entry, i).key, '/');
        if (slash && slash[1])
            g_ptr_array_add(marks, g_strdup(slash + 1));
    }
    return true;
}

/* The parts of an upload that was never completed are invisible, and paid for. */
static bool sweep(struct td_archive *archive, int64_t before, bool dry_run, int64_t *count,
                  struct td_error *err)
{
    g_auto(td_s3_listing) listing = {
        .config = &archive->s3, .under = object_at(archive, ""), .of_uploads = true};
    while (!listing.is_done) {
        if (!td_s3_list_next(&listing, err))
            return fail_as_outage(err);
        for (guint i = 0; i < listing.entries->len; i++) {
            const struct td_s3_entry *upload =
                &g_array_index(listing.entries, struct td_s3_entry, i);
            if (upload->time >= before || !parse_key(archive, upload->key, &(struct td_sha256){0}))
                continue;
            struct td_s3_object object = object_at(archive, upload->key + strlen(archive->prefix));
            if (!dry_run && !td_s3_delete(&archive->s3, &object, upload->upload_id, err))
                return fail_as_outage(err);
            ++*count;
        }
    }
    return true;
}

const struct td_archive_kind td_bucket_archive = {
    .prepare = prepare,
    .open = open_object,
    .begin_draft = begin_draft,
    .write_draft = write_draft,
    .rehearse = rehearse,
    .publish = publish,
    .remove = remove_object,
    .list = list,
    .list_marks = list_marks,
    .sweep = sweep,
};
