/* A call is two transactions, the request and the reply, each sent and then received:
 *
 *     caller   send ------------- "binder transaction" ------------- receive
 *     server          receive ------ "binder reply" ------ send
 *
 * A one-way call has no reply, and gives each side a slice of no length. */
#include "codec/model/kernel/binder.h"

#include "base/map.h"

enum {
    FLAG_ONE_WAY = 0x1,
};

enum transaction {
    REQUEST,
    ONE_WAY,
    REPLY,
};

struct td_binder {
    struct td_slices *slices;
    struct td_map in_flight; /* id -> enum transaction */
};

struct td_binder *td_binder_new(struct td_trace *trace, struct td_slices *slices)
{
    struct td_binder *binder = TD_ARENA_NEW(&trace->arena, struct td_binder);
    binder->slices = slices;
    binder->in_flight = td_map_make(trace->heap, sizeof(enum transaction));
    return binder;
}

static void begin(struct td_binder *binder, const struct td_event *event,
                  const struct td_thread *thread, const char *name)
{
    td_slices_begin(binder->slices, (struct td_slice){.ts = event->ts,
                                                      .category = TD_SLICE_BINDER,
                                                      .thread = thread,
                                                      .name = td_str(name),
                                                      .cookie = (int32_t)event->binder.id});
}

void td_binder_send(struct td_binder *binder, const struct td_event *event,
                    const struct td_thread *thread)
{
    enum transaction kind = event->binder.flags & FLAG_ONE_WAY ? ONE_WAY : REQUEST;
    if (event->binder.is_reply)
        kind = REPLY;
    *(enum transaction *)td_map_put(&binder->in_flight, (uint32_t)event->binder.id, 0) = kind;

    if (kind != REPLY)
        begin(binder, event, thread,
              kind == REQUEST ? "binder transaction" : "binder transaction async");
    if (kind != REQUEST)
        td_slices_end(binder->slices, thread, TD_SLICE_BINDER, event->ts);
}

void td_binder_receive(struct td_binder *binder, const struct td_event *event,
                       const struct td_thread *thread)
{
    enum transaction *sent = td_map_find(&binder->in_flight, (uint32_t)event->binder.id, 0);
    if (!sent) {
        td_slices_count_stray_end(binder->slices, TD_SLICE_BINDER);
        return;
    }
    enum transaction kind = *sent;
    td_map_remove(&binder->in_flight, sent);

    if (kind != REPLY)
        begin(binder, event, thread, kind == REQUEST ? "binder reply" : "binder async rcv");
    if (kind != REQUEST)
        td_slices_end(binder->slices, thread, TD_SLICE_BINDER, event->ts);
}
