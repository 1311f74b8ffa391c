#include "codec/model/kernel/irq.h"

#include <glib.h>
#include <inttypes.h>

struct cpu {
    struct td_slice open[TD_SLICE_IPI - TD_SLICE_IRQ + 1]; /* without a name if there is none */
};

struct td_irqs {
    struct td_heap *heap;
    struct td_slices *slices;
    struct td_dict names; /* a device has few */
    TD_VEC(struct cpu) cpus;
};

struct td_irqs *td_irqs_new(struct td_trace *trace, struct td_slices *slices)
{
    struct td_irqs *irqs = TD_ARENA_NEW(&trace->arena, struct td_irqs);
    irqs->heap = trace->heap;
    irqs->slices = slices;
    irqs->names = td_dict_make(trace->heap, 0);
    return irqs;
}

static struct td_bytes name_of(struct td_irqs *irqs, enum td_category category,
                               const struct td_event *event)
{
    static const char *const softirqs[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                           "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    struct td_bytes name = event->irq.name;
    char number[24];
    if (category == TD_SLICE_SOFTIRQ && (uint64_t)event->irq.number < G_N_ELEMENTS(softirqs))
        name = td_str(softirqs[event->irq.number]);
    if (!name.size) {
        g_snprintf(number, sizeof number, "%" PRId64, event->irq.number);
        name = td_str(number);
    }
    return td_dict_key(td_dict_put(&irqs->names, name, NULL));
}

static struct td_slice *open_slice(struct td_irqs *irqs, uint32_t cpu, enum td_category category)
{
    return &TD_VEC_AT(irqs->heap, &irqs->cpus, cpu).open[category - TD_SLICE_IRQ];
}

static void close_slice(struct td_irqs *irqs, struct td_slice *slice, int64_t end_ts)
{
    if (slice->name.data)
        td_slices_write(irqs->slices, slice, end_ts);
    slice->name = TD_NO_BYTES;
}

void td_irqs_enter(struct td_irqs *irqs, enum td_category category, const struct td_event *event)
{
    struct td_slice *slice = open_slice(irqs, event->cpu, category);
    close_slice(irqs, slice, TD_NULL);
    *slice = (struct td_slice){.ts = event->ts,
                               .category = category,
                               .cpu = event->cpu,
                               .name = name_of(irqs, category, event)};
}

void td_irqs_exit(struct td_irqs *irqs, enum td_category category, const struct td_event *event)
{
    struct td_slice *slice = open_slice(irqs, event->cpu, category);
    if (!slice->name.data)
        td_slices_count_stray_end(irqs->slices, category);
    close_slice(irqs, slice, event->ts);
}

void td_irqs_abandon(struct td_irqs *irqs, uint32_t cpu)
{
    for (enum td_category category = TD_SLICE_IRQ; category <= TD_SLICE_IPI; category++)
        close_slice(irqs, open_slice(irqs, cpu, category), TD_NULL);
}

void td_irqs_finish(struct td_irqs *irqs)
{
    for (uint32_t cpu = 0; cpu < irqs->cpus.count; cpu++)
        td_irqs_abandon(irqs, cpu);
}
