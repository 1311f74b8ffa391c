#include "codec/model/app/transactions.h"

enum {
    MAX_SENDERS = 8, /* of one number at one time; with more, none is linked */
};

struct sender {
    void *frame;
    struct td_party party;
    uint64_t written; /* the pid in its marker */
};

struct senders {
    TD_VEC(struct sender) all;
    bool has_overflowed;
};

struct td_transactions td_transactions_make(struct td_trace *trace)
{
    return (struct td_transactions){trace, td_map_make(trace->heap, sizeof(struct senders)),
                                    td_map_make(trace->heap, sizeof(struct td_thread *))};
}

static uint64_t outer_pid(const struct sender *sender)
{
    return sender->party.is_contained ? (uint64_t)sender->party.main->tid : sender->written;
}

static void add(struct td_transactions *transactions, uint64_t pid, uint64_t sequence,
                struct sender sender)
{
    struct senders *senders = td_map_put(&transactions->waiting, pid, sequence);
    TD_VEC_EACH(earlier, &senders->all) {
        if (earlier->party.main == sender.party.main) {
            *earlier = sender;
            return;
        }
    }
    if (senders->all.count < MAX_SENDERS)
        TD_VEC_PUSH(transactions->trace->heap, &senders->all) = sender;
    else
        senders->has_overflowed = true;
}

static void drop(struct td_transactions *transactions, uint64_t pid, uint64_t sequence,
                 const void *frame)
{
    struct senders *senders = td_map_find(&transactions->waiting, pid, sequence);
    if (!senders)
        return;
    for (size_t i = senders->all.count; i--;)
        if (senders->all.items[i].frame == frame)
            senders->all.items[i] = senders->all.items[--senders->all.count];
    if (!senders->all.count) {
        td_heap_release(transactions->trace->heap, senders->all.items);
        td_map_remove(&transactions->waiting, senders);
    }
}

void td_transactions_send(struct td_transactions *transactions, struct td_transaction sent,
                          struct td_party party, void *frame)
{
    struct sender sender = {frame, party, sent.tid};
    add(transactions, sent.tid, sent.sequence, sender);
    if (party.is_contained)
        add(transactions, outer_pid(&sender), sent.sequence, sender);
}

void td_transactions_withdraw(struct td_transactions *transactions, struct td_transaction sent,
                              struct td_party party, const void *frame)
{
    drop(transactions, sent.tid, sent.sequence, frame);
    if (party.is_contained)
        drop(transactions, (uint64_t)party.main->tid, sent.sequence, frame);
}

/* The higher, the likelier that the renderer means this sender by `pid`; 0 if it cannot. */
static int likelihood(const struct td_transactions *transactions, const struct sender *sender,
                      uint64_t pid, struct td_party renderer)
{
    if (renderer.is_contained && sender->written != pid)
        return 0;
    bool is_its_numbering =
        renderer.is_contained ? sender->party.is_contained : outer_pid(sender) == pid;
    const struct td_thread **last =
        td_map_find(&transactions->renderers, sender->party.main->index, 0);
    int history = !last ? 1 : *last == renderer.main ? 2 : 0;
    return 1 + 3 * is_its_numbering + history;
}

void *td_transactions_take(struct td_transactions *transactions, struct td_transaction listed,
                           struct td_party renderer)
{
    struct senders *senders = td_map_find(&transactions->waiting, listed.tid, listed.sequence);
    if (!senders)
        return NULL;
    struct sender best = {0};
    int highest = 0;
    bool is_tied = false;
    TD_VEC_EACH(sender, &senders->all) {
        int score = likelihood(transactions, sender, listed.tid, renderer);
        is_tied = score == highest || (is_tied && score < highest);
        if (score > highest) {
            highest = score;
            best = *sender;
        }
    }
    if (!highest)
        return NULL;
    if (is_tied || senders->has_overflowed) {
        td_trace_count(transactions->trace, TD_Q_DOUBTFUL_FRAMES, "several possible senders", 1);
        return NULL;
    }
    *(const struct td_thread **)td_map_put(&transactions->renderers, best.party.main->index, 0) =
        renderer.main;
    td_transactions_withdraw(transactions, (struct td_transaction){best.written, listed.sequence},
                             best.party, best.frame);
    return best.frame;
}
