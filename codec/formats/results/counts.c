#include "codec/formats/results/counts.h"

#include "codec/formats/results/units.h"

#include <math.h>

#define PREFIX "perf_stat/"

/* How far shares may be off: the CSV cuts each down to a whole percent. */
static const double share_tolerance = 0.03;

/* How the names of cores' PMUs start. */
static const char *const core_pmus[] = {"cpu_", "armv7_", "armv8_", "armv9_", "apple_"};

/* perf measures these itself, and may repeat them for each CPU. */
static const char *const tool_events[] = {"duration_time", "user_time", "system_time", NULL};

/* Lists of counts under a key, in the order of each key's first. */
struct groups {
    GHashTable *by_key;
    GPtrArray *lists; /* of GArray of struct td_count */
};

static struct groups groups_make(void)
{
    return (struct groups){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
}

static void groups_clear(struct groups *groups)
{
    g_hash_table_unref(groups->by_key);
    g_ptr_array_unref(groups->lists);
}

/* Takes over `key`. */
static void groups_add(struct groups *groups, char *key, const struct td_count *count)
{
    GArray *list = g_hash_table_lookup(groups->by_key, key);
    if (!list) {
        list = g_array_new(false, false, sizeof *count);
        g_ptr_array_add(groups->lists, list);
    }
    g_hash_table_insert(groups->by_key, key, list);
    g_array_append_vals(list, count, 1);
}

static const struct td_count *count_at(const GArray *list, guint index)
{
    return &g_array_index(list, struct td_count, index);
}

bool td_is_core_pmu(struct td_bytes pmu)
{
    for (size_t i = 0; i < G_N_ELEMENTS(core_pmus); i++)
        if (td_bytes_starts(pmu, core_pmus[i]))
            return true;
    return false;
}

/* "cycles:u" for "cpu_core/cycles/u" or "cpu_core/cycles:u/"; NULL unless the event is bound to
 * one type of core. A raw code means something else on each. The caller frees it. */
static char *on_any_core(const char *event)
{
    g_auto(GStrv) parts = g_strsplit(event, "/", 3);
    if (g_strv_length(parts) != 3 || !td_is_core_pmu(td_str(parts[0])) || strchr(parts[1], '='))
        return NULL;
    const char *modifiers = parts[2] + (*parts[2] == ':');
    return g_strconcat(parts[1], *modifiers ? ":" : "", modifiers, NULL);
}

/* Whether one task's time was divided between the types of core. perf then extrapolates each
 * type's count to all of that time, so their sum would count the work several times. */
static bool shares_one_time(const GArray *parts, double running, double share)
{
    if (share > 1 + share_tolerance || share <= 0 || running <= 0)
        return false;
    for (guint i = 0; i < parts->len; i++) {
        const struct td_count *part = count_at(parts, i);
        if (!part->absence && fabs(part->running / running - part->share / share) > share_tolerance)
            return false;
    }
    return true;
}

/* One event over all types of core. */
static struct td_count join_cores(const GArray *parts)
{
    struct td_count whole = *count_at(parts, 0);
    double sum = 0, weighted = 0, running = 0, share = 0, least_share = 1;
    for (guint i = 0; i < parts->len; i++) {
        const struct td_count *part = count_at(parts, i);
        if (part->absence)
            continue;
        whole.absence = NULL;
        sum += part->value;
        weighted += part->value * part->running;
        running += part->running;
        share += part->share;
        least_share = MIN(least_share, part->share);
    }
    bool is_divided = shares_one_time(parts, running, share);
    whole.value = is_divided ? round(weighted / running) : sum;
    whole.share = whole.absence ? whole.share : least_share;
    return whole;
}

static char *name_of(const struct td_count *count)
{
    return g_strconcat(PREFIX, count->event, *count->cgroup ? "@" : "", count->cgroup, NULL);
}

static bool is_tool_event(const char *event)
{
    g_autofree char *plain = g_strndup(event, strcspn(event, ":"));
    return g_strv_contains(tool_events, plain);
}

/* Not every version of perf gives the clocks a unit. */
static const char *unit_of(const struct td_count *count)
{
    if (*count->unit)
        return count->unit;
    bool is_time = g_str_has_prefix(count->event, "task-clock") ||
                   g_str_has_prefix(count->event, "cpu-clock") || is_tool_event(count->event);
    return is_time ? "ns" : "count";
}

/* One event over all intervals and places. */
static void add_total(struct td_counts *counts, const GArray *parts)
{
    const struct td_count *first = count_at(parts, 0), *last_used = NULL;
    g_autofree char *name = name_of(first);
    struct td_result total = {.run = counts->runs, .name = name, .direction = "lower"};
    bool is_per_interval = is_tool_event(first->event);
    for (guint i = 0; i < parts->len; i++) {
        const struct td_count *part = count_at(parts, i);
        total.is_estimate |= part->share < 1;
        if (part->absence ||
            (is_per_interval && last_used && last_used->interval == part->interval))
            continue;
        total.value += part->value;
        last_used = part;
    }
    if (!last_used) {
        td_results_leave_out(counts->out, name, first->absence);
        return;
    }
    total.unit = unit_of(last_used);
    td_result_set_amount(&total, total.value, total.unit); /* a PMU's own unit stays */
    g_autofree char *whole = on_any_core(first->event);
    if (whole) /* the scheduler decides the parts */
        total.direction = "none";
    td_results_add(counts->out, total);
}

static char *key_of(const struct td_count *count, const char *event)
{
    return g_strjoin("\n", count->interval, count->place, count->cgroup, event, NULL);
}

/* Events that the file counts on all cores by itself keep that count. */
static void add_joined_cores(struct groups *events, const struct groups *cores, GHashTable *seen)
{
    for (guint i = 0; i < cores->lists->len; i++) {
        struct td_count whole = join_cores(cores->lists->pdata[i]);
        if (g_hash_table_add(seen, key_of(&whole, whole.event)))
            groups_add(events, name_of(&whole), &whole);
    }
}

static bool add_run(struct td_counts *counts, const struct td_count *rows, guint size,
                    struct td_error *err)
{
    struct groups events = groups_make(), cores = groups_make();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool ok = true;
    for (guint i = 0; ok && i < size; i++) {
        struct td_count count = rows[i];
        if (*rows[0].interval && !*count.interval)
            continue; /* --summary repeats the intervals */
        g_autofree char *name = name_of(&count), *whole = on_any_core(count.event);
        if (!g_hash_table_add(seen, key_of(&count, count.event))) {
            g_autofree char *repeat = g_strconcat("a second ", name, NULL);
            td_results_leave_out(counts->out, repeat, "the first is kept");
            ok = counts->is_one_run || !*count.place;
            continue;
        }
        groups_add(&events, g_steal_pointer(&name), &count);
        if (whole) {
            count.event = td_results_text(counts->out, whole);
            groups_add(&cores, key_of(&count, whole), &count);
        }
    }
    add_joined_cores(&events, &cores, seen);
    for (guint i = 0; i < events.lists->len; i++)
        add_total(counts, events.lists->pdata[i]);
    groups_clear(&events);
    groups_clear(&cores);
    counts->runs++;
    return ok || td_fail(err, TD_E_MALFORMED,
                         "it is not clear where a run ends; write the file with "
                         "`perf stat -o FILE --append`");
}

/* Equal texts have one address. */
static bool is_same_counter(const struct td_count *a, const struct td_count *b)
{
    return a->event == b->event && a->cgroup == b->cgroup && a->place == b->place;
}

/* The rows of one run, if the same counters come again and again; otherwise all rows. */
static guint period_of(const struct td_count *rows, guint size)
{
    for (guint period = 1; period <= size / 2; period++) {
        guint i = period;
        while (size % period == 0 && i < size && is_same_counter(&rows[i], &rows[i - period]))
            i++;
        if (i == size)
            return period;
    }
    return size;
}

/* The rows up to where the intervals start again. */
static guint rows_in_order(const struct td_count *rows, guint size)
{
    double latest = 0;
    for (guint i = 0; i < size; i++) {
        double time = *rows[i].interval ? g_ascii_strtod(rows[i].interval, NULL) : INFINITY;
        if (time < latest)
            return i;
        latest = time;
    }
    return size;
}

bool td_counts_flush(struct td_counts *counts, struct td_error *err)
{
    const struct td_count *rows = (const struct td_count *)counts->pending->data;
    guint size = counts->pending->len, period = period_of(rows, size), length = 0;
    if (counts->is_one_run && size == 0)
        td_results_leave_out(counts->out, "a run", "no counts follow its header");
    for (guint start = 0; start < size; start += length) {
        if (counts->is_one_run)
            length = size;
        else if (*rows[start].interval)
            length = rows_in_order(rows + start, size - start);
        else
            length = MIN(period, size - start);
        if (!add_run(counts, rows + start, length, err))
            return false;
    }
    g_array_set_size(counts->pending, 0);
    return true;
}

void td_counts_add(struct td_counts *counts, struct td_count count)
{
    const char **texts[] = {&count.event, &count.cgroup, &count.unit, &count.interval,
                            &count.place};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = td_results_text(counts->out, *texts[i] ? *texts[i] : "");
    g_array_append_val(counts->pending, count);
}

struct td_counts td_counts_make(struct td_results *out)
{
    return (struct td_counts){.out = out,
                              .pending = g_array_new(false, false, sizeof(struct td_count))};
}

void td_counts_clear(struct td_counts *counts)
{
    g_clear_pointer(&counts->pending, g_array_unref);
}
