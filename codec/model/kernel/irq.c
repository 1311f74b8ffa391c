#include "codec/model/kernel/irq.h"

#include <glib.h>
#include <inttypes.h>

/* Far above what a kernel does. Past either, the open interrupts are taken to have lost their
 * exits. */
enum {
    MAX_DEPTH = 16,
    MAX_HELD = 4096,
};

struct interrupt {
    struct td_slice slice;
    int64_t end_ts;
    size_t parent; /* 1 + index in `held` of what was open at its entry; 0 if nothing was */
};

/* Interrupts are held until none is open: only an exit proves that one enclosed the others. */
struct cpu {
    TD_VEC(struct interrupt) held; /* in order of entry */
    size_t open[MAX_DEPTH];        /* indexes in `held`, outermost first */
    size_t height;
    int64_t changed_ts; /* of the latest entry or exit */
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

static struct interrupt *innermost(const struct cpu *cpu)
{
    return cpu->height ? &cpu->held.items[cpu->open[cpu->height - 1]] : NULL;
}

/* Gives the time up to `ts` to the innermost interrupt. */
static void advance(struct cpu *cpu, int64_t ts)
{
    if (cpu->height)
        innermost(cpu)->slice.self_dur += ts - cpu->changed_ts;
    cpu->changed_ts = ts;
}

/* An interrupt without an exit encloses nothing: what followed it passes to its own parent. */
static void write_held(struct td_irqs *irqs, struct cpu *cpu)
{
    TD_VEC_EACH(interrupt, &cpu->held) {
        const struct interrupt *parent =
            interrupt->parent ? &cpu->held.items[interrupt->parent - 1] : NULL;
        if (parent) {
            bool encloses = parent->end_ts != TD_NULL;
            interrupt->slice.parent_id = encloses ? parent->slice.id : parent->slice.parent_id;
            interrupt->slice.depth = parent->slice.depth + encloses;
        }
        td_slices_write(irqs->slices, &interrupt->slice, interrupt->end_ts);
    }
    cpu->held.count = cpu->height = 0;
}

/* 1 + the place in `open` of the innermost interrupt of this kind and number; 0 if there is none.
 * TD_NULL stands for any number. */
static size_t find_open(const struct cpu *cpu, enum td_category category, int64_t number)
{
    size_t place = cpu->height;
    for (; place; place--) {
        const struct td_slice *slice = &cpu->held.items[cpu->open[place - 1]].slice;
        if (slice->category == category && (number == TD_NULL || slice->irq == number))
            break;
    }
    return place;
}

/* No handler interrupts itself, nor one softirq another, so such an entry shows a lost exit. */
static void drop_superseded(struct cpu *cpu, enum td_category category, int64_t number)
{
    size_t place = find_open(cpu, category, category == TD_SLICE_IRQ ? number : TD_NULL);
    if (!place)
        return;
    memmove(&cpu->open[place - 1], &cpu->open[place], (cpu->height - place) * sizeof *cpu->open);
    cpu->height--;
}

void td_irqs_enter(struct td_irqs *irqs, enum td_category category, const struct td_event *event)
{
    struct cpu *cpu = &TD_VEC_AT(irqs->heap, &irqs->cpus, event->cpu);
    advance(cpu, event->ts);
    drop_superseded(cpu, category, event->irq.number);
    if (!cpu->height || cpu->height == MAX_DEPTH || cpu->held.count == MAX_HELD)
        write_held(irqs, cpu);

    size_t parent = cpu->height ? cpu->open[cpu->height - 1] + 1 : 0;
    cpu->open[cpu->height++] = cpu->held.count;
    TD_VEC_PUSH(irqs->heap, &cpu->held) =
        (struct interrupt){.slice = {.ts = event->ts,
                                     .category = category,
                                     .cpu = event->cpu,
                                     .id = td_slices_new_id(irqs->slices),
                                     .name = name_of(irqs, category, event),
                                     .irq = event->irq.number},
                           .end_ts = TD_NULL,
                           .parent = parent};
}

void td_irqs_exit(struct td_irqs *irqs, enum td_category category, const struct td_event *event)
{
    struct cpu *cpu = &TD_VEC_AT(irqs->heap, &irqs->cpus, event->cpu);
    size_t place = find_open(cpu, category, event->irq.number);
    if (!place) {
        td_slices_count_stray_end(irqs->slices, category);
        return;
    }
    advance(cpu, event->ts);
    cpu->held.items[cpu->open[place - 1]].end_ts = event->ts;
    cpu->height = place - 1; /* those inside it have lost their exits */
    if (!cpu->height)
        write_held(irqs, cpu);
}

const struct td_slice *td_irqs_innermost(const struct td_irqs *irqs, uint32_t cpu)
{
    const struct interrupt *open =
        cpu < irqs->cpus.count ? innermost(&irqs->cpus.items[cpu]) : NULL;
    return open ? &open->slice : NULL;
}

void td_irqs_abandon(struct td_irqs *irqs, uint32_t cpu)
{
    write_held(irqs, &TD_VEC_AT(irqs->heap, &irqs->cpus, cpu));
}

void td_irqs_finish(struct td_irqs *irqs)
{
    for (uint32_t cpu = 0; cpu < irqs->cpus.count; cpu++)
        td_irqs_abandon(irqs, cpu);
}
