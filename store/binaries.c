#include "store/binaries.h"

#include "base/file_cache.h"
#include "base/spool.h"
#include "store/array.h"
#include "store/rows.h"

#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

enum {
    PIECE_SIZE = 4 << 20, /* before compression; stored pieces rely on this bound */
    ZSTD_LEVEL = 3,
};

/* A row of store.binary_part. */
struct stored_part {
    enum td_binary_part part;
    int64_t file_id;
    int64_t version; /* 0 if there is no such row */
    uint64_t size;
    bool has_exact_offsets;
};

enum {
    FILE_ID,
    VERSION,
    SIZE,
    HAS_EXACT_OFFSETS
};

static struct stored_part read_part(const PGresult *result, enum td_binary_part part)
{
    if (!PQntuples(result))
        return (struct stored_part){.part = part};
    return (struct stored_part){part, td_db_int(result, 0, FILE_ID), td_db_int(result, 0, VERSION),
                                (uint64_t)td_db_int(result, 0, SIZE),
                                td_db_int(result, 0, HAS_EXACT_OFFSETS) != 0};
}

static bool find_part(PGconn *db, const char *build_id, enum td_binary_part part,
                      struct stored_part *stored, struct td_error *err)
{
    g_autoptr(PGresult) result =
        td_db_query(db,
                    "SELECT file_id, binary_part.version, size, has_exact_offsets::integer "
                    "FROM store.symbol_file JOIN store.binary_part USING (file_id) "
                    "WHERE store.build_key(build_id) = store.build_key($1) AND part = $2",
                    TD_PARAMS(build_id, TD_INT_PARAM(part)), err);
    *stored = read_part(result, part);
    return result != NULL;
}

/* Fetching. */

struct download {
    int fd;
    uint8_t *piece;
    size_t count;
    struct td_error failure;
};

static void take_piece(void *context, const PGresult *row)
{
    struct download *download = context;
    if (download->failure.code != TD_OK)
        return;
    size_t size = ZSTD_decompress(download->piece, PIECE_SIZE, PQgetvalue(row, 0, 0),
                                  (size_t)PQgetlength(row, 0, 0));
    if (ZSTD_isError(size))
        td_fail(&download->failure, TD_E_DB_REFUSED, "a stored piece of it is damaged: %s",
                ZSTD_getErrorName(size));
    else
        td_spool_write(download->fd, td_bytes(download->piece, size), &download->failure);
    download->count++;
}

/* One statement sees all of a version's pieces or, if it has just been replaced, none. */
static bool download_part(PGconn *db, const struct stored_part *stored, int fd, GMappedFile **file,
                          struct td_error *err)
{
    if (stored->size > td_spool_capacity(fd))
        return td_fail(err, TD_E_TOO_LARGE,
                       "its %" PRIu64 " bytes are more than the whole disk of --spool-dir holds",
                       stored->size);
    g_autofree uint8_t *piece = g_malloc(PIECE_SIZE);
    struct download download = {.fd = fd, .piece = piece};
    if (!td_db_each_binary_row(
            db,
            "SELECT content FROM store.binary_piece JOIN store.binary_part USING (file_id, part) "
            "WHERE file_id = $1 AND part = $2 AND version = $3 ORDER BY position",
            TD_PARAMS(TD_INT_PARAM(stored->file_id), TD_INT_PARAM(stored->part),
                      TD_INT_PARAM(stored->version)),
            take_piece, &download, err))
        return false;
    if (download.failure.code != TD_OK) {
        *err = download.failure;
        return false;
    }
    return !download.count || (*file = td_spool_map(fd, err));
}

/* `file` is a reference that the caller drops, or NULL if the part is gone. */
static bool fetch_part(PGconn *db, const char *build_id, const struct stored_part *stored,
                       const struct td_decode_options *options, GMappedFile **file,
                       struct td_error *err)
{
    g_autofree char *name = g_strdup_printf("stored/%s/%d/%" PRId64 "/%" PRId64, build_id,
                                            stored->part, stored->file_id, stored->version);
    *file = td_file_cache_get(options->binaries, name);
    if (*file)
        return true;
    int fd = td_spool_open(options->spool_dir, err);
    if (fd < 0)
        return false;
    bool ok = download_part(db, stored, fd, file, err);
    close(fd);
    if (*file)
        td_file_cache_put(options->binaries, name, *file);
    return ok || td_fail_within(err, "the binary %s", build_id);
}

/* Storing. */

