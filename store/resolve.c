#include "store/resolve.h"

#include "codec/metrics/profile.h"
#include "store/array.h"
#include "store/loader.h"
#include "store/symbols.h"

#include <inttypes.h>

/* The columns of the queries for frames, chains and weights. */
enum {
    PATH,
    SYMBOL,
    BUILD_ID,
    ANCHOR,
    ANCHOR_OFFSET,
    VADDR
};
enum {
    FRAME_IDS
};
enum {
    EVENT,
    PROCESS,
    THREAD,
    CALLCHAIN_ID,
    PERIOD,
    SAMPLES,
    FRAME_PATH, /* these only for the weights of plugins */
    FRAME_NAME,
    FRAMES_LEFT
};

static const char *const rollup_tables[] = {"profile_function", "profile_library", "profile_node",
                                            "profile_process", "profile_thread"};

struct frame {
    struct td_bytes path, symbol;
    const struct td_lookup *change; /* the answer, if it is not what is stored */
    bool was_resolved;
    int64_t uses; /* in distinct call chains */
    struct td_profile_function *function;
};

/* Frame ids count from 0 and callchain ids from 1, without gaps, so they index the results. */
struct job {
    PGconn *db;
    int64_t trace_id;
    const char *id; /* the same as text */
    struct td_trace trace;
    PGresult *frame_rows, *chain_rows;
    TD_VEC(struct frame) frames;
    size_t change_count;
};

GArray *td_traces_out_of_date(PGconn *db, const GPtrArray *build_ids, struct td_error *err)
{
    g_autoptr(GString) wanted = td_array_new();
    for (size_t i = 0; i < build_ids->len; i++)
        td_array_add_text(wanted, td_str(build_ids->pdata[i]));
    g_autoptr(PGresult) result = td_db_query(
        db,
        "SELECT DISTINCT trace_id FROM unnest($1::text[]) AS wanted (id) "
        "JOIN store.symbol_file AS file ON store.build_key(file.build_id) = store.build_key(id) "
        "CROSS JOIN LATERAL ("
        "    SELECT trace_id FROM store.symbol_use WHERE version < file.version "
        "    AND store.build_key(build_id) = store.build_key(id) OFFSET 0) AS behind "
        "ORDER BY 1 DESC",
        TD_PARAMS(wanted->str), err);
    if (!result)
        return NULL;
    GArray *ids = g_array_new(false, false, sizeof(int64_t));
    for (int row = 0; row < PQntuples(result); row++) {
        int64_t id = td_db_int(result, row, 0);
        g_array_append_val(ids, id);
    }
    return ids;
}

static void compare_answer(struct job *job, int row, const struct td_lookup *answer)
{
    struct frame *frame = &job->frames.items[row];
    if (td_bytes_equal(answer->name, frame->symbol) &&
        answer->vaddr == (uint64_t)td_db_int(job->frame_rows, row, VADDR))
        return;
    frame->symbol = answer->name;
    frame->change = answer;
    job->change_count++;
}

static bool look_frames_up(struct job *job, struct td_error *err)
{
    const PGresult *rows = job->frame_rows = td_db_query(
        job->db,
        "SELECT path, CASE WHEN offset_to_vaddr IS NOT NULL THEN name END, build_id, anchor, "
        "       anchor_offset, vaddr_in_file "
        "FROM store.perf_frame WHERE trace_id = $1 ORDER BY frame_id",
        TD_PARAMS(job->id), err);
    if (!rows)
        return false;

    TD_VEC(struct td_lookup) lookups = {0};
    for (int row = 0; row < PQntuples(rows); row++) {
        TD_VEC_PUSH(job->trace.heap, &job->frames) =
            (struct frame){.path = td_db_bytes(rows, row, PATH),
                           .symbol = td_db_bytes(rows, row, SYMBOL),
                           .was_resolved = !PQgetisnull(rows, row, SYMBOL)};
        if (!PQgetisnull(rows, row, ANCHOR))
            TD_VEC_PUSH(job->trace.heap, &lookups) =
                (struct td_lookup){.build_id = td_db_bytes(rows, row, BUILD_ID),
                                   .anchor = (enum td_anchor)td_db_int(rows, row, ANCHOR),
                                   .offset = (uint64_t)td_db_int(rows, row, ANCHOR_OFFSET)};
    }
    struct td_binaries binaries = {
        .db = job->db, .trace_id = job->trace_id, .options = job->trace.options};
    bool ok = td_symbols_find(&binaries, lookups.items, lookups.count, &job->trace.arena, err);
    td_binaries_close(&binaries);
    if (!ok)
        return false;
    for (int row = 0, next = 0; (size_t)next < lookups.count; row++)
        if (!PQgetisnull(rows, row, ANCHOR))
            compare_answer(job, row, &lookups.items[next++]);
    return true;
}

