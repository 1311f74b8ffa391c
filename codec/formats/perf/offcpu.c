/* A wait starts at a sample of sched_switch. It ends when the thread is next seen on a CPU: at its
 * next sample of any event or, where simpleperf records them, at its next switch-in. */
#include "codec/formats/perf/offcpu.h"

#include "codec/formats/perf/events.h"

#define OFF_CPU_COLUMNS(X) \
    X(I64, ts)             \
    X(I64, dur)            \
    X(I32, tid)            \
    X(I32, pid)            \
    X(I32, callchain_id)   \
    X(I64, sample_id)
TD_TABLE(perf_off_cpu, TD_BLOCKS, OFF_CPU_COLUMNS);

enum {
    OFF_CPU_FEATURE = 195, /* hiperf's */
    SWITCH_OUT = 0x2000,   /* in a record's misc */
};

#define NO_WAIT SIZE_MAX

/* A moment at which a thread was on a CPU. */
struct td_perf_sighting {
    uint64_t thread; /* pid and tid */
    int64_t ts;
    size_t wait; /* the index of the wait that starts here, or NO_WAIT */
};

struct td_perf_wait {
    struct td_perf_site site;
    int64_t dur;
    int32_t life;
};

struct td_perf_off_cpu td_perf_off_cpu_make(struct td_trace *trace, struct td_perf_weights *weights)
{
    const struct td_perf_header *header = weights->header;
    bool enabled = header->features[OFF_CPU_FEATURE].left > 0 ||
                   td_bytes_is(td_perf_meta_info(header, "trace_offcpu"), "true");
    return (struct td_perf_off_cpu){.trace = trace, .weights = weights, .enabled = enabled};
}

static struct td_perf_sighting sighting_of(int32_t pid, int32_t tid, int64_t ts)
{
    return (struct td_perf_sighting){(uint64_t)pid << 32 | (uint64_t)tid, ts, NO_WAIT};
}

bool td_perf_off_cpu_switch(struct td_perf_off_cpu *off_cpu, const struct td_perf_record *record)
{
    if (!off_cpu->enabled)
        return false;
    const struct td_perf_header *header = off_cpu->weights->header;
    struct td_perf_trailer trailer = td_perf_trailer_read(header, record->body);
    if (!trailer.time || trailer.time > TD_MAX_TIME)
        return false;
    if (record->misc & SWITCH_OUT || trailer.tid <= 0)
        return true;
    struct td_trace *trace = off_cpu->trace;
    int64_t ts = td_clocks_convert(&trace->clocks, header->events.items[0].clock, trailer.time);
    TD_VEC_PUSH(trace->heap, &off_cpu->sightings) = sighting_of(trailer.pid, trailer.tid, ts);
    return true;
}

void td_perf_off_cpu_add(struct td_perf_off_cpu *off_cpu, const struct td_perf_sample *sample,
                         const struct td_perf_site *site)
{
    /* Tid 0 is every CPU's idle thread, and -1 any thread that has exited. */
    if (!off_cpu->enabled || sample->tid <= 0 || site->ts == TD_NULL)
        return;
    struct td_heap *heap = off_cpu->trace->heap;
    struct td_perf_sighting sighting = sighting_of(sample->pid, sample->tid, site->ts);
    if (td_bytes_is(sample->event->name, "sched:sched_switch")) {
        sighting.wait = off_cpu->waits.count;
        TD_VEC_PUSH(heap, &off_cpu->waits) = (struct td_perf_wait){
            *site, TD_NULL, td_perf_life_id(off_cpu->weights->threads, sample->pid, sample->tid)};
    }
    TD_VEC_PUSH(heap, &off_cpu->sightings) = sighting;
}

/* Of one thread's samples at one time the switches come last: it ran, and then it left. */
static int compare_sightings(const void *left, const void *right)
{
    const struct td_perf_sighting *a = left, *b = right;
    if (a->thread != b->thread)
        return TD_COMPARE(a->thread, b->thread);
    if (a->ts != b->ts)
        return TD_COMPARE(a->ts, b->ts);
    if ((a->wait == NO_WAIT) != (b->wait == NO_WAIT))
        return a->wait == NO_WAIT ? -1 : 1;
    return TD_COMPARE(a->wait, b->wait);
}

static void end_waits(struct td_perf_off_cpu *off_cpu)
{
    TD_VEC_SORT(&off_cpu->sightings, compare_sightings);
    for (size_t i = 1; i < off_cpu->sightings.count; i++) {
        const struct td_perf_sighting *next = &off_cpu->sightings.items[i], *last = next - 1;
        if (last->wait != NO_WAIT && last->thread == next->thread)
            off_cpu->waits.items[last->wait].dur = next->ts - last->ts;
    }
}

bool td_perf_off_cpu_write(struct td_perf_off_cpu *off_cpu, struct td_error *err)
{
    end_waits(off_cpu);
    for (size_t i = 0; i < off_cpu->waits.count; i++) {
        const struct td_perf_wait *wait = &off_cpu->waits.items[i];
        const struct td_perf_site *site = &wait->site;
        const struct td_perf_life *life = &off_cpu->weights->threads->lives.items[wait->life];
        TD_ADD_ROW(off_cpu->trace, perf_off_cpu, .ts = site->ts, .dur = wait->dur, .tid = life->tid,
                   .pid = life->pid, .callchain_id = site->callchain_id,
                   .sample_id = site->sample_id);
        if (wait->dur != TD_NULL)
            td_perf_weights_add_wait(off_cpu->weights, wait->life, site->callchain_id, wait->dur);
        if (i % TD_BLOCK_ROWS == 0 && !td_trace_check(off_cpu->trace, 0, err))
            return false;
    }
    return true;
}
