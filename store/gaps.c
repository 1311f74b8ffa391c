#include "store/gaps.h"

#include "store/array.h"
#include "store/rows.h"

/* The first decoder counted no gaps, and its traces must not look complete. */
static const char gaps_sql[] =
    "SELECT process, cause, path, sum(samples)::bigint, format FROM store.trace, LATERAL ("
    "  SELECT event, process, cause, path, samples FROM store.profile_gap"
    "  WHERE trace_id = trace.trace_id"
    "  UNION ALL SELECT event, process, NULL, NULL, samples FROM store.profile_process"
    "  WHERE trace_id = trace.trace_id OFFSET 0) AS part"
    " WHERE trace_id = ANY ($1) AND (decoder_version > 1 OR row_counts ? 'profile_gap')"
    "  AND event = coalesce($2, event) GROUP BY 1, 2, 3, 5";

struct stored_gap {
    struct td_gap gap;
    const char *format;
};

static void read_gap(const struct td_row *row, void *item)
{
    *(struct stored_gap *)item = (struct stored_gap){.gap = {.process = td_row_text(row, 0),
                                                             .cause = td_row_text(row, 1),
                                                             .path = td_row_text(row, 2),
                                                             .samples = td_row_int(row, 3)},
                                                     .format = td_row_text(row, 4)};
}

td_gaps *td_select_gaps(PGconn *db, const GArray *traces, const char *event, const char *process,
                        struct td_error *err)
{
    static const struct td_row_type gap_row = {sizeof(struct stored_gap), read_gap};
    g_autoptr(GString) ids = td_array_new();
    for (guint i = 0; i < traces->len; i++)
        td_array_add_int(ids, g_array_index(traces, struct td_run_trace, i).trace_id);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    g_autoptr(GArray) rows =
        td_db_select(db, gaps_sql, TD_PARAMS(ids->str, event), &gap_row, texts, err);
    if (!rows)
        return NULL;
    td_gaps *gaps = td_gaps_new();
    for (guint i = 0; i < rows->len; i++) {
        const struct stored_gap *stored = &g_array_index(rows, struct stored_gap, i);
        if (process && !g_pattern_match_simple(process, stored->gap.process))
            continue;
        td_gaps_add(gaps, &stored->gap);
        td_gaps_add_format(gaps, stored->format);
    }
    return gaps;
}
