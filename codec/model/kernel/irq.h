/* Interrupts, as slices on a CPU. They nest there, whatever their kinds. */
#ifndef TD_IRQ_H
#define TD_IRQ_H

#include "codec/model/kernel/event.h"
#include "codec/model/slices.h"

struct td_irqs *td_irqs_new(struct td_trace *trace, struct td_slices *slices);

/* `category` is TD_SLICE_IRQ, TD_SLICE_SOFTIRQ or TD_SLICE_IPI. */
void td_irqs_enter(struct td_irqs *irqs, enum td_category category, const struct td_event *event);
void td_irqs_exit(struct td_irqs *irqs, enum td_category category, const struct td_event *event);

/* The innermost interrupt that is open on the CPU, good until the next call; NULL if none is. */
const struct td_slice *td_irqs_innermost(const struct td_irqs *irqs, uint32_t cpu);

/* Both write open interrupts without a duration: one CPU's, or all. */
void td_irqs_abandon(struct td_irqs *irqs, uint32_t cpu);
void td_irqs_finish(struct td_irqs *irqs);

#endif
