/* The render service writes an async slice for each animation, named
 *
 *     H:SCENE, bundle, page, input time[.][, more]
 *
 * where the input time is the time of day in ms. */
#include "codec/model/app/animations.h"

#include "base/dict.h"
#include "codec/metrics/metrics.h"
#include "codec/metrics/names.h"

#include <glib.h>

#define ANIMATION_COLUMNS(X) \
    X(I64, ts)               \
    X(I64, dur)              \
    X(TEXT, scene)           \
    X(TEXT, bundle)          \
    X(TEXT, page)            \
    X(I64, response_dur)     \
    X(I64, frames)           \
    X(F64, fps)              \
    X(BOOL, fps_reported)
TD_TABLE(animation, TD_BLOCKS, ANIMATION_COLUMNS);

#define RATE_MARK "H:RSJankStats::RecordAnimationDynamicFrameRate frame rate is "
#define MS INT64_C(1000000)
/* Beyond this, the time of day was set between the input and the clocks' reading. */
#define MAX_RESPONSE_NS (60000 * MS)

struct animation {
    struct td_animations *animations;
    struct animation_row row;
    int64_t input_ms;
    int64_t realtime_offset;
    int64_t repaints_before;
    uint64_t losses_before;
};

struct td_animations {
    struct td_trace *trace;
    const struct td_slices *slices;
    TD_VEC(struct animation *) all;
    struct td_dict by_name; /* without "H:" -> the latest struct animation * */
    int64_t repaints;
    bool has_snapshot;
    int64_t realtime_offset; /* to add to a time of day; TD_NULL while unknown */
};

struct td_animations *td_animations_new(struct td_trace *trace, enum td_clock clock,
                                        const struct td_slices *slices)
{
    const struct td_clocks *clocks = &trace->clocks;
    struct td_animations *animations = TD_ARENA_NEW(&trace->arena, struct td_animations);
    *animations = (struct td_animations){
        .trace = trace,
        .slices = slices,
        .by_name = td_dict_make(trace->heap, sizeof(struct animation *)),
        .has_snapshot = td_clocks_know(clocks, clock) && td_clocks_know(clocks, TD_CLOCK_REALTIME),
        .realtime_offset = TD_NULL};
    if (animations->has_snapshot)
        animations->realtime_offset = td_clocks_offset(clocks, TD_CLOCK_REALTIME);
    return animations;
}

static bool is_time_of_day(int64_t ms)
{
    return ms > 0 && ms <= TD_MAX_TIME / MS;
}

void td_animations_sync(struct td_animations *animations, int64_t ts, int64_t realtime_ms)
{
    if (!animations->has_snapshot && is_time_of_day(realtime_ms))
        animations->realtime_offset = ts - realtime_ms * MS;
}

static void on_repaint_end(void *watcher, G_GNUC_UNUSED const struct td_slice *slice,
                           int64_t end_ts)
{
    ((struct td_animations *)watcher)->repaints += end_ts != TD_NULL;
}

/* "88.61: name" */
static void on_rate(struct td_animations *animations, struct td_bytes text)
{
    struct td_bytes rate, name;
    if (!td_bytes_split(text, ": ", &rate, &name))
        return;
    struct animation **named = td_dict_find(&animations->by_name, name);
    g_autofree char *digits = g_strndup((const char *)rate.data, rate.size);
    char *end = NULL;
    double fps = g_ascii_strtod(digits, &end);
    if (named && !*end && fps > 0 && fps <= INT32_MAX) {
        (*named)->row.fps = fps;
        (*named)->row.fps_reported = true;
    }
}

bool td_animations_begin(struct td_animations *animations, struct td_slice *slice)
{
    if (td_bytes_starts(slice->name, "H:Repaint")) {
        slice->on_close = on_repaint_end;
        slice->watcher = animations;
        return true;
    }
    if (!td_bytes_starts(slice->name, RATE_MARK))
        return false;
    on_rate(animations, td_bytes_skip(slice->name, strlen(RATE_MARK)));
    return true;
}

static void on_end(void *watcher, const struct td_slice *slice, int64_t end_ts)
{
    struct animation *animation = watcher;
    const struct td_animations *animations = animation->animations;
    animation->row.dur = td_duration(slice->ts, end_ts);
    if (end_ts != TD_NULL && animation->losses_before == td_slices_losses(animations->slices))
        animation->row.frames = animations->repaints - animation->repaints_before;
}

