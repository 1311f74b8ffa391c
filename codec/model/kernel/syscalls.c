/* The kernel has two sets of events: raw_syscalls gives every call's number, and syscalls has an
 * event for each name. Where both were recorded a call enters twice and exits twice. */
#include "codec/model/kernel/syscalls.h"

#include "codec/metrics/metrics.h"

#include <glib.h>

enum {
    NO_SYSCALL = -1, /* the number at the exit of sigreturn, which has replaced the registers */
};

struct sums {
    double time, count;
};

struct call {
    const struct td_thread *thread; /* NULL if no call is open */
    int64_t ts;
    struct sums *named, *numbered; /* by which events it has entered; either may be NULL */
    bool awaits_second_exit;
};

struct td_syscalls {
    struct td_trace *trace;
    struct td_slices *slices;
    struct td_dict sums;       /* by the slices' name */
    TD_VEC(struct call) calls; /* by thread index */
};

struct td_syscalls *td_syscalls_new(struct td_trace *trace, struct td_slices *slices)
{
    struct td_syscalls *syscalls = TD_ARENA_NEW(&trace->arena, struct td_syscalls);
    syscalls->trace = trace;
    syscalls->slices = slices;
    syscalls->sums = td_dict_make(trace->heap, sizeof(struct sums));
    return syscalls;
}

/* Of "sys_read", or of "sys_63". */
static struct sums *sums_of(struct td_syscalls *syscalls, const struct td_event *event)
{
    struct td_bytes name = event->syscall.name;
    char number[16];
    if (!name.size) {
        g_snprintf(number, sizeof number, "%d", (int32_t)event->syscall.number);
        name = td_str(number);
    }
    return td_dict_put(&syscalls->sums, td_slices_name(syscalls->slices, td_str("sys_"), name),
                       NULL);
}

static struct sums **entry_like(struct call *call, const struct td_event *event)
{
    return event->syscall.name.size ? &call->named : &call->numbered;
}

static void close_call(struct td_syscalls *syscalls, struct call *call, int64_t end_ts, int64_t ret)
{
    struct sums *sums = call->named ? call->named : call->numbered;
    if (call->thread)
        td_slices_write(syscalls->slices,
                        &(struct td_slice){.ts = call->ts,
                                           .category = TD_SLICE_SYSCALL,
                                           .thread = call->thread,
                                           .name = td_dict_key(sums),
                                           .ret = ret},
                        end_ts);
    if (end_ts != TD_NULL) {
        sums->time += (double)(end_ts - call->ts);
        sums->count++;
    }
    *call = (struct call){.awaits_second_exit = end_ts != TD_NULL && call->named && call->numbered};
}

void td_syscalls_enter(struct td_syscalls *syscalls, const struct td_event *event,
                       const struct td_thread *thread)
{
    struct call *call = &TD_VEC_AT(syscalls->trace->heap, &syscalls->calls, thread->index);
    if (*entry_like(call, event))
        close_call(syscalls, call, TD_NULL, TD_NULL);
    if (!call->thread)
        *call = (struct call){.thread = thread, .ts = event->ts};
    *entry_like(call, event) = sums_of(syscalls, event);
}

void td_syscalls_exit(struct td_syscalls *syscalls, const struct td_event *event,
                      const struct td_thread *thread)
{
    struct call *call = &TD_VEC_AT(syscalls->trace->heap, &syscalls->calls, thread->index);
    if (call->awaits_second_exit) {
        call->awaits_second_exit = false;
        return;
    }
    const struct sums *entered = *entry_like(call, event);
    bool is_sigreturn = !event->syscall.name.size && (int32_t)event->syscall.number == NO_SYSCALL;
    if (entered && (is_sigreturn || entered == sums_of(syscalls, event))) {
        close_call(syscalls, call, event->ts, event->syscall.ret);
        return;
    }
    td_slices_count_stray_end(syscalls->slices, TD_SLICE_SYSCALL);
    if (entered) /* another call has ended, so the exit of this one is lost */
        close_call(syscalls, call, TD_NULL, TD_NULL);
}

void td_syscalls_abandon(struct td_syscalls *syscalls, const struct td_thread *thread)
{
    if (thread->index < syscalls->calls.count)
        close_call(syscalls, &syscalls->calls.items[thread->index], TD_NULL, TD_NULL);
}

void td_syscalls_finish(struct td_syscalls *syscalls)
{
    struct td_trace *trace = syscalls->trace;
    TD_VEC_EACH(call, &syscalls->calls)
        close_call(syscalls, call, TD_NULL, TD_NULL);
    for (size_t i = 0; i < td_dict_count(&syscalls->sums); i++) {
        const struct sums *sums = td_dict_at(&syscalls->sums, i);
        if (!sums->count)
            continue;
        struct td_metric metric = {.family = TD_M_SYSCALL_TIME,
                                   .of = td_dict_key(sums),
                                   .value = sums->time,
                                   .importance = sums->time};
        td_metrics_add(trace, metric);
        metric.family = TD_M_SYSCALL_COUNT;
        metric.value = metric.importance = sums->count;
        td_metrics_add(trace, metric);
    }
}