static bool update_frames(const struct job *job, struct td_error *err)
{
    g_autoptr(GString) ids = td_array_new(), names = td_array_new();
    g_autoptr(GString) vaddrs = td_array_new(), distances = td_array_new();
    TD_VEC_EACH(frame, &job->frames) {
        if (!frame->change)
            continue;
        td_array_add_int(ids, frame - job->frames.items);
        td_array_add_text(names, frame->symbol);
        td_array_add_int(vaddrs, (int64_t)frame->change->vaddr);
        td_array_add_int(distances,
                         frame->symbol.data ? (int64_t)frame->change->distance : TD_NULL);
    }
    return td_db_execute(
        job->db,
        "UPDATE store.perf_frame SET vaddr_in_file = vaddr, offset_to_vaddr = distance, "
        "    name = coalesce(symbol, substring(path FROM '[^/]*$') || '+0x' || "
        "to_hex(file_offset)) "
        "FROM unnest($2::integer[], $3::text[], $4::bigint[], $5::bigint[]) "
        "     AS answer (id, symbol, vaddr, distance) "
        "WHERE trace_id = $1 AND frame_id = id",
        TD_PARAMS(job->id, ids->str, names->str, vaddrs->str, distances->str), err);
}

static bool read_chains(struct job *job, struct td_error *err)
{
    job->chain_rows = td_db_query(
        job->db, "SELECT frame_ids FROM store.perf_chain WHERE trace_id = $1 ORDER BY callchain_id",
        TD_PARAMS(job->id), err);
    int64_t id = 0;
    for (int row = 0; row < PQntuples(job->chain_rows); row++)
        for (const char *ids = PQgetvalue(job->chain_rows, row, FRAME_IDS);
             td_array_next_int(&ids, &id);)
            job->frames.items[id].uses++;
    return job->chain_rows != NULL;
}

static bool update_quality(struct job *job, struct td_error *err)
{
    g_autoptr(GString) subjects = td_array_new(), changes = td_array_new();
    TD_VEC_EACH(frame, &job->frames) {
        if (frame->was_resolved == (frame->symbol.data != NULL))
            continue;
        td_array_add_text(subjects, td_clean_text(&job->trace.arena, &job->trace.tally, "",
                                                  td_bytes_head(frame->path, TD_MAX_SUBJECT)));
        td_array_add_int(changes, frame->was_resolved ? frame->uses : -frame->uses);
    }
    return td_db_execute(job->db, "CALL store.adjust_unresolved($1, $2, $3)",
                         TD_PARAMS(job->id, subjects->str, changes->str), err);
}

static void add_weight(struct td_profile *profile, const PGresult *rows, int row,
                       struct td_profile_function *const *functions, size_t depth)
{
    struct td_profile_stack stack = {
        .event = td_db_bytes(rows, row, EVENT),
        .process = td_db_bytes(rows, row, PROCESS),
        .thread = td_db_bytes(rows, row, THREAD),
        .functions = functions,
        .depth = depth,
        .weight = {td_db_int(rows, row, PERIOD), td_db_int(rows, row, SAMPLES)}};
    td_profile_add(profile, &stack);
}

/* Symbols do not change these, but they share the roll-ups. The query gives a row per frame. */
static bool add_plugin_weights(struct job *job, struct td_profile *profile, struct td_error *err)
{
    g_autoptr(PGresult) rows = td_db_query(
        job->db,
        "SELECT event, process, thread, callchain_id, period, samples, path, name, "
        "       cardinality(frame_ids) - depth "
        "FROM (SELECT row_number() OVER (ORDER BY callchain_id) AS position, * "
        "      FROM store.stack_weight WHERE trace_id = $1) AS weight, "
        "LATERAL (SELECT frame_ids FROM store.stack "
        "         WHERE trace_id = $1 AND callchain_id = weight.callchain_id OFFSET 0) AS chain, "
        "unnest(frame_ids) WITH ORDINALITY AS link (id, depth), "
        "LATERAL (SELECT path, name FROM store.stack_frame "
        "         WHERE trace_id = $1 AND frame_id = link.id OFFSET 0) AS frame "
        "ORDER BY position, depth",
        TD_PARAMS(job->id), err);
    TD_VEC(struct td_profile_function *) functions = {0};
    for (int row = 0; row < PQntuples(rows); row++) {
        TD_VEC_PUSH(job->trace.heap, &functions) = td_profile_function(
            profile, td_db_bytes(rows, row, FRAME_PATH), td_db_bytes(rows, row, FRAME_NAME));
        if (td_db_int(rows, row, FRAMES_LEFT))
            continue;
        add_weight(profile, rows, row, functions.items, functions.count);
        functions.count = 0;
    }
    return rows != NULL;
}