struct upload {
    PGconn *db;
    const char *file_id, *part;
    GByteArray *piece;
    unsigned position;
};

static bool send_piece(struct upload *upload, struct td_error *err)
{
    size_t room = ZSTD_compressBound(upload->piece->len);
    g_autofree char *packed = g_malloc(room);
    size_t size = ZSTD_compress(packed, room, upload->piece->data, upload->piece->len, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        return td_fail(err, TD_E_SYSTEM, "cannot compress it: %s", ZSTD_getErrorName(size));
    g_byte_array_set_size(upload->piece, 0);
    const char *position = TD_INT_PARAM(upload->position++);
    g_autoptr(PGresult) result =
        PQexecParams(upload->db, "INSERT INTO store.binary_piece VALUES ($1, $2, $3, $4)", 4, NULL,
                     (const char *[]){upload->file_id, upload->part, position, packed},
                     (int[]){0, 0, 0, (int)size}, (int[]){false, false, false, true}, 0);
    return td_db_check_result(upload->db, result, err);
}

static bool gather(void *context, struct td_bytes bytes, struct td_error *err)
{
    struct upload *upload = context;
    while (bytes.size) {
        if (upload->piece->len == PIECE_SIZE && !send_piece(upload, err))
            return false;
        struct td_bytes taken = td_bytes_head(bytes, PIECE_SIZE - upload->piece->len);
        g_byte_array_append(upload->piece, taken.data, (unsigned)taken.size);
        bytes = td_bytes_skip(bytes, taken.size);
    }
    return true;
}

static bool replace_part(PGconn *db, const char *file_id, const char *build_id,
                         const struct td_binary *binary, enum td_binary_part part,
                         struct td_error *err)
{
    const char *number = TD_INT_PARAM(part);
    g_autoptr(GByteArray) piece = g_byte_array_new();
    struct upload upload = {.db = db, .file_id = file_id, .part = number, .piece = piece};
    return td_db_execute(db, "DELETE FROM store.binary_part WHERE file_id = $1 AND part = $2",
                         TD_PARAMS(file_id, number), err) &&
           td_db_execute(db,
                         "INSERT INTO store.binary_part SELECT file_id, $2, version + 1, $3, $4 "
                         "FROM store.symbol_file WHERE file_id = $1",
                         TD_PARAMS(file_id, number, TD_INT_PARAM(td_binary_size(binary, part)),
                                   TD_BOOL_PARAM(binary->has_exact_offsets)),
                         err) &&
           td_binary_write(binary, build_id, part, (struct td_binary_sink){gather, &upload}, err) &&
           send_piece(&upload, err);
}

/* Its sections are independent, so those of several copies add up. */
static bool add_unwind_part(PGconn *db, const char *file_id, const struct td_symbol_file *file,
                            const struct td_decode_options *options, bool *changed,
                            struct td_error *err)
{
    struct stored_part stored;
    g_autoptr(GMappedFile) elf = NULL;
    if (!find_part(db, file->build_id, TD_UNWIND_PART, &stored, err) ||
        (stored.version && !fetch_part(db, file->build_id, &stored, options, &elf, err)))
        return false;
    struct td_symbol_file known = td_symbol_file_make(file->heap);
    if (elf && !td_elf_read_binary(td_mapped_bytes(elf), &options->limits, &known, err))
        return false;
    known.binary.has_exact_offsets = stored.has_exact_offsets;
    if (elf && !td_binary_complete(&known.binary, &file->binary))
        return true;
    *changed = true;
    return replace_part(db, file_id, file->build_id, elf ? &known.binary : &file->binary,
                        TD_UNWIND_PART, err);
}

/* Its sections point into each other, so they come from one copy. */
static bool add_debug_part(PGconn *db, const char *file_id, const struct td_symbol_file *file,
                           bool *changed, struct td_error *err)
{
    struct stored_part stored;
    if (!find_part(db, file->build_id, TD_DEBUG_PART, &stored, err))
        return false;
    if (td_binary_size(&file->binary, TD_DEBUG_PART) <= stored.size)
        return true;
    *changed = true;
    return replace_part(db, file_id, file->build_id, &file->binary, TD_DEBUG_PART, err);
}

bool td_binaries_add(PGconn *db, const char *file_id, const struct td_symbol_file *file,
                     const struct td_decode_options *options, bool *changed, struct td_error *err)
{
    *changed = false;
    return (!td_binary_has(&file->binary, TD_UNWIND_PART) ||
            add_unwind_part(db, file_id, file, options, changed, err)) &&
           (!td_binary_has(&file->binary, TD_DEBUG_PART) ||
            add_debug_part(db, file_id, file, changed, err));
}

/* A trace's use. */

static bool record_unwinding(const struct td_binaries *binaries, const char *build_id,
                             int64_t version, struct td_error *err)
{
    return !binaries->trace_id ||
           td_db_execute(
               binaries->db,
               "INSERT INTO store.symbol_use (trace_id, build_id, unwind_version) "
               "VALUES ($1, $2, $3)",
               TD_PARAMS(TD_INT_PARAM(binaries->trace_id), build_id, TD_INT_PARAM(version)), err);
}

/* No frame is in dwz's shared file, so only this ties it to the trace. It comes before the part is
 * read: a version that is too old costs a needless update, and one too new would lose one. */
static bool record_debug_use(const struct td_binaries *binaries, const char *build_id,
                             struct td_error *err)
{
    return !binaries->trace_id ||
           td_db_execute(
               binaries->db,
               "INSERT INTO store.symbol_use (trace_id, build_id, version) "
               "SELECT $1::bigint, $2::text, coalesce((SELECT version FROM store.symbol_file "
               "    WHERE store.build_key(build_id) = store.build_key($2)), 0) "
               "WHERE NOT EXISTS (SELECT FROM store.symbol_use "
               "                  WHERE trace_id = $1 AND build_id = $2 AND version IS NOT NULL)",
               TD_PARAMS(TD_INT_PARAM(binaries->trace_id), build_id), err);
}

static bool open_stored(struct td_binaries *binaries, const char *build_id,
                        enum td_binary_part part, struct stored_part *stored, struct td_bytes *elf,
                        struct td_error *err)
{
    GMappedFile *file = NULL;
    /* An addition may replace the part between the two statements. */
    for (int64_t tried = 0; !file; tried = stored->version) {
        if (!find_part(binaries->db, build_id, part, stored, err))
            return false;
        if (!stored->version)
            return true;
        if (stored->version == tried)
            return td_fail(err, TD_E_DB_REFUSED, "the binary %s has lost its pieces", build_id);
        if (!fetch_part(binaries->db, build_id, stored, binaries->options, &file, err))
            return false;
    }
    g_ptr_array_add(binaries->open, file);
    *elf = td_mapped_bytes(file);
    return true;
}

bool td_binaries_open(void *context, struct td_bytes build_id, enum td_binary_part part,
                      struct td_bytes *elf, struct td_error *err)
{
    struct td_binaries *binaries = context;
    *elf = TD_NO_BYTES;
    if (!td_is_hex_id(build_id))
        return true;
    if (!binaries->open) {
        binaries->open = g_ptr_array_new_with_free_func((GDestroyNotify)g_mapped_file_unref);
        /* What td_symbols_await_loads looks for, before anything is read. */
        if (!td_db_run(binaries->db, "LOCK TABLE ONLY store.symbol_use IN ROW EXCLUSIVE MODE", err))
            return false;
    }
    g_autofree char *id = g_strndup((const char *)build_id.data, build_id.size);
    struct stored_part stored;
    if ((part == TD_DEBUG_PART && !record_debug_use(binaries, id, err)) ||
        !open_stored(binaries, id, part, &stored, elf, err))
        return false;

    struct td_symbol_source elsewhere = binaries->options->symbols;
    if (!elf->data && elsewhere.open &&
        !elsewhere.open(elsewhere.context, build_id, part, elf, err))
        return false;
    bool came_from_elsewhere = elf->data && !stored.version;
    return part != TD_UNWIND_PART || came_from_elsewhere ||
           record_unwinding(binaries, id, stored.version, err);
}

void td_binaries_close(struct td_binaries *binaries)
{
    g_clear_pointer(&binaries->open, g_ptr_array_unref);
    struct td_symbol_source elsewhere = binaries->options->symbols;
    if (elsewhere.end)
        elsewhere.end(elsewhere.context);
}

GArray *td_traces_to_unwind(PGconn *db, const GPtrArray *build_ids, struct td_error *err)
{
    g_autoptr(GString) wanted = td_array_of_texts(build_ids);
    return td_db_select_ints(db,
                             "SELECT DISTINCT trace_id FROM unnest($1::text[]) AS wanted (id) "
                             "JOIN store.late_binary ON build_key = store.build_key(id) ORDER BY 1",
                             TD_PARAMS(wanted->str), err);
}
