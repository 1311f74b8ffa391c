#include "store/load.h"

#include "codec/core/pipeline.h"
#include "store/binaries.h"
#include "store/evaluate.h"
#include "store/loader.h"
#include "store/symbols.h"
#include "store/version.h"

/* One trace on its way in. */
struct load {
    cJSON *submission;
    const char *lease_id; /* or NULL */
    struct td_bytes blob;
    const struct td_decode_options *options;
    const char *expected_sha256; /* or NULL */
    struct td_sha256 sha256;     /* empty until measured */
    int64_t start_us, hash_us;
};

static void add_milliseconds(cJSON *timings, const char *name, int64_t microseconds)
{
    cJSON_AddNumberToObject(timings, name, round((double)microseconds / 100) / 10);
}

/* What the codec's symbol lookups go through. */
struct open_load {
    struct td_loader *loader;
    struct td_binaries binaries;
};

static bool find_symbols(void *context, struct td_lookup *lookups, size_t count,
                         struct td_arena *arena, struct td_error *err)
{
    struct open_load *load = context;
    return td_loader_wait(load->loader, err) &&
           td_symbols_find(&load->binaries, lookups, count, arena, err);
}

static bool open_binary(void *context, struct td_bytes build_id, enum td_binary_part part,
                        struct td_bytes *elf, struct td_error *err)
{
    struct open_load *load = context;
    return td_loader_wait(load->loader, err) &&
           td_binaries_open(&load->binaries, build_id, part, elf, err);
}

static void close_binaries(void *context)
{
    td_binaries_close(&((struct open_load *)context)->binaries);
}

/* Decodes into the open transaction, and returns the summary with its timings. */
static cJSON *copy_trace(PGconn *db, const struct load *load, int64_t trace_id,
                         struct td_error *err)
{
    struct td_loader *loader = td_loader_new(db, trace_id, err);
    if (!loader)
        return NULL;
    struct open_load open_load = {loader,
                                  {.db = db, .trace_id = trace_id, .options = load->options}};
    struct td_decode_options options = *load->options;
    options.symbols = (struct td_symbol_source){
        .find = find_symbols, .open = open_binary, .end = close_binaries, .context = &open_load};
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
    g_autofree char *id =
        td_store_ask_untimed(store, "SELECT store.new_trace_id() FROM store.name_transaction($1)",
                             TD_PARAMS(load->lease_id), err);
    /* It may wait for a migration, so the schema is checked again. */
    bool ok = id && td_db_begin(td_store_db(store), err) &&
              td_db_execute(td_store_db(store),
                            "SELECT store.begin_load($1) FROM store.name_transaction($2)",
                            TD_PARAMS(id, load->lease_id), err) &&
              td_check_schema(td_store_db(store), err);
    return ok ? g_steal_pointer(&id) : NULL;
}

/* The server took this load and then ended it, as a watchdog, a pooler's timeout or a lack of
 * memory would at every try. The worker, which has a second connection, rules out an outage. */
static bool fail_midway(const struct load *load, struct td_error *err)
{
    if (load->lease_id && err->code == TD_E_DB_UNAVAILABLE && !td_db_is_shared_trouble(err))
        err->code = TD_E_DB_REFUSED;
    return false;
}

/* Everything but the commit. */
static bool claim_and_copy(struct td_store *store, const struct load *load,
                           struct td_outcome *outcome, struct td_error *err)
{
    g_autofree char *submission = cJSON_PrintUnformatted(load->submission);
    const char *require_digest = load->options->require_header_digest ? "true" : "false";
    g_autofree char *id = begin_load(store, load, err);
    if (!id || !td_store_ask_outcome(store, "SELECT store.claim($1, $2, $3)",
                                     TD_PARAMS(submission, require_digest, id), outcome, err))
        return false;
    if (outcome->status != TD_UNDECIDED)
        return true;

    g_autoptr(cJSON) summary =
        copy_trace(td_store_db(store), load, g_ascii_strtoll(id, NULL, 10), err);
    if (!summary)
        return fail_midway(load, err);
    g_autofree char *summary_text = cJSON_PrintUnformatted(summary);
    return td_store_ask_outcome(store, "SELECT store.finish_load($1, $2, $3)",
                                TD_PARAMS(submission, id, summary_text), outcome, err) ||
           fail_midway(load, err);
}

