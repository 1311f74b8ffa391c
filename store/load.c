/* A load may store nothing before it has claimed the file's SHA-256, and hashing a large file takes
 * a while. So decoding starts at once, into a loader that is held. The claim follows when the hash
 * is ready, or when decoding can go no further without it. The outcome is always the one that
 * hashing, claiming and decoding in turn would give. */
#include "store/load.h"

#include "codec/core/pipeline.h"
#include "store/detail.h"
#include "store/evaluate.h"
#include "store/loader.h"
#include "store/symbols.h"

/* One trace on its way in. */
struct load {
    struct td_store *store;
    const struct td_upload *upload;
    struct td_bytes blob;
    const struct td_decode_options *options;
    int64_t start_us;

    struct td_aside *hashing; /* while this is set, the rest is its own */
    struct td_sha256 sha256;  /* empty if the file is too large to be read */
    int64_t hash_us;
    struct td_error refusal; /* of the file's size or digest */
    cJSON *submission;
};

/* One try, within a transaction. */
struct open_load {
    struct load *load;
    const char *trace_id;
    struct td_loader *loader;
    const char *const *left_out; /* the tables of a load on demand, or NULL */

    enum {
        UNCLAIMED,
        CLAIMED,
        DECIDED, /* by the claim, as for a duplicate: see `outcome` */
        FAILED,  /* see `claim_error` */
    } stage;
    struct td_outcome *outcome;
    struct td_error claim_error;
    bool used_symbols; /* which records the use under trace_id */
};

static bool identify(void *context, struct td_error *err)
{
    struct load *load = context;
    int64_t start_us = g_get_monotonic_time();
    bool ok =
        td_identify(load->blob, &load->options->limits, load->upload->sha256, &load->sha256, err);
    load->hash_us = g_get_monotonic_time() - start_us;
    return ok;
}

static void start_hashing(struct load *load)
{
    load->start_us = g_get_monotonic_time();
    load->hashing = td_aside_start((struct td_step){identify, load}, load->options->threads);
}

static bool is_hashed(const struct load *load)
{
    return !load->hashing || td_aside_is_done(load->hashing);
}

/* Waits for the hash, and makes the submission. Leaves `err` alone unless the file is refused. */
static bool await_hash(struct load *load, struct td_error *err)
{
    if (load->hashing) {
        td_aside_finish(g_steal_pointer(&load->hashing), &load->refusal);
        struct td_upload measured = *load->upload;
        measured.size = load->blob.size;
        if (*load->sha256.hex)
            measured.sha256 = load->sha256.hex;
        load->submission = td_submission_json(&measured);
    }
    if (load->refusal.code != TD_OK)
        *err = load->refusal;
    return load->refusal.code == TD_OK;
}

static bool ask_claim(struct open_load *open, struct td_error *err)
{
    struct load *load = open->load;
    if (!await_hash(load, err))
        return false;
    g_autofree char *submission = cJSON_PrintUnformatted(load->submission);
    const char *require_digest = TD_BOOL_PARAM(load->options->require_header_digest);
    return td_store_ask_outcome(load->store, "SELECT store.claim($1, $2, $3)",
                                TD_PARAMS(submission, require_digest, open->trace_id),
                                open->outcome, err);
}

/* Claims the hash, unless that was tried before. True if the trace is ours to store. */
static bool claim(struct open_load *open)
{
    if (open->stage != UNCLAIMED)
        return open->stage == CLAIMED;
    if (!ask_claim(open, &open->claim_error))
        open->stage = FAILED;
    else
        open->stage = open->outcome->status == TD_UNDECIDED ? CLAIMED : DECIDED;
    if (open->stage == CLAIMED && open->loader)
        td_loader_hold(open->loader, false);
    return open->stage == CLAIMED;
}

/* Every callback of the decoder begins with this. It claims as soon as that needs no waiting. */
static bool may_decode(struct open_load *open, struct td_error *err)
{
    bool runs_ahead = open->stage == UNCLAIMED && !is_hashed(open->load) &&
                      !(open->loader && td_loader_is_full(open->loader));
    return runs_ahead || claim(open) || td_fail(err, TD_E_CANCELLED, "the trace is not needed");
}

static bool write_block(void *context, const struct td_block *block, struct td_error *err)
{
    struct open_load *open = context;
    struct td_sink sink = td_loader_sink(open->loader);
    bool is_left_out = open->left_out && g_strv_contains(open->left_out, block->table->name);
    return may_decode(open, err) && (is_left_out || sink.write(sink.context, block, err));
}

static bool note_progress(void *context, double done)
{
    struct open_load *open = context;
    const struct td_decode_options *options = open->load->options;
    struct td_error ignored;
    return may_decode(open, &ignored) &&
           (!options->progress || options->progress(options->progress_context, done));
}

static bool take_connection(void *context, struct td_error *err)
{
    struct open_load *open = context;
    if (!may_decode(open, err) || !td_loader_wait(open->loader, err))
        return false;
    open->used_symbols = true;
    return true;
}

