#include "store/store.h"

#include "codec/core/pipeline.h"
#include "store/loader.h"
#include "store/symbols.h"
#include "store/version.h"

#include <inttypes.h>

enum {
    MAX_TEXT_FIELD = 1024,
};

struct td_store {
    char *url;
    PGconn *db;
};

/* One trace on its way in. */
struct load {
    cJSON *submission;
    const char *holder; /* or NULL */
    struct td_bytes blob;
    const struct td_decode_options *options;
    const char *expected_sha256; /* or NULL */
    struct td_sha256 sha256;     /* empty until measured */
    int64_t start_us, hash_us;
};

struct td_store *td_store_new(const char *url)
{
    struct td_store *store = g_new0(struct td_store, 1);
    store->url = g_strdup(url);
    return store;
}

void td_store_free(struct td_store *store)
{
    if (!store)
        return;
    PQfinish(store->db);
    g_free(store->url);
    g_free(store);
}

/* A server that closed an idle connection has said so by now: first its reason, then the end. */
static bool is_alive(PGconn *db)
{
    for (int i = 0; db && i < 2; i++)
        PQconsumeInput(db);
    return PQstatus(db) == CONNECTION_OK;
}

bool td_store_check(struct td_store *store, struct td_error *err)
{
    if (!is_alive(store->db)) {
        PQfinish(store->db);
        store->db = td_db_connect(store->url, err);
    }
    if (store->db && !td_check_schema(store->db, err))
        g_clear_pointer(&store->db, PQfinish);
    return store->db != NULL;
}

/* Runs a query for one value, which the caller frees; it is empty for NULL.
 * After a failure the next call reconnects: this server may have become a standby. */
static char *ask(struct td_store *store, const char *sql, int count, const char *const *params,
                 struct td_error *err)
{
    g_autoptr(PGresult) result = td_db_query(store->db, sql, count, params, err);
    if (result)
        return g_strdup(PQgetvalue(result, 0, 0));
    g_clear_pointer(&store->db, PQfinish);
    return NULL;
}

char *td_store_ask(struct td_store *store, const char *sql, int count, const char *const *params,
                   struct td_error *err)
{
    return td_store_check(store, err) ? ask(store, sql, count, params, err) : NULL;
}

/* Leaves the outcome undecided if the query gives NULL. */
static bool ask_outcome(struct td_store *store, const char *sql, int count,
                        const char *const *params, struct td_outcome *outcome, struct td_error *err)
{
    g_autofree char *text = ask(store, sql, count, params, err);
    return text && (!*text || td_outcome_from_json(outcome, cJSON_Parse(text), err));
}

static void add_text(cJSON *object, const char *name, const char *text)
{
    if (!text)
        return;
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, MAX_TEXT_FIELD));
    cJSON_AddStringToObject(object, name, valid);
}

/* An upload in the form that the SQL functions take. */
static cJSON *submission_of(const struct td_upload *upload)
{
    /* A message's timestamp is its producer's word, and may be beyond what PostgreSQL holds. */
    int64_t now = g_get_real_time();
    bool dated = upload->uploaded_at_us > 0 && upload->uploaded_at_us < now;
    g_autofree char *time = g_strdup_printf("%" PRId64, dated ? upload->uploaded_at_us : now);
    g_autofree char *id = upload->id ? g_strdup(upload->id) : g_uuid_string_random();
    g_autofree char *size = g_strdup_printf("%" PRIu64, MIN(upload->size, INT64_MAX));
    struct td_sha256 sha256;
    bool has_sha256 = td_parse_sha256(td_str(upload->sha256), &sha256);

    cJSON *json = cJSON_CreateObject();
    add_text(json, "upload_id", id);
    add_text(json, "source", upload->source);
    add_text(json, "sha256", has_sha256 ? sha256.hex : NULL);
    if (upload->manifest)
        cJSON_AddStringToObject(json, "manifest", upload->manifest);
    add_text(json, "size", upload->size ? size : NULL);
    add_text(json, "uploaded_at_us", time);
    cJSON_AddItemToObject(json, "labels", td_labels_json(upload->labels));
    return json;
}

static bool record_rejection(struct td_store *store, const cJSON *submission,
                             const struct td_error *reason, struct td_outcome *outcome,
                             struct td_error *err)
{
    g_autoptr(cJSON) error = td_error_json(reason);
    g_autofree char *error_text = cJSON_PrintUnformatted(error);
    g_autofree char *text = cJSON_PrintUnformatted(submission);
    return td_store_check(store, err) &&
           ask_outcome(store, "SELECT store.record_upload($1, 'rejected', NULL, $2)",
                       TD_PARAMS(text, error_text), outcome, err);
}

