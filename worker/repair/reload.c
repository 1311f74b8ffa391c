#include "worker/repair/reload.h"

#include "base/spool.h"

static GArray *find_one(struct td_store *store, const char *key, const char *if_none,
                        struct td_error *err)
{
    g_autoptr(GArray) traces = td_store_find_traces(store, key, err);
    if (!traces || traces->len == 1)
        return g_steal_pointer(&traces);
    if (traces->len)
        td_fail(err, TD_E_USAGE, "%u traces match; give more digits", traces->len);
    else
        td_fail(err, TD_E_NOT_FOUND, "%s", if_none);
    return NULL;
}

GArray *td_reload_find_key(struct td_store *store, const char *key, struct td_error *err)
{
    return find_one(store, key, "it names no file and no loaded trace", err);
}

GArray *td_reload_find_file(struct td_store *store, struct td_bytes file, struct td_error *err)
{
    struct td_sha256 sha256 = td_sha256_of(file);
    return find_one(store, sha256.hex, "this file was never loaded; use `tracedock ingest`", err);
}

GArray *td_reload_find_outdated(struct td_store *store, const struct td_labels *labels,
                                bool with_expired, unsigned *left_out, struct td_error *err)
{
    *left_out = 0;
    GArray *traces = td_store_outdated_traces(store, labels, err);
    if (!traces || with_expired)
        return traces;
    /* The others move to the front, in order, and the expired ones are cut off the end. */
    unsigned kept = 0;
    struct td_stored_trace *items = (struct td_stored_trace *)traces->data;
    for (unsigned i = 0; i < traces->len; i++) {
        struct td_stored_trace trace = items[i];
        if (trace.expired)
            continue;
        items[i] = items[kept];
        items[kept++] = trace;
    }
    *left_out = traces->len - kept;
    return g_array_set_size(traces, kept);
}

/* From any of its uploads, since the older one's object may outlast the newer one's chunks.
 * A duplicate's blob was never read, so each is checked. */
static GMappedFile *fetch_from_uploads(struct td_origin_reader *origins,
                                       const struct td_stored_trace *trace,
                                       const struct td_decode_options *options,
                                       struct td_error *err)
{
    td_fail(err, TD_E_NOT_FOUND, "none of its uploads is on record; give the file");
    for (unsigned i = 0; i < trace->origins->len; i++) {
        const struct td_origin *origin = &g_array_index(trace->origins, struct td_origin, i);
        struct td_error failure;
        struct td_sha256 measured;
        g_autoptr(GMappedFile) blob =
            td_origin_fetch(origins, origin, options->spool_dir, &options->limits, &failure);
        if (blob && td_identify(td_mapped_bytes(blob), &options->limits, trace->sha256, &measured,
                                &failure))
            return g_steal_pointer(&blob);
        /* An outage is the news, since that origin may work later. */
        if (td_error_class(err->code) != TD_RETRY)
            *err = failure;
    }
    return NULL;
}

static GMappedFile *fetch_from_archive(struct td_store *store, const struct td_restorer *restorer,
                                       const struct td_stored_trace *trace, struct td_error *err)
{
    return td_store_check(store, err)
               ? td_restorer_fetch(restorer, td_store_db(store), trace->sha256, trace->size, err)
               : NULL;
}

/* For a trace that is about to give up its events. Until it has, only a new date keeps retention
 * from taking the original. */
static GMappedFile *renew_and_fetch(struct td_store *store, const struct td_restorer *restorer,
                                    const struct td_stored_trace *trace, struct td_error *err)
{
    struct td_sha256 sha256;
    g_strlcpy(sha256.hex, trace->sha256, sizeof sha256.hex);
    bool is_on_record;
    return td_store_check(store, err) &&
                   td_original_renew(td_store_db(store), &sha256, &is_on_record, err)
               ? fetch_from_archive(store, restorer, trace, err)
               : NULL;
}

/* The archive's error is the one to tell, unless an upload's source may work later. */
static GMappedFile *fetch(struct td_store *store, const struct td_restorer *restorer,
                          struct td_origin_reader *origins, const struct td_stored_trace *trace,
                          struct td_error *err)
{
    GMappedFile *blob = restorer->archive ? fetch_from_archive(store, restorer, trace, err) : NULL;
    if (blob || !origins)
        return blob;
    struct td_error failure;
    blob = fetch_from_uploads(origins, trace, &restorer->options, &failure);
    if (!blob && (!restorer->archive || td_error_class(failure.code) == TD_RETRY))
        *err = failure;
    if (!blob && !restorer->archive && trace->on_demand)
        td_fail_within(err, "it was loaded on demand, so give --archive");
    return blob;
}

bool td_reload(struct td_store *store, const struct td_restorer *restorer,
               struct td_origin_reader *origins, const struct td_stored_trace *trace,
               struct td_bytes file, struct td_reloaded *reloaded, struct td_error *err)
{
    const struct td_decode_options *options = &restorer->options;
    g_autoptr(GMappedFile) blob = NULL;
    if (options->detail_on_demand && !trace->on_demand && !trace->expired) {
        if (!(blob = renew_and_fetch(store, restorer, trace, err)))
            return td_fail_within(err, "its events would be lost for good");
    } else if (!file.data && !(blob = fetch(store, restorer, origins, trace, err))) {
        return false;
    }
    return td_store_reload(store, blob ? td_mapped_bytes(blob) : file, options, reloaded, err);
}
