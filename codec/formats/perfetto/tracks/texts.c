#include "codec/formats/perfetto/tracks/texts.h"

#include "base/wire.h"
#include "codec/core/unpack.h"

#include <glib.h>

enum {
    INTERNED_CATEGORIES = 1,
    INTERNED_NAMES = 2,
    TAG_ARGUMENT_TEXT = TD_TAG(6, BYTES),
};

static struct td_bytes interned(struct td_track_texts *texts, uint32_t state, uint32_t field,
                                uint64_t iid)
{
    struct td_bytes text = td_packets_interned_text(texts->packets, state, field, iid);
    if (!text.data)
        td_trace_count(texts->trace, TD_Q_SKIPPED_FIELDS,
                       field == INTERNED_NAMES ? "track event's name that was not interned"
                                               : "track event's category that was not interned",
                       1);
    return text;
}

struct td_bytes td_track_event_name(struct td_track_texts *texts, uint32_t state,
                                    const Pb__TrackEvent *event)
{
    uint64_t iid =
        event->name_iid || !event->legacy_event ? event->name_iid : event->legacy_event->name_iid;
    if (iid)
        return interned(texts, state, INTERNED_NAMES, iid);
    return event->name.len ? td_pb(event->name) : td_str("");
}

static void join(struct td_track_texts *texts, struct td_bytes category)
{
    if (!category.size || texts->joined.count > TD_MAX_TEXT)
        return;
    if (texts->joined.count)
        TD_VEC_PUSH(texts->trace->heap, &texts->joined) = ',';
    TD_VEC_APPEND(texts->trace->heap, &texts->joined, category.data,
                  MIN(category.size, TD_MAX_TEXT + 1));
}

struct td_bytes td_track_event_categories(struct td_track_texts *texts, uint32_t state,
                                          const Pb__TrackEvent *event)
{
    texts->joined.count = 0;
    for (size_t i = 0; i < event->n_category_iids; i++)
        join(texts, interned(texts, state, INTERNED_CATEGORIES, event->category_iids[i]));
    for (size_t i = 0; i < event->n_categories; i++)
        join(texts, td_pb(event->categories[i]));
    return td_bytes(texts->joined.items, texts->joined.count);
}

struct td_bytes td_track_event_argument(const Pb__TrackEvent *event)
{
    return event->n_debug_annotations
               ? td_find_field(td_pb(event->debug_annotations[0]), TAG_ARGUMENT_TEXT).bytes
               : TD_NO_BYTES;
}