static bool starts_with_scene(struct td_bytes name)
{
    size_t size = 0;
    while (size < name.size && (g_ascii_isupper(name.data[size]) || name.data[size] == '_' ||
                                g_ascii_isdigit(name.data[size])))
        size++;
    return size && td_bytes_starts(td_bytes_skip(name, size), ", ");
}

static bool parse_name(struct td_bytes name, struct animation *animation)
{
    struct animation_row *row = &animation->row;
    struct td_bytes time, more;
    if (!td_bytes_split(name, ", ", &row->scene, &name) ||
        !td_bytes_split(name, ", ", &row->bundle, &name) ||
        !td_bytes_split(name, ", ", &row->page, &time))
        return false;
    td_bytes_split(time, ", ", &time, &more);
    return td_parse_int(td_bytes_head(time, time.size - td_bytes_ends(time, ".")),
                        &animation->input_ms);
}

void td_animations_begin_async(struct td_animations *animations, struct td_slice *slice)
{
    struct td_bytes name = td_bytes_skip(slice->name, 2);
    struct animation parsed = {0};
    if (!td_bytes_starts(slice->name, "H:") || !starts_with_scene(name) ||
        !parse_name(name, &parsed))
        return;
    struct td_trace *trace = animations->trace;
    struct animation *animation = TD_ARENA_NEW(&trace->arena, struct animation);
    *animation = (struct animation){
        .animations = animations,
        .row = {.ts = slice->ts, .frames = TD_NULL, .fps = NAN, .fps_reported = TD_NULL},
        .realtime_offset = animations->realtime_offset,
        .repaints_before = animations->repaints,
        .losses_before = td_slices_losses(animations->slices)};
    parse_name(td_arena_copy(&trace->arena, name), animation);
    *(struct animation **)td_dict_put(&animations->by_name, name, NULL) = animation;
    TD_VEC_PUSH(trace->heap, &animations->all) = animation;
    slice->on_close = on_end;
    slice->watcher = animation;
}

static int64_t response_of(const struct animation *animation)
{
    const struct td_animations *animations = animation->animations;
    int64_t offset = animation->realtime_offset;
    if (offset == TD_NULL) /* a recorder that overwrites its buffer syncs at the end */
        offset = animations->realtime_offset;
    if (offset == TD_NULL || !is_time_of_day(animation->input_ms))
        return TD_NULL;
    int64_t input_ts = animation->input_ms * MS + offset;
    if (input_ts <= animation->row.ts && input_ts >= animation->row.ts - MAX_RESPONSE_NS)
        return animation->row.ts - input_ts;
    td_trace_count(animations->trace, TD_Q_BAD_VALUES, "animation.response_dur", 1);
    return TD_NULL;
}

static void add_metric(struct td_trace *trace, const struct animation_row *row,
                       enum td_family family, double value)
{
    td_metrics_add(
        trace, (struct td_metric){.family = family,
                                  .of = row->bundle.size ? row->bundle : td_str(TD_UNKNOWN_NAME),
                                  .part = row->scene,
                                  .value = value,
                                  .weight = 1,
                                  .importance = 1});
}

static void write_animation(struct td_trace *trace, struct animation *animation)
{
    struct animation_row *row = &animation->row;
    row->response_dur = response_of(animation);
    if (!animation->animations->repaints) /* they were not recorded */
        row->frames = TD_NULL;
    if (row->fps_reported == TD_NULL && row->frames != TD_NULL && row->dur > 0) {
        row->fps = 1e9 * (double)row->frames / (double)row->dur;
        row->fps_reported = false;
    }
    td_writer_add(&trace->writer, animation_table(), row);
    if (row->response_dur != TD_NULL)
        add_metric(trace, row, TD_M_ANIMATION_RESPONSE, (double)row->response_dur);
    if (row->fps_reported != TD_NULL)
        add_metric(trace, row, TD_M_ANIMATION_FPS, row->fps);
}

void td_animations_finish(struct td_animations *animations)
{
    TD_VEC_EACH(animation, &animations->all)
        write_animation(animations->trace, *animation);
}
