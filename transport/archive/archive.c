#include "base/hasher.h"
#include "base/spool.h"
#include "transport/archive/kind.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

enum {
    LEVEL = 1,            /* a worker's CPU costs more than the bytes that higher levels save */
    STEP = 1 << 20,       /* of bytes in and out at a time */
    LITTER_AGE_S = 86400, /* far longer than any write takes */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_CCtx, ZSTD_freeCCtx)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)

char *td_archive_name(const struct td_sha256 *sha256)
{
    return g_strdup_printf("%.2s/%s.zst", sha256->hex, sha256->hex);
}

bool td_archive_parse_name(const char *name, struct td_sha256 *sha256)
{
    struct td_bytes digits =
        td_bytes_head(td_bytes_skip(td_str(name), strlen("ab/")), sizeof sha256->hex - 1);
    g_autofree char *ours = td_parse_sha256(digits, sha256) ? td_archive_name(sha256) : NULL;
    return g_strcmp0(ours, name) == 0;
}

bool td_archive_is_s3(const char *location)
{
    return location && g_ascii_strncasecmp(location, "s3://", strlen("s3://")) == 0;
}

struct td_archive *td_archive_open(const char *location, const struct td_s3_config *s3,
                                   const char *spool_dir, struct td_error *err)
{
    g_autoptr(td_archive) archive = g_new(struct td_archive, 1);
    *archive = (struct td_archive){
        .kind = &td_folder_archive, .location = location, .spool_dir = spool_dir};
    if (td_archive_is_s3(location))
        return td_bucket_archive_init(archive, s3, err) ? g_steal_pointer(&archive) : NULL;
    /* Not quoted: a URL may hold a password. */
    if (!g_regex_match_simple("\\A\\s*([a-z0-9+]+:/|s3:)", location, G_REGEX_RAW | G_REGEX_CASELESS,
                              0))
        return g_steal_pointer(&archive);
    td_fail(err, TD_E_USAGE, "--archive takes a folder or s3://BUCKET/PREFIX, and no other URL");
    return NULL;
}

void td_archive_free(struct td_archive *archive)
{
    if (!archive)
        return;
    g_strfreev(archive->s3.buckets);
    td_s3_credentials_free(archive->s3.credentials);
    g_free(archive->prefix);
    g_free(archive);
}

bool td_archive_prepare(struct td_archive *archive, struct td_error *err)
{
    return archive->kind->prepare(archive, err);
}

/* Keeping. */

static bool compress_into(struct td_draft *draft, struct td_bytes blob, const atomic_bool *cancel,
                          struct td_error *err)
{
    g_autoptr(ZSTD_CCtx) encoder = ZSTD_createCCtx();
    g_autofree void *buffer = g_malloc(STEP);
    g_assert(encoder);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_checksumFlag, 1); /* for `zstd --test` */
    ZSTD_inBuffer in = {blob.data, blob.size, 0};
    for (size_t left = 1; left;) {
        if (*cancel)
            return td_fail(err, TD_E_CANCELLED, "stopped while compressing");
        ZSTD_outBuffer out = {buffer, STEP, 0};
        left = ZSTD_compressStream2(encoder, &out, &in, ZSTD_e_end);
        if (ZSTD_isError(left))
            return td_fail(err, TD_E_SYSTEM, "cannot compress: %s", ZSTD_getErrorName(left));
        if (!draft->archive->kind->write_draft(draft, td_bytes(buffer, out.pos), err))
            return false;
        draft->size += out.pos;
    }
    return true;
}

struct td_draft *td_archive_draft(struct td_archive *archive, struct td_bytes blob,
                                  const atomic_bool *cancel, struct td_error *err)
{
    const struct td_archive_kind *kind = archive->kind;
    struct td_draft *draft = g_new(struct td_draft, 1);
    *draft = (struct td_draft){.archive = archive, .fd = -1};
    if (kind->begin_draft(draft, err) && compress_into(draft, blob, cancel, err) &&
        (!kind->end_draft || kind->end_draft(draft, err)))
        return draft;
    td_draft_free(draft);
    return NULL;
}

uint64_t td_draft_size(const struct td_draft *draft)
{
    return draft->size;
}

bool td_draft_rehearse(struct td_draft *draft, struct td_error *err)
{
    const struct td_archive_kind *kind = draft->archive->kind;
    return !kind->rehearse || kind->rehearse(draft->archive, err);
}

bool td_draft_publish(struct td_draft *draft, const struct td_sha256 *sha256, struct td_error *err)
{
    g_autofree char *name = td_archive_name(sha256);
    return draft->archive->kind->publish(draft, name, err);
}

void td_draft_free(struct td_draft *draft)
{
    if (!draft)
        return;
    if (draft->fd >= 0)
        close(draft->fd);
    if (draft->path)
        unlink(draft->path);
    g_free(draft->path);
    g_free(draft);
}

/* Marks. */

