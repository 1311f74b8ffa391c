#include "codec/formats/perfetto/tracks/values.h"

#include <glib.h>
#include <math.h>

/* Whole numbers stay exact for as long as they fit. */
struct number {
    bool is_real;
    int64_t whole;
    double real;
};

struct td_track_values td_track_values_make(struct td_trace *trace, struct td_tracks *tracks,
                                            struct td_descriptors *descriptors)
{
    return (struct td_track_values){trace, tracks, descriptors,
                                    td_map_make(trace->heap, sizeof(struct number))};
}

static struct number whole(int64_t value)
{
    return (struct number){.whole = value, .real = (double)value};
}

static struct number real(double value)
{
    bool is_whole = fabs(value) <= 0x1p53 && value == floor(value);
    return is_whole ? whole((int64_t)value) : (struct number){.is_real = true, .real = value};
}

/* base + value * multiplier */
static struct number scale(struct number base, struct number value, int64_t multiplier)
{
    int64_t exact = 0;
    if (base.is_real || value.is_real || __builtin_mul_overflow(value.whole, multiplier, &exact) ||
        __builtin_add_overflow(exact, base.whole, &exact) || exact == TD_NULL)
        return real(base.real + value.real * (double)multiplier);
    return whole(exact);
}

/* With the fewest digits that give the same double. */
static void set_real(struct td_tracks *tracks, td_track counter, int64_t ts, double value)
{
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, formats[i], value), NULL) ==
            value)
            break;
    td_tracks_set_decimal(tracks, counter, ts, td_str(digits));
}

static void skip(struct td_track_values *values, const char *subject, uint64_t count)
{
    td_trace_count(values->trace, TD_Q_SKIPPED_EVENTS, subject, count);
}

static void set(struct td_track_values *values, const struct td_track_reading *at, uint64_t uuid,
                struct number value)
{
    if (td_heap_exceeded(values->trace->heap, 0)) /* one event can name any number of tracks */
        return;
    const struct td_described_track *track =
        td_descriptors_track(values->descriptors, uuid, at->ts);
    if (!track->is_counter) {
        skip(values, "counter value without a counter's track", 1);
        return;
    }
    if (track->is_incremental && at->writer->has_lost_increments) {
        skip(values, "increment of a counter after a loss", 1);
        return;
    }
    struct number none = whole(0);
    struct number *sum =
        track->is_incremental ? td_map_put(&values->sums, at->packet->state, uuid) : &none;
    *sum = scale(*sum, value, track->multiplier);
    if (sum->is_real)
        set_real(values->tracks, track->track, at->ts, sum->real);
    else
        td_tracks_set(values->tracks, track->track, at->ts, sum->whole);
}

void td_track_values_add_own(struct td_track_values *values, const struct td_track_reading *at)
{
    const Pb__TrackEvent *event = at->event;
    if (event->has_counter_value)
        set(values, at, at->uuid, whole(event->counter_value));
    else if (event->has_double_counter_value)
        set(values, at, at->uuid, real(event->double_counter_value));
    else
        skip(values, "counter event without a value", 1);
}

struct uuids {
    const uint64_t *items;
    size_t count;
};

/* The tracks of `count` values. Those of the event replace the defaults. */
static struct uuids choose(struct td_track_values *values, size_t count, struct uuids own,
                           struct uuids usual)
{
    struct uuids uuids = own.count ? own : usual;
    if (count > uuids.count)
        skip(values, "counter value without a counter's track", count - uuids.count);
    return (struct uuids){uuids.items, MIN(count, uuids.count)};
}

#define UUIDS(message, field) ((struct uuids){(message)->field, (message)->n_##field})

void td_track_values_add_extra(struct td_track_values *values, const struct td_track_reading *at)
{
    const Pb__TrackEvent *event = at->event;
    const Pb__TrackEventDefaults *defaults = at->writer->defaults;
    struct uuids uuids =
        choose(values, event->n_extra_counter_values, UUIDS(event, extra_counter_track_uuids),
               UUIDS(defaults, extra_counter_track_uuids));
    for (size_t i = 0; i < uuids.count; i++)
        set(values, at, uuids.items[i], whole(event->extra_counter_values[i]));

    uuids = choose(values, event->n_extra_double_counter_values,
                   UUIDS(event, extra_double_counter_track_uuids),
                   UUIDS(defaults, extra_double_counter_track_uuids));
    for (size_t i = 0; i < uuids.count; i++)
        set(values, at, uuids.items[i], real(event->extra_double_counter_values[i]));
}
