#include "codec/model/kernel/speeds.h"

#define CPU_SPEED_COLUMNS(X) \
    X(I64, dur)              \
    X(F64, khz)              \
    X(I16, cpu)
TD_TABLE(cpu_speed, TD_ROWS, CPU_SPEED_COLUMNS);

/* Time at a known frequency. */
struct mean {
    int64_t dur;
    double area;
};

struct cpu {
    int64_t since;
    int64_t khz; /* 0 until an event gives it: the kernel reports only changes */
    bool is_busy;
    int64_t busy_dur;
    struct mean busy, always;
};

struct td_speeds {
    struct td_trace *trace;
    TD_VEC(struct cpu) cpus;
    bool has_switches;
};

struct td_speeds *td_speeds_new(struct td_trace *trace)
{
    struct td_speeds *speeds = TD_ARENA_NEW(&trace->arena, struct td_speeds);
    speeds->trace = trace;
    return speeds;
}

static void add(struct mean *mean, int64_t dur, int64_t khz)
{
    mean->dur += dur;
    mean->area += (double)dur * (double)khz;
}

static struct cpu *advance(struct td_speeds *speeds, uint32_t number, int64_t ts)
{
    struct cpu *cpu = &TD_VEC_AT(speeds->trace->heap, &speeds->cpus, number);
    int64_t dur = ts - cpu->since;
    if (dur <= 0)
        return cpu;
    cpu->since = ts;
    cpu->busy_dur += cpu->is_busy ? dur : 0;
    if (cpu->khz > 0)
        add(&cpu->always, dur, cpu->khz);
    if (cpu->khz > 0 && cpu->is_busy)
        add(&cpu->busy, dur, cpu->khz);
    return cpu;
}

void td_speeds_set_frequency(struct td_speeds *speeds, uint32_t cpu, int64_t ts, int64_t khz)
{
    advance(speeds, cpu, ts)->khz = khz;
}

void td_speeds_set_busy(struct td_speeds *speeds, uint32_t cpu, int64_t ts, bool is_busy)
{
    if (cpu >= speeds->cpus.count || speeds->cpus.items[cpu].is_busy != is_busy)
        advance(speeds, cpu, ts)->is_busy = is_busy;
    speeds->has_switches = true;
}

void td_speeds_finish(struct td_speeds *speeds, int64_t first_ts, int64_t last_ts)
{
    for (uint32_t number = 0; number < speeds->cpus.count; number++) {
        const struct cpu *cpu = advance(speeds, number, last_ts);
        struct mean mean = speeds->has_switches ? cpu->busy : cpu->always;
        int64_t whole = speeds->has_switches ? cpu->busy_dur : last_ts - first_ts;
        if (mean.dur > 0 && mean.dur >= whole / 2)
            TD_ADD_ROW(speeds->trace, cpu_speed, .dur = mean.dur,
                       .khz = mean.area / (double)mean.dur, .cpu = number);
    }
}