static void add_milliseconds(cJSON *timings, const char *name, int64_t microseconds)
{
    cJSON_AddNumberToObject(timings, name, round((double)microseconds / 100) / 10);
}

/* Decodes into the open transaction, and returns the summary with its timings. */
static cJSON *copy_trace(struct open_load *open, struct td_error *err)
{
    const struct load *load = open->load;
    PGconn *db = td_store_db(load->store);
    int64_t trace_id = g_ascii_strtoll(open->trace_id, NULL, 10);
    bool on_demand = load->options->detail_on_demand;
    g_auto(GStrv) left_out =
        on_demand ? td_detail_begin_load(db, open->trace_id, load->upload->labels, err) : NULL;
    open->left_out = (const char *const *)left_out;
    open->loader = left_out || !on_demand ? td_loader_new(db, trace_id, err) : NULL;
    if (!open->loader)
        return NULL;
    td_loader_hold(open->loader, open->stage == UNCLAIMED);
    struct td_stored_symbols symbols = {{.db = db, .trace_id = trace_id, .options = load->options},
                                        {take_connection, open}};
    struct td_decode_options options = *load->options;
    options.symbols = td_stored_symbol_source(&symbols);
    options.progress = note_progress;
    options.progress_context = open;
    struct td_summary summary;
    int64_t start_us = g_get_monotonic_time(), copy_us = 0;
    bool ok = td_decode(load->blob, &options, (struct td_sink){write_block, open}, &summary, err);
    int64_t decode_us = g_get_monotonic_time() - start_us;
    ok = ok && claim(open) && td_loader_finish(open->loader, &copy_us, err);
    g_clear_pointer(&open->loader, td_loader_free);
    if (!ok)
        return NULL;

    cJSON *json = td_summary_json(&summary);
    cJSON_AddStringToObject(json, "detail", on_demand ? "on-demand" : "kept");
    cJSON *timings = cJSON_AddObjectToObject(json, "timings");
    add_milliseconds(timings, "hash_ms", load->hash_us);
    add_milliseconds(timings, "decode_ms", decode_us);
    add_milliseconds(timings, "copy_ms", copy_us);
    add_milliseconds(timings, "total_ms", g_get_monotonic_time() - load->start_us);
    return json;
}

/* Opens a load's transaction. Returns an id for a new trace, which the caller frees. */
static char *begin_load(const struct load *load, struct td_error *err)
{
    const char *lease_id = load->upload->lease_id;
    /* Before BEGIN, because it may have to make partitions. */
    g_autofree char *id = td_store_ask_untimed(
        load->store, "SELECT store.new_trace_id() FROM store.name_transaction($1)",
        TD_PARAMS(lease_id), err);
    PGconn *db = td_store_db(load->store);
    /* It may wait for a migration, so the schema is checked again. */
    bool ok = id && td_db_begin(db, err) &&
              td_db_execute(db, "SELECT store.begin_load($1) FROM store.name_transaction($2)",
                            TD_PARAMS(id, lease_id), err) &&
              td_store_check_schema(load->store, err);
    return ok ? g_steal_pointer(&id) : NULL;
}

/* The server took this load and then ended it, as a watchdog, a pooler's timeout or a lack of
 * memory would at every try. The worker, which has a second connection, rules out an outage. */
static bool fail_midway(const struct load *load, struct td_error *err)
{
    if (load->upload->lease_id && err->code == TD_E_DB_UNAVAILABLE && !td_db_is_shared_trouble(err))
        err->code = TD_E_DB_REFUSED;
    return false;
}

/* After decoding has stopped, with `err` if it failed by itself. The claim's answer comes first. */
static bool settle_unfinished(struct open_load *open, struct td_error *err)
{
    if (PQtransactionStatus(td_store_db(open->load->store)) == PQTRANS_INTRANS)
        claim(open);
    if (open->stage == FAILED)
        *err = open->claim_error;
    else if (open->stage != DECIDED)
        fail_midway(open->load, err);
    return open->stage == DECIDED;
}

static bool claim_and_copy(struct open_load *open, struct td_error *err)
{
    struct load *load = open->load;
    g_autofree char *id = begin_load(load, err);
    if (!id)
        return false;
    open->trace_id = id;
    g_autoptr(cJSON) summary = may_decode(open, err) ? copy_trace(open, err) : NULL;
    if (!summary)
        return settle_unfinished(open, err);
    g_autofree char *submission = cJSON_PrintUnformatted(load->submission);
    g_autofree char *summary_text = cJSON_PrintUnformatted(summary);
    return td_store_ask_outcome(load->store, "SELECT store.finish_load($1, $2, $3)",
                                TD_PARAMS(submission, id, summary_text), open->outcome, err) ||
           fail_midway(load, err);
}

