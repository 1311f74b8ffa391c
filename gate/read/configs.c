#include "gate/read/configs.h"

#include "store/runs.h"

enum {
    SHOWN_DIFFERENCES = 4,
};

/* One configuration in one scenario on one model. */
struct config_use {
    const char *scenario, *model, *config;
    int64_t contents;                /* of any of its runs */
    guint runs[TD_ROLE_HISTORY + 1]; /* by role */
};

static bool shares_scenario_and_model(const struct config_use *use, const struct td_run *run)
{
    return use->scenario == run->scenario && use->model == run->model;
}

static struct config_use *find_or_add_use(GArray *uses, const struct td_run *run,
                                          const char *config)
{
    for (guint i = 0; i < uses->len; i++) {
        struct config_use *use = &g_array_index(uses, struct config_use, i);
        if (shares_scenario_and_model(use, run) && use->config == config)
            return use;
    }
    g_array_append_vals(uses, (&(struct config_use){run->scenario, run->model, config, 0, {0}}), 1);
    return &g_array_index(uses, struct config_use, uses->len - 1);
}

static guint comparable_runs(const struct config_use *use)
{
    return MIN(use->runs[TD_ROLE_BASELINE], use->runs[TD_ROLE_CANDIDATE]);
}

/* The better one leaves more to compare, or else is commoner in the baseline. */
static bool is_better(const struct config_use *use, const struct config_use *other)
{
    if (comparable_runs(use) != comparable_runs(other))
        return comparable_runs(use) > comparable_runs(other);
    return use->runs[TD_ROLE_BASELINE] > other->runs[TD_ROLE_BASELINE];
}

/* The best of those that the baseline has in the run's scenario and on its model, or NULL. */
static const struct config_use *usual_use(const GArray *uses, const struct td_run *run)
{
    const struct config_use *best = NULL;
    for (guint i = 0; i < uses->len; i++) {
        const struct config_use *use = &g_array_index(uses, struct config_use, i);
        bool is_eligible = shares_scenario_and_model(use, run) && use->runs[TD_ROLE_BASELINE] > 0;
        if (is_eligible && (!best || is_better(use, best)))
            best = use;
    }
    return best;
}

/* Appends the first lines that only `own` has. Returns whether any line is in both. */
static bool append_own_lines(GString *text, const char *label, const char *own, const char *other)
{
    g_auto(GStrv) lines = g_strsplit(own, "\n", -1), others = g_strsplit(other, "\n", -1);
    bool overlap = false;
    int shown = 0;
    for (char **line = lines; *line; line++) {
        if (g_strv_contains((const char *const *)others, *line))
            overlap = true;
        else if (shown++ < SHOWN_DIFFERENCES)
            g_string_append_printf(text, "%s%s", shown == 1 ? label : ", ", *line);
    }
    if (shown > SHOWN_DIFFERENCES)
        g_string_append(text, ", …");
    return overlap;
}

void td_find_odd_configs(struct td_measurements *measurements, const GPtrArray *stored,
                         GPtrArray *faults)
{
    struct td_run **runs = (struct td_run **)measurements->runs->pdata;
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct config_use));
    for (guint i = 0; i < stored->len; i++) {
        const struct td_stored_run *own = stored->pdata[i];
        if (faults->pdata[i])
            continue;
        struct config_use *use = find_or_add_use(uses, runs[i], own->config);
        use->runs[runs[i]->role]++;
        use->contents |= own->contents;
    }

    for (guint i = 0; i < stored->len; i++) {
        const struct td_stored_run *own = stored->pdata[i];
        const struct config_use *usual = faults->pdata[i] ? NULL : usual_use(uses, runs[i]);
        if (!usual || usual->config == own->config)
            continue;
        g_autoptr(GString) reason = g_string_new("it was recorded differently");
        bool overlap = append_own_lines(reason, "; it has ", own->config, usual->config);
        append_own_lines(reason, "; the others have ", usual->config, own->config);
        /* Another recorder of other data gives other metrics, so its runs stay if both sides have
         * them. One of the same data, as Perfetto is to hiprofiler, would be pooled. */
        overlap |= (own->contents & usual->contents) != 0;
        if (overlap || !comparable_runs(find_or_add_use(uses, runs[i], own->config)))
            faults->pdata[i] = (void *)td_measurements_text(measurements, reason->str);
    }
}
