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
static GMappedFile *fetch(struct td_origin_reader *origins, const struct td_stored_trace *trace,
                          const struct td_decode_options *options, struct td_error *err)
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

bool td_reload_from_origin(struct td_store *store, struct td_origin_reader *origins,
                           const struct td_stored_trace *trace,
                           const struct td_decode_options *options, struct td_reloaded *reloaded,
                           struct td_error *err)
{
    g_autoptr(GMappedFile) blob = fetch(origins, trace, options, err);
    return blob && td_store_reload(store, td_mapped_bytes(blob), options, reloaded, err);
}