/* Leaves an outcome in an open transaction. */
static bool decide(struct load *load, struct td_outcome *outcome, struct td_error *err)
{
    struct open_load open = {.load = load, .outcome = outcome};
    if (!claim_and_copy(&open, err))
        return false;
    if (open.stage == CLAIMED || !open.used_symbols)
        return true;
    /* It has written rows of a trace that will not exist. This time the claim comes first. */
    td_outcome_clear(outcome);
    td_db_rollback(td_store_db(load->store));
    open = (struct open_load){.load = load, .outcome = outcome};
    return claim_and_copy(&open, err);
}

/* `summary` is an outcome or a reload's result. */
static bool evaluate(const struct load *load, int64_t trace_id, const cJSON *summary,
                     struct td_error *err)
{
    PGconn *db = td_store_db(load->store);
    const char *project = td_json_text(summary, "project");
    return g_strcmp0(td_json_text(summary, "detail"), "on-demand") == 0
               ? td_detail_evaluate(db, trace_id, project, load->blob, load->options, err)
               : td_evaluate(db, trace_id, project, TD_REDO_NONE, err);
}

/* For a repeated trace too, which may be new to this upload's project. */
static bool add_defined_metrics(const struct load *load, struct td_outcome *outcome,
                                struct td_error *err)
{
    if (!outcome->trace_id || evaluate(load, outcome->trace_id, outcome->json, err))
        return true;
    td_outcome_clear(outcome);
    return fail_midway(load, err);
}

static bool run_last_step(const struct load *load, struct td_outcome *outcome, struct td_error *err)
{
    const struct td_before_commit *step = &load->upload->before_commit;
    if (!step->run ||
        step->run(step->context, td_store_db(load->store), &load->sha256, outcome, err))
        return true;
    td_outcome_clear(outcome);
    return false;
}

static bool run_transaction(struct load *load, struct td_outcome *outcome, struct td_error *err)
{
    struct td_store *store = load->store;
    if (!decide(load, outcome, err) || !add_defined_metrics(load, outcome, err) ||
        !run_last_step(load, outcome, err)) {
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

/* A file over the limit is not decoded, nor is a suspect one before its digest has passed. */
static bool may_begin(struct load *load, struct td_error *err)
{
    bool must_wait = is_hashed(load) || load->upload->is_suspect ||
                     load->blob.size > load->options->limits.max_blob_size;
    return !must_wait || await_hash(load, err);
}

bool td_store_load(struct td_store *store, const struct td_upload *upload, struct td_bytes blob,
                   const struct td_decode_options *options, struct td_outcome *outcome,
                   struct td_error *err)
{
    *outcome = (struct td_outcome){0};
    struct load load = {.store = store, .upload = upload, .blob = blob, .options = options};
    start_hashing(&load);
    bool ok =
        td_store_check(store, err) && may_begin(&load, err) && run_transaction(&load, outcome, err);
    /* A wrong digest is the cause, whatever else has failed. Without the database, recording it
     * fails in turn. */
    await_hash(&load, err);
    g_autoptr(cJSON) submission = load.submission;
    return ok || (td_error_class(err->code) == TD_REJECT &&
                  td_store_record_rejection(store, submission, err, outcome, err));
}

/* Everything but the commit. */
static cJSON *replace_rows(struct load *load, struct td_error *err)
{
    struct td_store *store = load->store;
    const char *sha256 = load->sha256.hex;
    g_autofree char *prepared =
        td_store_ask_untimed(store, "SELECT store.prepare_reload($1)", TD_PARAMS(sha256), err);
    if (!prepared)
        return NULL;
    g_autofree char *spare_id = begin_load(load, err);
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

    struct open_load open = {.load = load, .trace_id = id, .stage = CLAIMED};
    g_autoptr(cJSON) summary = copy_trace(&open, err);
    if (!summary)
        return NULL;
    g_autofree char *summary_text = cJSON_PrintUnformatted(summary);
    g_autofree char *result = td_store_ask_unchecked(store, "SELECT store.finish_reload($1, $2)",
                                                     TD_PARAMS(id, summary_text), err);
    bool ok = result && evaluate(load, g_ascii_strtoll(id, NULL, 10), summary, err);
    return ok ? cJSON_Parse(result) : NULL;
}

bool td_store_reload(struct td_store *store, struct td_bytes blob,
                     const struct td_decode_options *options, struct td_reloaded *reloaded,
                     struct td_error *err)
{
    struct load load = {
        .store = store, .upload = &(struct td_upload){0}, .blob = blob, .options = options};
    start_hashing(&load);
    bool is_connected = td_store_check(store, err);
    bool is_identified = await_hash(&load, err);
    cJSON_Delete(load.submission); /* a reload records no upload */
    if (!is_connected || !is_identified)
        return false;

    g_autoptr(cJSON) result = replace_rows(&load, err);
    if (!td_db_end(td_store_db(store), result != NULL, err))
        return false;
    reloaded->trace_id = (int64_t)cJSON_GetNumberValue(cJSON_GetObjectItem(result, "trace_id"));
    reloaded->events = (int64_t)cJSON_GetNumberValue(cJSON_GetObjectItem(result, "events"));
    reloaded->json = g_steal_pointer(&result);
    return true;
}