static bool add_weights(struct job *job, struct td_profile *profile, struct td_error *err)
{
    g_autoptr(PGresult) rows =
        td_db_query(job->db,
                    "SELECT unnest(event), unnest(process), unnest(thread), unnest(callchain_id), "
                    "       unnest(period), unnest(samples) "
                    "FROM (SELECT * FROM store.perf_weight WHERE trace_id = $1 "
                    "      ORDER BY first_row) AS block",
                    TD_PARAMS(job->id), err);
    TD_VEC(struct td_profile_function *) functions = {0};
    for (int row = 0; row < PQntuples(rows); row++) {
        int64_t chain = td_db_int(rows, row, CALLCHAIN_ID), id = 0;
        const char *ids = chain ? PQgetvalue(job->chain_rows, (int)chain - 1, FRAME_IDS) : "";
        for (functions.count = 0; td_array_next_int(&ids, &id);)
            TD_VEC_PUSH(job->trace.heap, &functions) = job->frames.items[id].function;
        add_weight(profile, rows, row, functions.items, functions.count);
        if (row % TD_BLOCK_ROWS == 0 && !td_trace_check_memory(&job->trace, 0, err))
            return false;
    }
    return rows != NULL;
}

static bool copy_profile(struct job *job, struct td_profile *profile, struct td_error *err)
{
    struct td_trace *trace = &job->trace;
    struct td_loader *loader = td_loader_new(job->db, job->trace_id, err);
    if (!loader)
        return false;
    trace->writer = td_writer_make(trace->heap, td_loader_sink(loader), &trace->tally);
    td_profile_write(profile);
    td_writer_flush(&trace->writer);
    int64_t copy_us = 0;
    bool ok = td_trace_check(trace, 0, err) && td_loader_finish(loader, &copy_us, err);
    td_loader_free(loader);
    return ok;
}

static bool update_row_counts(const struct job *job, struct td_error *err)
{
    g_autoptr(GString) tables = td_array_new(), counts = td_array_new();
    TD_VEC_EACH(buffer, &job->trace.writer.buffers) {
        td_array_add_text(tables, td_str(buffer->table->name));
        td_array_add_int(counts, (int64_t)buffer->written);
    }
    return td_db_execute(job->db,
                         "UPDATE store.trace SET row_counts = row_counts || ("
                         "    SELECT coalesce(jsonb_object_agg(name, rows), '{}') "
                         "    FROM unnest($2::text[], $3::bigint[]) AS written (name, rows)) "
                         "WHERE trace_id = $1",
                         TD_PARAMS(job->id, tables->str, counts->str), err);
}

static bool remake_rollups(struct job *job, struct td_error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rollup_tables); i++) {
        g_autofree char *sql =
            g_strdup_printf("DELETE FROM store.%s WHERE trace_id = $1", rollup_tables[i]);
        if (!td_db_execute(job->db, sql, TD_PARAMS(job->id), err))
            return false;
    }
    struct td_profile *profile = td_profile_new(&job->trace);
    TD_VEC_EACH(frame, &job->frames)
        frame->function = td_profile_function(profile, frame->path, frame->symbol);
    return add_plugin_weights(job, profile, err) && add_weights(job, profile, err) &&
           copy_profile(job, profile, err) && update_row_counts(job, err);
}

/* The lock keeps out another addition, and retention, which marks a trace before it drops it. */
static bool run_job(struct job *job, struct td_error *err)
{
    g_autoptr(PGresult) kept = td_db_query(
        job->db, "SELECT FROM store.trace WHERE trace_id = $1 AND NOT expired FOR NO KEY UPDATE",
        TD_PARAMS(job->id), err);
    if (!PQntuples(kept))
        return kept != NULL;
    return look_frames_up(job, err) &&
           (!job->change_count || (update_frames(job, err) && read_chains(job, err) &&
                                   update_quality(job, err) && remake_rollups(job, err)));
}

bool td_trace_resolve(PGconn *db, int64_t trace_id, const struct td_decode_options *options,
                      bool *changed, struct td_error *err)
{
    g_autofree char *id = g_strdup_printf("%" PRId64, trace_id);
    struct td_heap *heap = td_heap_new(options->limits.max_memory);
    struct job job = {.db = db,
                      .trace_id = trace_id,
                      .id = id,
                      .trace = {.options = options,
                                .heap = heap,
                                .arena = td_arena_make(heap),
                                .tally = td_tally_make(heap)}};
    bool ok = td_db_begin(db, err) && run_job(&job, err) && td_db_commit(db, err);
    td_db_rollback(db);
    *changed = ok && job.change_count;
    PQclear(job.frame_rows);
    PQclear(job.chain_rows);
    td_heap_free(heap);
    return ok || td_fail_within(err, "trace %s", id);
}
