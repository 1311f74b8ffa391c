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

struct sent {
    enum transaction kind;
    struct td_binder_call call;
    int64_t ts;
    struct td_wait served; /* of a reply: what its caller was waiting for */
};

struct td_binder {
    struct td_slices *slices;
    struct td_turns *turns;
    struct td_map in_flight; /* id -> struct sent */
};

struct td_binder *td_binder_new(struct td_trace *trace, struct td_slices *slices,
                                struct td_turns *turns)
{
    struct td_binder *binder = TD_ARENA_NEW(&trace->arena, struct td_binder);
    binder->slices = slices;
    binder->turns = turns;
    binder->in_flight = td_map_make(trace->heap, sizeof(struct sent));
    return binder;
}

static void begin(struct td_binder *binder, const struct td_event *event,
                  const struct td_thread *thread, const char *name, struct td_binder_call call)
{
    td_slices_begin(binder->slices, (struct td_slice){.ts = event->ts,
                                                      .category = TD_SLICE_BINDER,
                                                      .thread = thread,
                                                      .name = td_str(name),
                                                      .cookie = (int32_t)event->binder.id,
                                                      .call = call});
}

static struct td_wait served_by(struct td_binder *binder, const struct td_thread *server,
                                int64_t ts)
{
    const struct td_slice *serving = td_slices_innermost(binder->slices, server, TD_SLICE_BINDER);
    return td_turns_reply(binder->turns, server, serving ? serving->ts : ts, ts);
}

void td_binder_send(struct td_binder *binder, const struct td_event *event,
                    const struct td_thread *thread)
{
    enum transaction kind = event->binder.flags & FLAG_ONE_WAY ? ONE_WAY : REQUEST;
    if (event->binder.is_reply)
        kind = REPLY;
    struct td_binder_call call = {.code = (uint32_t)event->binder.code,
                                  .flags = (uint32_t)event->binder.flags,
                                  .dest_node = event->binder.dest_node,
                                  .dest_proc = event->binder.dest_proc,
                                  .dest_thread = event->binder.dest_thread};
    struct sent sent = {.kind = kind, .call = call, .ts = event->ts};
    if (kind == REPLY)
        sent.served = served_by(binder, thread, event->ts);
    *(struct sent *)td_map_put(&binder->in_flight, (uint32_t)event->binder.id, 0) = sent;

    if (kind != REPLY)
        begin(binder, event, thread,
              kind == REQUEST ? "binder transaction" : "binder transaction async", call);
    if (kind != REQUEST)
        td_slices_end(binder->slices, thread, TD_SLICE_BINDER, event->ts);
}

void td_binder_receive(struct td_binder *binder, const struct td_event *event,
                       const struct td_thread *thread)
{
    struct sent *sent = td_map_find(&binder->in_flight, (uint32_t)event->binder.id, 0);
    if (!sent) {
        td_slices_count_stray_end(binder->slices, TD_SLICE_BINDER);
        return;
    }
    enum transaction kind = sent->kind;
    struct td_binder_call call = sent->call;
    if (kind == REPLY)
        td_turns_take_reply(binder->turns, thread, &sent->served, sent->ts);
    td_map_remove(&binder->in_flight, sent);

    if (kind != REPLY)
        begin(binder, event, thread, kind == REQUEST ? "binder reply" : "binder async rcv", call);
    if (kind != REQUEST)
        td_slices_end(binder->slices, thread, TD_SLICE_BINDER, event->ts);
}
