#include "codec/formats/perf/hybrid.h"

#include "codec/formats/perf/events.h"
#include "codec/formats/results/counts.h"

#include <glib.h>

/* The codes that Intel's and Arm's architectures fix for every core. */
static const struct {
    const char *pmu;
    uint64_t config;
    const char *name;
} common_codes[] = {
    {"cpu_", 0x3c, "cycles"},
    {"cpu_", 0xc0, "instructions"},
    {"cpu_", 0xc4, "branches"},
    {"cpu_", 0xc5, "branch-misses"},
    {"cpu_", 0x4f2e, "cache-references"},
    {"cpu_", 0x412e, "cache-misses"},
    {"armv", 0x11, "cycles"},
    {"armv", 0x08, "instructions"},
    {"armv", 0x10, "branch-misses"},
};

/* The events that count one thing, each on another type of core. */
struct group {
    struct td_perf_event *first;
    struct td_bytes name; /* once there are two */
};

struct combiner {
    struct td_arena *arena;
    const struct td_map *pmu_names;
    struct td_dict own_names, groups;
    struct td_map members; /* a group and a PMU's type, to whether it has that one's event */
};

static bool is_generic(const struct td_perf_event *event)
{
    return event->type == TD_PERF_TYPE_HARDWARE || event->type == TD_PERF_TYPE_CACHE;
}

static uint32_t pmu_type(const struct td_perf_event *event)
{
    return is_generic(event) ? (uint32_t)(event->config >> 32) : event->type;
}

/* Splits "cpu_core/cycles,period=9/u" into "cpu_core" and "cycles". */
static bool split_name(struct td_bytes name, struct td_bytes *pmu, struct td_bytes *inner)
{
    struct td_bytes rest;
    if (!td_bytes_split(name, "/", pmu, inner) || !td_bytes_split(*inner, "/", inner, &rest))
        return false;
    struct td_bytes first_term;
    if (td_bytes_split(*inner, ",", &first_term, &rest) && first_term.size &&
        !memchr(first_term.data, '=', first_term.size))
        *inner = first_term;
    td_bytes_split(*inner, ":", inner, &rest);
    return true;
}

/* What an event counts, on whichever core; empty unless it is bound to one type of core. */
static struct td_bytes subject_of(const struct combiner *combiner,
                                  const struct td_perf_event *event)
{
    struct td_bytes pmu = TD_NO_BYTES, inner = TD_NO_BYTES;
    if (is_generic(event)) /* its canonical name has a PMU only if its config does */
        return pmu_type(event) && split_name(event->canonical_name, &pmu, &inner) ? inner
                                                                                  : TD_NO_BYTES;
    if (event->type < TD_PERF_TYPE_RAW)
        return TD_NO_BYTES;
    if (!split_name(event->name, &pmu, &inner))
        inner = TD_NO_BYTES;
    const struct td_bytes *listed = td_map_find(combiner->pmu_names, event->type, 0);
    if (listed)
        pmu = *listed;
    for (size_t i = 0; i < G_N_ELEMENTS(common_codes); i++)
        if (event->config == common_codes[i].config && td_bytes_starts(pmu, common_codes[i].pmu))
            return td_str(common_codes[i].name);
    return td_is_core_pmu(pmu) ? inner : TD_NO_BYTES;
}

static struct td_bytes name_group(struct combiner *combiner, const struct group *group,
                                  struct td_bytes subject)
{
    struct td_bytes name = td_perf_with_modifiers(combiner->arena, subject, group->first->flags);
    if (td_dict_find(&combiner->own_names, name))
        return td_arena_printf(combiner->arena, "%.*s (all cores)", TD_BYTES_ARG(name));
    return name;
}

static void join_group(struct combiner *combiner, struct td_perf_event *event,
                       struct td_bytes subject)
{
    /* Not by precision: `:P` asks each type of core for the most that it has. */
    uint64_t modes = event->flags & (TD_PERF_EXCLUDE_KERNEL | TD_PERF_EXCLUDE_USER);
    struct group *group = td_dict_put(
        &combiner->groups, td_perf_with_modifiers(combiner->arena, subject, modes), NULL);
    bool *has_member = td_map_put(&combiner->members, td_dict_id(group), pmu_type(event));
    if (*has_member)
        return; /* it samples the same work again */
    *has_member = true;
    if (!group->first) {
        group->first = event;
        return;
    }
    if (!group->name.size)
        group->name = name_group(combiner, group, subject);
    group->first->combined_name = event->combined_name = group->name;
}

void td_perf_combine_events(struct td_trace *trace, struct td_perf_header *header,
                            const struct td_map *pmu_names)
{
    struct combiner combiner = {.arena = &trace->arena,
                                .pmu_names = pmu_names,
                                .own_names = td_dict_make(trace->heap, 0),
                                .groups = td_dict_make(trace->heap, sizeof(struct group)),
                                .members = td_map_make(trace->heap, sizeof(uint64_t))};
    TD_VEC_EACH(event, &header->events) {
        td_dict_put(&combiner.own_names, event->name, NULL);
        td_dict_put(&combiner.own_names, event->canonical_name, NULL);
    }
    TD_VEC_EACH(event, &header->events) {
        struct td_bytes subject = subject_of(&combiner, event);
        if (subject.size)
            join_group(&combiner, event, subject);
    }
    td_dict_clear(&combiner.own_names);
    td_dict_clear(&combiner.groups);
}
