#include "gate/explain/waits_device.h"

#include "base/heap.h"
#include "codec/core/tasks.h"

#include <math.h>
#include <string.h>

/* Smaller differences may be real, but are not worth a reader's time. */
#define LEAST_FREQUENCY_CHANGE 0.02
#define LEAST_LOAD_CHANGE 0.02 /* of one CPU */

enum {
    MOST_LOADS = 3,
};

static const struct td_run_cpu *cpu_at(const GArray *rows, guint index)
{
    return &g_array_index(rows, struct td_run_cpu, index);
}

double td_compare_cpus(struct td_waits *waits, const struct td_wait_runs *runs, const GArray *rows)
{
    size_t cpus = 0;
    for (guint i = 0; i < rows->len; i++)
        cpus += !i || cpu_at(rows, i)->cpu != cpu_at(rows, i - 1)->cpu;

    double busy = 0, saved = 0;
    for (guint i = 0; i < rows->len;) {
        g_autofree double *khz = td_run_values(runs), *dur = td_run_values(runs);
        struct td_cpu_shift shift = {.cpu = cpu_at(rows, i)->cpu};
        for (; i < rows->len && cpu_at(rows, i)->cpu == shift.cpu; i++) {
            khz[cpu_at(rows, i)->run] = cpu_at(rows, i)->khz;
            dur[cpu_at(rows, i)->run] = cpu_at(rows, i)->dur;
        }
        shift.khz = td_shift_of(runs, khz, cpus);
        double own = fmax(td_shift_of(runs, dur, 1).candidate, 0); /* 0 for NaN */
        busy += own;
        if (shift.khz.stands_out &&
            fabs(shift.khz.change) >= LEAST_FREQUENCY_CHANGE * shift.khz.baseline) {
            g_array_append_val(waits->cpus, shift);
            saved -= own * shift.khz.change / shift.khz.baseline;
        }
    }
    return busy > 0 ? saved / busy : 0;
}

static const struct td_run_load *load_at(const GArray *rows, guint index)
{
    return &g_array_index(rows, struct td_run_load, index);
}

/* A bundle's process may have only the part of its name that the kernel keeps. */
static bool is_named_in(const char *metric, const char *process)
{
    g_autofree char *parts = g_strconcat(metric, "/", NULL);
    g_autofree char *part = g_strconcat("/", process, "/", NULL);
    return strstr(parts, strlen(process) == TD_KERNEL_NAME_LENGTH ? process : part) != NULL;
}

static int by_size(const void *a, const void *b)
{
    double first = fabs(((const struct td_load_shift *)a)->cpu_time.change);
    double second = fabs(((const struct td_load_shift *)b)->cpu_time.change);
    return TD_COMPARE(second, first);
}

/* A longer recording gives steady work more time, and fixed work a lower rate. So a process's load
 * differs only if both do. */
static bool load_differs(struct td_shift time, struct td_shift rate)
{
    return time.stands_out && rate.stands_out && time.change * rate.change > 0 &&
           fabs(rate.change) >= LEAST_LOAD_CHANGE;
}

/* Only a process that was this busy in some run can differ enough, so only those count as tests. */
static size_t count_busy_processes(const GArray *rows)
{
    size_t count = 0;
    const char *last = NULL;
    for (guint i = 0; i < rows->len; i++) {
        const struct td_run_load *row = load_at(rows, i);
        if (row->cpu_time >= LEAST_LOAD_CHANGE * row->span && g_strcmp0(row->process, last)) {
            last = row->process;
            count++;
        }
    }
    return count;
}

void td_compare_loads(struct td_waits *waits, const struct td_wait_runs *runs, const GArray *rows,
                      const char *metric, const char *own_processes)
{
    /* A run that measured any process's time, and has none for this one, did not run it. */
    g_autofree double *absent = td_run_values(runs);
    for (guint i = 0; i < rows->len; i++)
        absent[load_at(rows, i)->run] = 0;
    size_t size = runs->splits->len * sizeof *absent, tests = count_busy_processes(rows);

    for (guint i = 0; i < rows->len;) {
        g_autofree double *time = g_memdup2(absent, size), *rate = g_memdup2(absent, size);
        struct td_load_shift shift = {.process = load_at(rows, i)->process};
        for (; i < rows->len && g_str_equal(load_at(rows, i)->process, shift.process); i++) {
            const struct td_run_load *row = load_at(rows, i);
            time[row->run] = row->cpu_time;
            rate[row->run] = row->cpu_time / row->span;
        }
        if (is_named_in(metric, shift.process) || !g_strcmp0(shift.process, waits->process) ||
            (own_processes && g_pattern_match_simple(own_processes, shift.process)))
            continue;
        shift.cpu_time = td_shift_of(runs, time, tests);
        if (load_differs(shift.cpu_time, td_shift_of(runs, rate, tests)))
            g_array_append_val(waits->loads, shift);
    }
    g_array_sort(waits->loads, by_size);
    g_array_set_size(waits->loads, MIN(waits->loads->len, MOST_LOADS));
}