static bool has_object(struct td_archive *archive, const char *name)
{
    struct td_error ignored; /* S3 need not say that an object is missing */
    int fd = archive->kind->open(archive, name, STEP, &ignored);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static bool put_empty(struct td_archive *archive, const char *name, struct td_error *err)
{
    atomic_bool never = false;
    struct td_draft *empty = td_archive_draft(archive, td_str(""), &never, err);
    bool ok = empty && archive->kind->publish(empty, name, err);
    td_draft_free(empty);
    return ok;
}

bool td_archive_mark(struct td_archive *archive, const char *mark, struct td_error *err)
{
    g_autofree char *name = g_build_filename(TD_ARCHIVE_MARKS, mark, NULL);
    if (!has_object(archive, name) && !put_empty(archive, name, err))
        return false;
    archive->is_marked = true;
    return true;
}

bool td_archive_is_marked(const struct td_archive *archive)
{
    return archive->is_marked;
}

GPtrArray *td_archive_marks(struct td_archive *archive, struct td_error *err)
{
    g_autoptr(GPtrArray) marks = g_ptr_array_new_with_free_func(g_free);
    return archive->kind->list_marks(archive, marks, err) ? g_steal_pointer(&marks) : NULL;
}

/* Fetching. */

struct expansion {
    uint64_t size, written; /* what it should have, and has so far */
    int spool;              /* or -1 */
    ZSTD_DCtx *decoder;
    td_hasher *hasher;
    void *buffer;
    bool is_whole; /* the input so far ends with a frame */
};

static bool expand_piece(struct expansion *expansion, ZSTD_inBuffer in, struct td_error *err)
{
    ZSTD_outBuffer out;
    do {
        out = (ZSTD_outBuffer){expansion->buffer, STEP, 0};
        size_t status = ZSTD_decompressStream(expansion->decoder, &out, &in);
        if (ZSTD_isError(status))
            return td_fail(err, TD_E_ORIGINAL_CORRUPT, "zstd says: %s", ZSTD_getErrorName(status));
        expansion->is_whole = status == 0;
        expansion->written += out.pos;
        if (expansion->written > expansion->size)
            return td_fail(err, TD_E_ORIGINAL_CORRUPT,
                           "it holds more than the original's %" PRIu64 " bytes", expansion->size);
        td_hasher_add(expansion->hasher, td_bytes(out.dst, out.pos));
        if (expansion->spool >= 0 &&
            !td_spool_write(expansion->spool, td_bytes(out.dst, out.pos), err))
            return false;
    } while (in.pos < in.size || (out.pos == out.size && !expansion->is_whole));
    return true;
}

/* It reads, since a mapping of a file that others can cut short may kill its reader. */
static bool expand_file(struct expansion *expansion, int fd, struct td_error *err)
{
    g_autofree void *piece = g_malloc(STEP);
    for (off_t offset = 0;;) {
        ssize_t size = TEMP_FAILURE_RETRY(pread(fd, piece, STEP, offset));
        if (size < 0)
            return td_fail(err, TD_E_ARCHIVE_UNAVAILABLE, "%s", g_strerror(errno));
        if (size == 0)
            return expansion->is_whole ||
                   td_fail(err, TD_E_ORIGINAL_CORRUPT, "it ends early, after %jd bytes",
                           (intmax_t)offset);
        if (!expand_piece(expansion, (ZSTD_inBuffer){piece, (size_t)size, 0}, err))
            return false;
        offset += size;
    }
}

static bool expand_and_check(struct expansion expansion, int fd, const struct td_sha256 *sha256,
                             struct td_error *err)
{
    g_autoptr(ZSTD_DCtx) decoder = expansion.decoder = ZSTD_createDCtx();
    g_autoptr(td_hasher) hasher = expansion.hasher = td_hasher_new(err);
    g_autofree void *buffer = expansion.buffer = g_malloc(STEP);
    if (!decoder || !hasher)
        return td_fail(err, TD_E_SYSTEM, "cannot start zstd and SHA-256");
    if (!expand_file(&expansion, fd, err))
        return false;
    struct td_sha256 found = td_hasher_finish(hasher);
    return g_str_equal(found.hex, sha256->hex) ||
           td_fail(err, TD_E_ORIGINAL_CORRUPT, "its content has the SHA-256 %s", found.hex);
}

static bool read_original(struct td_archive *archive, const struct td_sha256 *sha256,
                          struct expansion expansion, struct td_error *err)
{
    g_autofree char *name = td_archive_name(sha256);
    int fd = archive->kind->open(archive, name, ZSTD_COMPRESSBOUND(expansion.size) + STEP, err);
    if (fd < 0)
        return false;
    bool ok = expand_and_check(expansion, fd, sha256, err);
    close(fd);
    g_autofree char *path = g_build_filename(archive->location, name, NULL);
    return ok || td_fail_within(err, "cannot restore %.250s", path);
}

bool td_archive_verify(struct td_archive *archive, const struct td_sha256 *sha256, uint64_t size,
                       struct td_error *err)
{
    return read_original(archive, sha256, (struct expansion){.size = size, .spool = -1}, err);
}

int td_archive_fetch_file(struct td_archive *archive, const struct td_sha256 *sha256, uint64_t size,
                          struct td_error *err)
{
    int spool = td_spool_open(archive->spool_dir, err);
    if (spool < 0)
        return -1;
    if (td_spool_reserve(spool, (int64_t)size, err) &&
        read_original(archive, sha256, (struct expansion){.size = size, .spool = spool}, err))
        return spool;
    close(spool);
    return -1;
}

GMappedFile *td_archive_fetch(struct td_archive *archive, const struct td_sha256 *sha256,
                              uint64_t size, struct td_error *err)
{
    int spool = td_archive_fetch_file(archive, sha256, size, err);
    if (spool < 0)
        return NULL;
    GMappedFile *original = td_spool_map(spool, err);
    close(spool);
    return original;
}

/* Upkeep. */

bool td_archive_remove(struct td_archive *archive, const struct td_sha256 *sha256,
                       struct td_error *err)
{
    g_autofree char *name = td_archive_name(sha256);
    return archive->kind->remove(archive, name, err);
}

bool td_archive_list(struct td_archive *archive, td_archived_user *use, void *context,
                     struct td_error *err)
{
    return archive->kind->list(archive, use, context, err);
}

bool td_archive_sweep(struct td_archive *archive, bool dry_run, int64_t *count,
                      struct td_error *err)
{
    int64_t now = g_get_real_time() / G_USEC_PER_SEC;
    return archive->kind->sweep(archive, now - LITTER_AGE_S, dry_run, count, err);
}