static void add_milliseconds(cJSON *timings, const char *name, int64_t microseconds)
{
    cJSON_AddNumberToObject(timings, name, round((double)microseconds / 100) / 10);
}

/* What the codec's symbol lookups go through. */
struct open_load {
    PGconn *db;
    struct td_loader *loader;
    int64_t trace_id;
};

static bool find_symbols(void *context, struct td_lookup *lookups, size_t count,
                         struct td_arena *arena, struct td_error *err)
{
    const struct open_load *load = context;
    return td_loader_wait(load->loader, err) &&
           td_symbols_find(load->db, load->trace_id, lookups, count, arena, err);
}

/* Decodes into the open transaction, and returns the summary with its timings. */
static cJSON *copy_trace(PGconn *db, const struct load *load, int64_t trace_id,
                         struct td_error *err)
{
    struct td_loader *loader = td_loader_new(db, trace_id, err);
    if (!loader)
        return NULL;
    struct open_load open_load = {db, loader, trace_id};
    struct td_decode_options options = *load->options;
    options.symbols = (struct td_symbol_source){find_symbols, &open_load};
    struct td_summary summary;
    int64_t start_us = g_get_monotonic_time(), copy_us = 0;
    bool ok = td_decode(load->blob, &options, td_loader_sink(loader), &summary, err);
    int64_t decode_us = g_get_monotonic_time() - start_us;
    ok = ok && td_loader_finish(loader, &copy_us, err);
    td_loader_free(loader);
    if (!ok)
        return NULL;

    cJSON *json = td_summary_json(&summary);
    cJSON *timings = cJSON_AddObjectToObject(json, "timings");
    add_milliseconds(timings, "hash_ms", load->hash_us);
    add_milliseconds(timings, "decode_ms", decode_us);
    add_milliseconds(timings, "copy_ms", copy_us);
    add_milliseconds(timings, "total_ms", g_get_monotonic_time() - load->start_us);
    return json;
}

/* Opens a load's transaction. Returns an id for a new trace, which the caller frees. */
static char *begin_load(struct td_store *store, const struct load *load, struct td_error *err)
{
    /* Before BEGIN, because it may have to make partitions. */
    g_autofree char *id = ask(store, "SELECT store.new_trace_id() FROM store.name_transaction($1)",
                              TD_PARAMS(load->holder), err);
    /* It may wait for a migration, so the schema is checked again. */
    bool ok =
        id && td_db_begin(store->db, err) &&
        td_db_execute(store->db, "SELECT store.begin_load($1) FROM store.name_transaction($2)",
                      TD_PARAMS(id, load->holder), err) &&
        td_check_schema(store->db, err);
    return ok ? g_steal_pointer(&id) : NULL;
}

/* Everything but the commit. */
static bool claim_and_copy(struct td_store *store, const struct load *load,
                           struct td_outcome *outcome, struct td_error *err)
{
    g_autofree char *submission = cJSON_PrintUnformatted(load->submission);
    const char *require_digest = load->options->require_header_digest ? "true" : "false";
    g_autofree char *id = begin_load(store, load, err);
    if (!id || !ask_outcome(store, "SELECT store.claim($1, $2, $3)",
                            TD_PARAMS(submission, require_digest, id), outcome, err))
        return false;
    if (outcome->status != TD_UNDECIDED)
        return true;

    g_autoptr(cJSON) summary = copy_trace(store->db, load, g_ascii_strtoll(id, NULL, 10), err);
    if (!summary)
        return false;
    g_autofree char *summary_text = cJSON_PrintUnformatted(summary);
    return ask_outcome(store, "SELECT store.finish_load($1, $2, $3)",
                       TD_PARAMS(submission, id, summary_text), outcome, err);
}

static bool run_transaction(struct td_store *store, const struct load *load,
                            struct td_outcome *outcome, struct td_error *err)
{
    if (!claim_and_copy(store, load, outcome, err)) {
        td_db_rollback(store->db);
        return false;
    }
    if (td_db_commit(store->db, err))
        return true;

    /* It may have committed, with only the reply lost. */
    struct td_error unknown;
    const char *upload_id = td_json_text(load->submission, "upload_id");
    td_outcome_clear(outcome);
    return td_store_check(store, &unknown) &&
           ask_outcome(store, "SELECT store.outcome($1)", TD_PARAMS(upload_id), outcome,
                       &unknown) &&
           outcome->status != TD_UNDECIDED;
}

static bool connect_step(void *store, struct td_error *err)
{
    return td_store_check(store, err);
}

static bool identify_step(void *context, struct td_error *err)
{
    struct load *load = context;
    int64_t start_us = g_get_monotonic_time();
    bool ok =
        td_identify(load->blob, &load->options->limits, load->expected_sha256, &load->sha256, err);
    load->hash_us = g_get_monotonic_time() - start_us;
    return ok;
}

