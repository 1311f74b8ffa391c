#include "gate/result/waits.h"

#define LEAST_LEAD_SHARE 0.5

struct td_waits *td_waits_new(void)
{
    struct td_waits *waits = g_new(struct td_waits, 1);
    *waits =
        (struct td_waits){.waited_for = g_array_new(false, false, sizeof(struct td_waited_for)),
                          .cpus = g_array_new(false, false, sizeof(struct td_cpu_shift)),
                          .loads = g_array_new(false, false, sizeof(struct td_load_shift)),
                          .notes = g_ptr_array_new_with_free_func(g_free),
                          .texts = g_string_chunk_new(4096)};
    return waits;
}

void td_waits_free(struct td_waits *waits)
{
    if (!waits)
        return;
    g_array_unref(waits->waited_for);
    g_array_unref(waits->cpus);
    g_array_unref(waits->loads);
    g_ptr_array_unref(waits->notes);
    g_string_chunk_free(waits->texts);
    g_free(waits);
}

const char *td_wait_part_name(enum td_wait_part part)
{
    static const char *const names[TD_WAIT_PARTS] = {
        "running", "runnable", "io", "blocked", "sleeping", "gpu", "not_recorded"};
    return names[part];
}

static bool is_mostly_waiting(const struct td_waits *waits)
{
    return waits->is_the_metric && waits->waiting.stands_out &&
           waits->waiting.change >= LEAST_LEAD_SHARE * waits->whole.change;
}

static enum td_wait_part wait_that_grew_most(const struct td_waits *waits)
{
    enum td_wait_part most = TD_PART_RUNNABLE;
    for (enum td_wait_part part = most; part < TD_PART_NOT_RECORDED; part++)
        if (waits->parts[part].change > waits->parts[most].change)
            most = part;
    return most;
}

struct td_wait_lead td_waits_lead(const struct td_waits *waits)
{
    if (waits && is_mostly_waiting(waits)) {
        enum td_wait_part part = wait_that_grew_most(waits);
        return (struct td_wait_lead){td_wait_part_name(part),
                                     100 * waits->parts[part].change / waits->whole.change, part};
    }
    if (waits && waits->clock_share >= LEAST_LEAD_SHARE)
        return (struct td_wait_lead){"cpu_frequency", 100 * waits->clock_share, TD_PART_RUNNING};
    return (struct td_wait_lead){0};
}
