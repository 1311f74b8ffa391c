#include "gate/report/waits.h"

#include "gate/report/causes_names.h"
#include "gate/report/passages.h"

#include <math.h>

static const char *const part_words[TD_WAIT_PARTS] = {
    [TD_PART_RUNNING] = "running",           [TD_PART_RUNNABLE] = "waiting for a CPU",
    [TD_PART_IO] = "blocked on I/O",         [TD_PART_BLOCKED] = "blocked, not known to be on I/O",
    [TD_PART_SLEEPING] = "sleeping",         [TD_PART_GPU] = "waiting for the GPU",
    [TD_PART_NOT_RECORDED] = "not recorded",
};

/* Slices are often named after C++ functions. */
static const char *shorten(GPtrArray *pool, const char *slice)
{
    if (!slice || !strstr(slice, "::"))
        return slice;
    g_autofree char *shortened = td_shorten_function(slice);
    return td_say(pool, "%s", shortened);
}

static const char *say_wait_subject(GPtrArray *pool, const struct td_waits *waits)
{
    static const char *const words[] = {
        [TD_SUBJECT_SLICE] = "slice ",
        [TD_SUBJECT_STARTUP] = "start-up ",
        [TD_SUBJECT_FRAME] = "the frames of ",
        [TD_SUBJECT_FRAME_P50] = "the frames near the median of ",
        [TD_SUBJECT_FRAME_P90] = "the frames near the 90th percentile of ",
        [TD_SUBJECT_FRAME_P99] = "the frames near the 99th percentile of ",
        [TD_SUBJECT_DEFINED] = "metric ",
    };
    return td_say(pool, "%s%s", words[waits->subject],
                  td_say_quoted(pool, shorten(pool, waits->name)));
}

static const char *say_thread(GPtrArray *pool, const struct td_waker_names *waker)
{
    const char *thread = td_say_after(pool, "thread ", waker->thread);
    return td_say(pool, "%s%s%s", *thread ? thread : "threads",
                  td_say_after(pool, " of ", waker->process),
                  td_say_after(pool, " in slice ", shorten(pool, waker->slice)));
}

static const char *say_waker(GPtrArray *pool, const struct td_waker_names *waker)
{
    switch (waker->kind) {
    case TD_WAKER_THREAD:
        return say_thread(pool, waker);
    case TD_WAKER_THREAD_OR_INTERRUPT:
        return td_say(pool, "%s (or an interrupt on its CPU, which these traces do not mark)",
                      say_thread(pool, waker));
    case TD_WAKER_BINDER:
        return td_say(pool, "a binder call to %s", say_thread(pool, waker));
    case TD_WAKER_INTERRUPT:
        return td_say(pool, "a timer or interrupt%s", td_say_after(pool, ", ", waker->slice));
    case TD_WAKER_IO:
        return "I/O";
    case TD_WAKER_CPU:
        return "a CPU";
    default:
        return "something unknown (no wake-up was recorded, so this includes waiting for a CPU)";
    }
}

const char *td_say_wait_part(enum td_wait_part part)
{
    return part_words[part];
}

const char *td_say_waited_for(GPtrArray *pool, const struct td_waited_for *wait)
{
    const char *waker = say_waker(pool, &wait->waker);
    if (wait->origin.kind == TD_WAKER_NONE)
        return waker;
    return td_say(pool, "%s, held up by %s", waker, say_waker(pool, &wait->origin));
}

static const char *say_levels(GPtrArray *pool, struct td_shift shift)
{
    return td_say(pool, "%s (%s to %s)", td_say_rise(pool, shift.change, "ns"),
                  td_say_amount(pool, shift.baseline, "ns"),
                  td_say_amount(pool, shift.candidate, "ns"));
}

static const char *say_load(GPtrArray *pool, const struct td_load_shift *load)
{
    return td_say(pool, "process %s used %s CPU time, %s per run",
                  td_say_quoted(pool, load->process), load->cpu_time.change > 0 ? "more" : "less",
                  say_levels(pool, load->cpu_time));
}

/* The likeliest reason for the part that grew most; empty if none is known. */
static const char *say_reason(GPtrArray *pool, const struct td_waits *waits, enum td_wait_part part)
{
    if ((part == TD_PART_SLEEPING || part == TD_PART_BLOCKED) && waits->waited_for->len) {
        const struct td_waited_for *first = (struct td_waited_for *)waits->waited_for->data;
        if (first->time.change >= waits->parts[part].change / 2)
            return td_say(pool, "; it waited for %s", td_say_waited_for(pool, first));
    }
    if (part == TD_PART_RUNNABLE && waits->loads->len) {
        const struct td_load_shift *first = (struct td_load_shift *)waits->loads->data;
        if (first->cpu_time.change > 0)
            return td_say(pool, "; %s", say_load(pool, first));
    }
    return "";
}