/* For a repeated trace too, which may be new to this upload's project. */
static bool add_defined_metrics(struct td_store *store, const struct load *load,
                                struct td_outcome *outcome, struct td_error *err)
{
    if (!outcome->trace_id ||
        td_evaluate(td_store_db(store), outcome->trace_id, td_json_text(outcome->json, "project"),
                    TD_REDO_NONE, err))
        return true;
    td_outcome_clear(outcome);
    return fail_midway(load, err);
}

static bool run_transaction(struct td_store *store, const struct load *load,
                            struct td_outcome *outcome, struct td_error *err)
{
    if (!claim_and_copy(store, load, outcome, err) ||
        !add_defined_metrics(store, load, outcome, err)) {
        td_db_rollback(td_store_db(store));
        return false;
    }
    if (td_db_commit(td_store_db(store), err))
        return true;

    /* It may have committed, with only the reply lost. */
    struct td_error unknown;
    const char *upload_id = td_json_text(load->submission, "upload_id");
    td_outcome_clear(outcome);
    return td_store_check(store, &unknown) &&
           td_store_ask_outcome(store, "SELECT store.outcome($1)", TD_PARAMS(upload_id), outcome,
                                &unknown) &&
           outcome->status != TD_UNDECIDED && td_store_confirm(store, outcome, &unknown);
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
    struct load load = {.lease_id = upload->lease_id,
                        .blob = blob,
                        .options = options,
                        .expected_sha256 = upload->sha256};
    bool identified = connect_and_identify(store, &load, err);

    struct td_upload measured = *upload;
    measured.size = blob.size;
    measured.sha256 = *load.sha256.hex ? load.sha256.hex : upload->sha256;
    g_autoptr(cJSON) submission = td_submission_json(&measured);
    load.submission = submission;
    if (identified && run_transaction(store, &load, outcome, err))
        return true;
    return td_error_class(err->code) == TD_REJECT &&
           td_store_record_rejection(store, submission, err, outcome, err);
}

/* Everything but the commit. */
static cJSON *replace_rows(struct td_store *store, const struct load *load, struct td_error *err)
{
    const char *sha256 = load->sha256.hex;
    g_autofree char *prepared =
        td_store_ask_untimed(store, "SELECT store.prepare_reload($1)", TD_PARAMS(sha256), err);
    if (!prepared)
        return NULL;
    g_autofree char *spare_id = begin_load(store, load, err);
    g_autofree char *id = spare_id
                              ? td_store_ask_unchecked(store, "SELECT store.begin_reload($1, $2)",
                                                       TD_PARAMS(sha256, spare_id), err)
                              : NULL;
    if (!id)
        return NULL;
    if (!*id) {
        td_fail(err, TD_E_NOT_FOUND, "no trace has the SHA-256 %s", sha256);
        return NULL;
    }

    g_autoptr(cJSON) summary =
        copy_trace(td_store_db(store), load, g_ascii_strtoll(id, NULL, 10), err);
    if (!summary)
        return NULL;
    g_autofree char *summary_text = cJSON_PrintUnformatted(summary);
    g_autofree char *result = td_store_ask_unchecked(store, "SELECT store.finish_reload($1, $2)",
                                                     TD_PARAMS(id, summary_text), err);
    bool ok = result && td_evaluate(td_store_db(store), g_ascii_strtoll(id, NULL, 10), NULL,
                                    TD_REDO_NONE, err);
    return ok ? cJSON_Parse(result) : NULL;
}

bool td_store_reload(struct td_store *store, struct td_bytes blob,
                     const struct td_decode_options *options, struct td_reloaded *reloaded,
                     struct td_error *err)
{
    struct load load = {.blob = blob, .options = options};
    if (!connect_and_identify(store, &load, err))
        return false;

    g_autoptr(cJSON) result = replace_rows(store, &load, err);
    if (!result || !td_db_commit(td_store_db(store), err)) {
        td_db_rollback(td_store_db(store));
        return false;
    }
    reloaded->trace_id = (int64_t)cJSON_GetNumberValue(cJSON_GetObjectItem(result, "trace_id"));
    reloaded->events = (int64_t)cJSON_GetNumberValue(cJSON_GetObjectItem(result, "events"));
    reloaded->json = g_steal_pointer(&result);
    return true;
}
