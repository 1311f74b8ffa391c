#include "gate/read/defined.h"

#include "store/definitions.h"

/* Where runs lack a value for different reasons, the first of these is told. */
static const struct lack {
    const char *status, *reason;
} lacks[] = {
    {"pending", "no value of its current definition; run `tracedock metrics backfill`"},
    {"failed", "no value, since its definition failed; `tracedock metrics backfill` tries again"},
    {"expired", "no value, since their events expired before its definition was evaluated, so "
                "`tracedock metrics backfill` cannot help without --archive; or `tracedock reload` "
                "their files"},
};

struct shortfall {
    guint runs[TD_ROLE_CANDIDATE + 1];
    const char *error;
};

static struct td_series *series_for(struct td_measurements *measurements, const struct td_run *run,
                                    const struct td_defined_state *state)
{
    struct td_series *series = td_measurements_series(measurements, run->scenario, state->name);
    series->is_defined = true;
    if (series->points->len == 0) {
        series->unit = td_measurements_text(measurements, state->unit);
        series->direction = td_direction_named(state->direction);
    }
    return series;
}

static void describe(struct td_measurements *measurements, struct td_series *series,
                     const struct lack *lack, const struct shortfall *shortfall)
{
    const char *error = shortfall->error;
    g_autofree char *text =
        g_strdup_printf("%u runs of the baseline and %u of the candidate have %s%s%s%s",
                        shortfall->runs[TD_ROLE_BASELINE], shortfall->runs[TD_ROLE_CANDIDATE],
                        lack->reason, error ? " (" : "", error ? error : "", error ? ")" : "");
    series->lack = td_measurements_text(measurements, text);
}

static void note_lack(struct td_measurements *measurements, GHashTable *runs_by_id,
                      const GArray *states, const struct lack *lack)
{
    g_autoptr(GHashTable) shortfalls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < states->len; i++) {
        const struct td_defined_state *state = &g_array_index(states, struct td_defined_state, i);
        const struct td_run *run = g_hash_table_lookup(runs_by_id, &state->run_id);
        struct td_series *series = series_for(measurements, run, state);
        if (series->lack || !g_str_equal(state->status, lack->status))
            continue;
        if (!g_hash_table_contains(shortfalls, series))
            g_hash_table_insert(shortfalls, series, g_new0(struct shortfall, 1));
        struct shortfall *shortfall = g_hash_table_lookup(shortfalls, series);
        shortfall->runs[run->role]++;
        shortfall->error = state->error;
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, shortfalls);
    for (void *series, *shortfall; g_hash_table_iter_next(&each, &series, &shortfall);)
        describe(measurements, series, lack, shortfall);
}

bool td_read_defined_metrics(PGconn *db, struct td_measurements *measurements,
                             GHashTable *runs_by_id, const GArray *run_ids, const GPtrArray *names,
                             struct td_error *err)
{
    g_autoptr(GArray) compared = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < run_ids->len; i++) {
        const int64_t *id = &g_array_index(run_ids, int64_t, i);
        if (td_run_is_compared(g_hash_table_lookup(runs_by_id, id)))
            g_array_append_vals(compared, id, 1);
    }
    if (compared->len == 0)
        return true;
    g_autoptr(GArray) states =
        td_select_defined_states(db, compared, names, measurements->texts, err);
    for (size_t i = 0; states && i < G_N_ELEMENTS(lacks); i++)
        note_lack(measurements, runs_by_id, states, &lacks[i]);
    return states != NULL;
}