const char *td_say_wait_lead(GPtrArray *pool, const struct td_waits *waits)
{
    struct td_wait_lead lead = td_waits_lead(waits);
    if (!lead.name)
        return NULL;
    if (lead.part == TD_PART_RUNNING)
        return td_say(pool, "a lower CPU frequency, which can account for %.0f%% of the growth",
                      lead.share_percent);
    return td_say(pool, "time %s in %s, %s (%.0f%% of its growth)%s", part_words[lead.part],
                  say_wait_subject(pool, waits),
                  td_say_rise(pool, waits->parts[lead.part].change, "ns"), lead.share_percent,
                  say_reason(pool, waits, lead.part));
}

static const char *say_noise(struct td_shift shift)
{
    if (isnan(shift.noise))
        return "too few runs";
    return shift.stands_out ? "yes" : "no";
}

static void add_row(GPtrArray *pool, GPtrArray *cells, const char *kind, const char *name,
                    struct td_shift shift)
{
    td_add_cells(cells, TD_ROW(kind, name, td_say_amount(pool, shift.baseline, "ns"),
                               td_say_amount(pool, shift.candidate, "ns"),
                               td_say_rise(pool, shift.change, "ns"), say_noise(shift)));
}

static void add_split(struct td_outline *outline, const struct td_waits *waits)
{
    GPtrArray *pool = outline->pool;
    GPtrArray *cells = td_outline_add_table(
        outline, TD_ROW("Time", "Spent", "Baseline", "Candidate",
                        waits->is_total ? "Change per run" : "Change in each", "Stands out"));
    add_row(pool, cells, "whole", say_wait_subject(pool, waits), waits->whole);
    for (enum td_wait_part part = 0; part < TD_WAIT_PARTS; part++)
        if (waits->parts[part].baseline != 0 || waits->parts[part].candidate != 0)
            add_row(pool, cells, "part", part_words[part], waits->parts[part]);
}

static const struct td_cpu_shift *cpu_at(const GArray *cpus, guint index)
{
    return &g_array_index(cpus, struct td_cpu_shift, index);
}

static const char *say_frequencies(GPtrArray *pool, struct td_shift khz)
{
    return td_say(pool, "%s: %.0f MHz against the baseline's %.0f MHz",
                  khz.change < 0 ? "lower" : "higher", khz.candidate / 1000, khz.baseline / 1000);
}

/* Neighbours that read alike, as those of one cluster do, share a line. */
static void add_cpus(GPtrArray *pool, GPtrArray *lines, const GArray *cpus)
{
    for (guint first = 0, last = 0; first < cpus->len; first = ++last) {
        const char *levels = say_frequencies(pool, cpu_at(cpus, first)->khz);
        while (last + 1 < cpus->len && cpu_at(cpus, last + 1)->cpu == cpu_at(cpus, last)->cpu + 1 &&
               g_str_equal(say_frequencies(pool, cpu_at(cpus, last + 1)->khz), levels))
            last++;
        const char *which = first == last ? td_say(pool, "CPU %d", cpu_at(cpus, first)->cpu)
                                          : td_say(pool, "CPUs %d to %d", cpu_at(cpus, first)->cpu,
                                                   cpu_at(cpus, last)->cpu);
        td_add_item(lines, td_say(pool, "CPU frequency on %s was %s", which, levels));
    }
}

static void add_remarks(GPtrArray *pool, GPtrArray *lines, const struct td_waits *waits)
{
    for (guint i = 0; i < waits->waited_for->len; i++) {
        const struct td_waited_for *wait =
            &g_array_index(waits->waited_for, struct td_waited_for, i);
        td_add_item(lines, td_say(pool, "Waited longer for %s: %s", td_say_waited_for(pool, wait),
                                  say_levels(pool, wait->time)));
    }
    if (waits->is_total && waits->count.stands_out)
        td_add_item(lines, td_say(pool, "Slices per run: %.1f against the baseline's %.1f",
                                  waits->count.candidate, waits->count.baseline));
    add_cpus(pool, lines, waits->cpus);
    for (guint i = 0; i < waits->loads->len; i++)
        td_add_item(lines,
                    td_say(pool, "Load differed: %s",
                           say_load(pool, &g_array_index(waits->loads, struct td_load_shift, i))));
    for (guint i = 0; i < waits->notes->len; i++)
        td_add_item(lines, td_say(pool, "Waits: %s", (const char *)waits->notes->pdata[i]));
}

void td_outline_add_waits(struct td_outline *outline, const struct td_waits *waits)
{
    if (!waits)
        return;
    if (waits->subject)
        add_split(outline, waits);
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    add_remarks(outline->pool, lines, waits);
    if (lines->len)
        g_ptr_array_extend(td_outline_add_list(outline), lines, NULL, NULL);
}
