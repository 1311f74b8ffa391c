#include "store/resolve.h"

#include "codec/model/stacks/sites.h"
#include "codec/model/stacks/stages.h"
#include "store/array.h"
#include "store/evaluate.h"
#include "store/loader.h"
#include "store/rows.h"
#include "store/stack_model.h"
#include "store/symbols.h"

/* What td_stacks_write and td_sites_write replace. The first two are of format 1. */
static const char stack_tables[] =
    "{stack, stack_frame, perf_chain, perf_frame, profile_function, profile_library, profile_line,"
    " profile_node, profile_process, profile_thread, profile_gap}";
static const char site_tables[] = "{native_hook_site, allocation_site}";

struct job {
    PGconn *db;
    int64_t trace_id;
    const char *id; /* the same as text */
    struct td_trace trace;
    TD_VEC(uint64_t) unresolved; /* by location, as stored */
    bool changed;
};

GArray *td_traces_out_of_date(PGconn *db, const GPtrArray *build_ids, struct td_error *err)
{
    g_autoptr(GString) wanted = td_array_of_texts(build_ids);
    return td_db_select_ints(
        db,
        "SELECT DISTINCT trace_id FROM unnest($1::text[]) AS wanted (id) "
        "JOIN store.symbol_file AS file ON store.build_key(file.build_id) = store.build_key(id) "
        "CROSS JOIN LATERAL ("
        "    SELECT trace_id FROM store.symbol_use WHERE version < file.version "
        "    AND store.build_key(build_id) = store.build_key(id) OFFSET 0) AS behind "
        "ORDER BY 1 DESC",
        TD_PARAMS(wanted->str), err);
}

static bool find_symbols(void *context, struct td_lookup *lookups, size_t count,
                         struct td_arena *arena, struct td_error *err)
{
    const struct job *job = context;
    struct td_binaries binaries = {
        .db = job->db, .trace_id = job->trace_id, .options = job->trace.options};
    bool ok = td_symbols_find(&binaries, lookups, count, arena, err);
    td_binaries_close(&binaries);
    return ok;
}

static bool name_again(struct job *job, struct td_error *err)
{
    struct td_stacks *stacks = job->trace.stacks;
    struct td_bytes subject;
    for (size_t i = 0; i < td_dict_count(&stacks->locations); i++)
        TD_VEC_PUSH(job->trace.heap, &job->unresolved) =
            td_location_unresolved(td_stacks_location(stacks, i), &subject);
    return td_stacks_name(stacks, (struct td_symbol_source){.find = find_symbols, .context = job},
                          &job->changed, err);
}

static bool update_quality(struct job *job, struct td_error *err)
{
    g_autoptr(GString) subjects = td_array_new(), changes = td_array_new();
    for (size_t i = 0; i < job->unresolved.count; i++) {
        struct td_bytes subject;
        uint64_t now = td_location_unresolved(td_stacks_location(job->trace.stacks, i), &subject);
        if (now == job->unresolved.items[i])
            continue;
        td_array_add_text(subjects, td_clean_text(&job->trace.arena, &job->trace.tally, "",
                                                  td_bytes_head(subject, TD_MAX_SUBJECT)));
        td_array_add_int(changes, (int64_t)now - (int64_t)job->unresolved.items[i]);
    }
    return td_db_execute(job->db, "CALL store.adjust_unresolved($1, $2, $3)",
                         TD_PARAMS(job->id, subjects->str, changes->str), err);
}

/* The roll-up of gaps needs these, which only a reload changes. */
static bool read_cut_stacks(struct job *job, struct td_error *err)
{
    g_autoptr(PGresult) rows = td_db_query(
        job->db,
        "SELECT subject, count FROM store.quality WHERE trace_id = $1 AND kind = 'cut_stacks'",
        TD_PARAMS(job->id), err);
    for (int row = 0; row < PQntuples(rows); row++)
        td_tally_add(&job->trace.tally, TD_Q_CUT_STACKS, td_db_bytes(rows, row, 0),
                     (uint64_t)td_db_int(rows, row, 1));
    return rows != NULL;
}

static bool delete_rows(const struct job *job, const char *tables, struct td_error *err)
{
    return td_db_execute(job->db, "CALL store.delete_from($1, $2)", TD_PARAMS(job->id, tables),
                         err);
}

/* Inlined functions change the length of stacks, so all is written anew. */
static bool replace_rows(struct job *job, struct td_error *err)
{
    struct td_trace *trace = &job->trace;
    bool with_sites = td_sites_may_change(trace->stacks);
    if (!delete_rows(job, stack_tables, err) || (with_sites && !delete_rows(job, site_tables, err)))
        return false;
    struct td_loader *loader = td_loader_new(job->db, job->trace_id, err);
    if (!loader)
        return false;
    trace->writer = td_writer_make(trace->heap, td_loader_sink(loader), &trace->tally);
    if (with_sites)
        td_sites_write(trace->stacks);
    bool ok = td_stacks_write(trace->stacks, err);
    td_writer_flush(&trace->writer);
    int64_t copy_us = 0;
    ok = ok && td_trace_check(trace, 0, err) && td_loader_finish(loader, &copy_us, err);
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
                         "UPDATE store.trace SET row_counts = "
                         "row_counts - '{stack, stack_frame, profile_gap}'::text[] || ("
                         "    SELECT coalesce(jsonb_object_agg(name, rows), '{}') "
                         "    FROM unnest($2::text[], $3::bigint[]) AS written (name, rows)) "
                         "WHERE trace_id = $1",
                         TD_PARAMS(job->id, tables->str, counts->str), err);
}

/* The lock keeps out another addition, and retention, which marks a trace before it drops it. */
static bool run_job(struct job *job, struct td_error *err)
{
    g_autoptr(PGresult) kept = td_db_query(
        job->db, "SELECT FROM store.trace WHERE trace_id = $1 AND NOT expired FOR NO KEY UPDATE",
        TD_PARAMS(job->id), err);
    if (!PQntuples(kept))
        return kept != NULL;
    return td_store_read_stacks(job->db, job->id, &job->trace, err) && name_again(job, err) &&
           (!job->changed ||
            (td_store_read_sums(job->db, job->id, &job->trace, err) && update_quality(job, err) &&
             read_cut_stacks(job, err) && replace_rows(job, err) && update_row_counts(job, err) &&
             td_evaluate(job->db, job->trace_id, NULL, TD_REDO_SYMBOLS, err)));
}

bool td_trace_resolve(PGconn *db, int64_t trace_id, const struct td_decode_options *options,
                      bool *changed, struct td_error *err)
{
    const char *id = TD_INT_PARAM(trace_id);
    struct td_heap *heap = td_heap_new(options->limits.max_memory);
    struct job job = {.db = db,
                      .trace_id = trace_id,
                      .id = id,
                      .trace = {.options = options,
                                .heap = heap,
                                .arena = td_arena_make(heap),
                                .tally = td_tally_make(heap)}};
    bool ok = td_db_end(db, td_db_begin(db, err) && run_job(&job, err), err);
    *changed = ok && job.changed;
    td_heap_free(heap);
    return ok || td_fail_within(err, "trace %s", id);
}