/* A new connection takes about as long as hashing 40 MB. If both fail, the database's error wins:
 * without it, a rejection could not be recorded. */
static bool connect_and_identify(struct td_store *store, struct load *load, struct td_error *err)
{
    load->start_us = g_get_monotonic_time();
    return td_check_beside((struct td_step){connect_step, store},
                           (struct td_step){identify_step, load}, load->options->threads, err);
}

bool td_store_load(struct td_store *store, const struct td_upload *upload, struct td_bytes blob,
                   const struct td_decode_options *options, struct td_outcome *outcome,
                   struct td_error *err)
{
    *outcome = (struct td_outcome){0};
    struct load load = {.holder = upload->holder,
                        .blob = blob,
                        .options = options,
                        .expected_sha256 = upload->sha256};
    bool identified = connect_and_identify(store, &load, err);

    struct td_upload measured = *upload;
    measured.size = blob.size;
    measured.sha256 = *load.sha256.hex ? load.sha256.hex : upload->sha256;
    g_autoptr(cJSON) submission = submission_of(&measured);
    load.submission = submission;
    if (identified && run_transaction(store, &load, outcome, err))
        return true;
    return td_error_class(err->code) == TD_REJECT &&
           record_rejection(store, submission, err, outcome, err);
}

/* Everything but the commit. */
static cJSON *replace_rows(struct td_store *store, const struct load *load, struct td_error *err)
{
    const char *sha256 = load->sha256.hex;
    if (!td_db_execute(store->db, "SELECT store.prepare_reload($1)", TD_PARAMS(sha256), err))
        return NULL;
    g_autofree char *spare_id = begin_load(store, load, err);
    g_autofree char *id =
        spare_id ? ask(store, "SELECT store.begin_reload($1, $2)", TD_PARAMS(sha256, spare_id), err)
                 : NULL;
    if (!id)
        return NULL;
    if (!*id) {
        td_fail(err, TD_E_NOT_FOUND, "no trace has the SHA-256 %s", sha256);
        return NULL;
    }

    g_autoptr(cJSON) summary = copy_trace(store->db, load, g_ascii_strtoll(id, NULL, 10), err);
    if (!summary)
        return NULL;
    g_autofree char *summary_text = cJSON_PrintUnformatted(summary);
    g_autofree char *result =
        ask(store, "SELECT store.finish_reload($1, $2)", TD_PARAMS(id, summary_text), err);
    return result ? cJSON_Parse(result) : NULL;
}

cJSON *td_store_reload(struct td_store *store, struct td_bytes blob,
                       const struct td_decode_options *options, struct td_error *err)
{
    struct load load = {.blob = blob, .options = options};
    if (!connect_and_identify(store, &load, err))
        return NULL;

    g_autoptr(cJSON) result = replace_rows(store, &load, err);
    if (result && td_db_commit(store->db, err))
        return g_steal_pointer(&result);
    td_db_rollback(store->db);
    return NULL;
}

bool td_store_recall(struct td_store *store, const struct td_upload *upload,
                     bool require_header_digest, struct td_outcome *outcome, struct td_error *err)
{
    *outcome = (struct td_outcome){0};
    g_autoptr(cJSON) submission = submission_of(upload);
    g_autofree char *text = cJSON_PrintUnformatted(submission);
    const char *require_digest = require_header_digest ? "true" : "false";
    return td_store_check(store, err) && ask_outcome(store, "SELECT store.recall($1, $2)",
                                                     TD_PARAMS(text, require_digest), outcome, err);
}

bool td_store_reject(struct td_store *store, const struct td_upload *upload,
                     const struct td_error *reason, struct td_outcome *outcome,
                     struct td_error *err)
{
    struct td_error kept = *reason; /* it may be the outcome's own */
    *outcome = (struct td_outcome){0};
    g_autoptr(cJSON) submission = submission_of(upload);
    return record_rejection(store, submission, &kept, outcome, err);
}

cJSON *td_store_search(struct td_store *store, const char *key, const struct td_labels *labels,
                       uint64_t limit, struct td_error *err)
{
    if (!td_store_check(store, err))
        return NULL;
    g_autoptr(cJSON) wanted = td_labels_json(labels);
    g_autofree char *wanted_text = cJSON_PrintUnformatted(wanted);
    g_autofree char *valid_key = key ? g_utf8_make_valid(key, -1) : NULL;
    g_autofree char *at_most = g_strdup_printf("%" PRIu64, MIN(limit, INT64_MAX));
    g_autofree char *found = ask(store, "SELECT store.search_uploads($1, $2, $3)",
                                 TD_PARAMS(valid_key, wanted_text, at_most), err);
    return found ? cJSON_Parse(found) : NULL;
}
