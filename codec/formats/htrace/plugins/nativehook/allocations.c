#include "codec/formats/htrace/plugins/nativehook/allocations.h"

#include "base/map.h"

#include <glib.h>

#define NATIVE_HOOK_COLUMNS(X)   \
    X(I64, ts)                   \
    X(I64, dur)                  \
    X(I16, kind)                 \
    X(I64, size)                 \
    X(I64, live_size)            \
    X(I64, addr)                 \
    X(I64, itid)                 \
    X(I64, ipid)                 \
    X(I32, callchain_id)         \
    X(I32, release_callchain_id) \
    X(TEXT, tag)                 \
    X(I64, live_bytes)
TD_TABLE(native_hook, TD_BLOCKS, NATIVE_HOOK_COLUMNS);

#define UNMATCHED_COLUMNS(X) \
    X(I64, ts)               \
    X(I16, kind)             \
    X(I64, addr)             \
    X(I64, size)             \
    X(I64, ipid)
TD_TABLE(native_hook_unmatched, TD_BLOCKS, UNMATCHED_COLUMNS);

struct allocation {
    struct native_hook_row row;
    struct td_account *account;
    uint64_t serial;
    size_t piece_count;
    bool is_overlay; /* mapped over part of another */
    struct allocation *next_unused;
};

/* What is live of an allocation: all of it, or what partial unmaps have left. */
struct piece {
    uint64_t start, size;
    struct allocation *allocation;
};

struct td_allocations {
    struct td_trace *trace;
    struct td_ledger *ledger;
    struct td_map pieces; /* account, start -> struct piece */
    TD_VEC(GTree *)
    starts; /* by account, the same in order; NULL for malloc, which has no ranges */
    struct allocation *unused;
    struct td_dict tags;
    uint64_t count;
};

struct td_allocations *td_allocations_new(struct td_trace *trace, struct td_ledger *ledger)
{
    struct td_allocations *allocations = TD_ARENA_NEW(&trace->arena, struct td_allocations);
    allocations->trace = trace;
    allocations->ledger = ledger;
    allocations->pieces = td_map_make(trace->heap, sizeof(struct piece));
    allocations->tags = td_dict_make(trace->heap, 0);
    return allocations;
}

/* ---- Pieces. A pointer to one is good until the next is added or removed. ---- */

G_STATIC_ASSERT(sizeof(gsize) == sizeof(uint64_t)); /* a tree's keys are the addresses themselves */

static int compare_addresses(const void *a, const void *b)
{
    return TD_COMPARE(GPOINTER_TO_SIZE(a), GPOINTER_TO_SIZE(b));
}

static void *tree_key(uint64_t address)
{
    return GSIZE_TO_POINTER(address); /* NOLINT(performance-no-int-to-ptr): never followed */
}

static GTree *starts_of(struct td_allocations *allocations, const struct td_account *account)
{
    GTree **starts = &TD_VEC_AT(allocations->trace->heap, &allocations->starts, account->index);
    if (!*starts)
        *starts = g_tree_new(compare_addresses);
    return *starts;
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
    return start + MIN(size, UINT64_MAX - start);
}

static struct piece *piece_at(const struct td_allocations *allocations,
                              const struct td_account *account, uint64_t start)
{
    return account ? td_map_find(&allocations->pieces, account->index, start) : NULL;
}

static struct piece *piece_of_node(const struct td_allocations *allocations,
                                   const struct td_account *account, GTreeNode *node)
{
    return node ? piece_at(allocations, account, GPOINTER_TO_SIZE(g_tree_node_key(node))) : NULL;
}

/* The first that starts in [start, end), or NULL. */
static struct piece *first_piece_in(struct td_allocations *allocations,
                                    const struct td_account *account, uint64_t start, uint64_t end)
{
    GTreeNode *node = g_tree_lower_bound(starts_of(allocations, account), tree_key(start));
    struct piece *piece = piece_of_node(allocations, account, node);
    return piece && piece->start < end ? piece : NULL;
}

static struct piece *piece_holding(struct td_allocations *allocations,
                                   const struct td_account *account, uint64_t address)
{
    GTree *starts = starts_of(allocations, account);
    GTreeNode *above = g_tree_upper_bound(starts, tree_key(address));
    struct piece *piece = piece_of_node(
        allocations, account, above ? g_tree_node_previous(above) : g_tree_node_last(starts));
    return piece && address - piece->start < MAX(piece->size, 1) ? piece : NULL;
}

/* No piece may start there yet. */
static void add_piece(struct td_allocations *allocations, struct piece piece)
{
    struct td_account *account = piece.allocation->account;
    *(struct piece *)td_map_put(&allocations->pieces, account->index, piece.start) = piece;
    if (account->kind != TD_ALLOCATION_MALLOC)
        g_tree_insert(starts_of(allocations, account), tree_key(piece.start), NULL);
    piece.allocation->piece_count++;
    piece.allocation->row.live_size += (int64_t)piece.size;
    account->live_bytes += piece.size;
}

static struct piece take_piece(struct td_allocations *allocations, struct piece *stored)
{
    struct piece piece = *stored;
    struct td_account *account = piece.allocation->account;
    td_map_remove(&allocations->pieces, stored);
    if (account->kind != TD_ALLOCATION_MALLOC)
        g_tree_remove(starts_of(allocations, account), tree_key(piece.start));
    piece.allocation->piece_count--;
    piece.allocation->row.live_size -= (int64_t)piece.size;
    account->live_bytes -= piece.size;
    return piece;
}

/* ---- Allocations. ---- */

static void write_allocation(struct td_allocations *allocations, struct allocation *allocation)
{
    const struct native_hook_row *row = &allocation->row;
    td_writer_add(&allocations->trace->writer, native_hook_table(), row);
    td_ledger_add(allocations->ledger, allocation->account, row->callchain_id,
                  (struct td_usage){MAX(row->size, 0), 1, row->live_size, row->dur == TD_NULL});
}

/* An allocation ends with its last piece. */
static void end_if_gone(struct td_allocations *allocations, struct allocation *allocation,
                        const struct td_hook_change *change)
{
    if (allocation->piece_count)
        return;
    allocation->row.dur = change->ts - allocation->row.ts;
    if (change->event->action == TD_HOOK_RELEASE)
        allocation->row.release_callchain_id = change->callchain_id;
    write_allocation(allocations, allocation);
    allocation->next_unused = allocations->unused;
    allocations->unused = allocation;
}

static void release_piece(struct td_allocations *allocations, struct piece *piece,
                          const struct td_hook_change *change)
{
    end_if_gone(allocations, take_piece(allocations, piece).allocation, change);
}

/* Releases what the piece has in [start, end). */
static void cut_piece(struct td_allocations *allocations, struct piece *stored, uint64_t start,
                      uint64_t end, const struct td_hook_change *change)
{
    struct piece piece = take_piece(allocations, stored);
    uint64_t piece_end = end_of(piece.start, piece.size);
    if (piece.start < start)
        add_piece(allocations, (struct piece){piece.start, start - piece.start, piece.allocation});
    if (end < piece_end && !piece_at(allocations, piece.allocation->account, end))
        add_piece(allocations, (struct piece){end, piece_end - end, piece.allocation});
    end_if_gone(allocations, piece.allocation, change);
}

/* From release 6.0 the recorder can round a mapping's size up to one of jemalloc's classes, which
 * are four to each doubling. The true size is then at least this. */
static uint64_t least_true_size(uint64_t size)
{
    if (size <= TD_PAGE_SIZE)
        return size;
    uint64_t spacing = UINT64_C(1) << (g_bit_storage(size - 1) - 3);
    return size % spacing ? size : size - spacing + 1;
}

/* Unmaps the event's range, in whole pages as the kernel does. If its size may have been rounded,
 * a neighbour that starts in the doubtful tail is spared. True if anything was mapped there. */
static bool unmap(struct td_allocations *allocations, const struct td_account *account,
                  const struct td_hook_change *change, bool may_be_rounded)
{
    uint64_t start = change->event->address, size = MAX(change->event->size, 1);
    uint64_t end = end_of(start, size);
    uint64_t sure_end = may_be_rounded ? end_of(start, least_true_size(size)) : UINT64_MAX;
    if (start % TD_PAGE_SIZE == 0)
        end = end_of(end, -end % TD_PAGE_SIZE);

    struct piece *piece = piece_holding(allocations, account, start);
    bool found = piece != NULL;
    if (piece)
        cut_piece(allocations, piece, start, end, change);
    while ((piece = first_piece_in(allocations, account, start, end))) {
        if ((uint64_t)piece->allocation->row.addr >= sure_end && !piece->allocation->is_overlay)
            break;
        cut_piece(allocations, piece, start, end, change);
        found = true;
    }
    return found;
}

/* An address that is handed out again was released by now: its allocation is no leak. */
static void vacate(struct td_allocations *allocations, const struct td_account *account,
                   uint64_t address, const struct td_hook_change *change)
{
    struct piece *piece = piece_at(allocations, account, address);
    if (!piece)
        return;
    td_trace_count(allocations->trace, TD_Q_UNMATCHED_RELEASES, "address reused without a release",
                   1);
    release_piece(allocations, piece, change);
}

static struct td_bytes keep_tag(struct td_allocations *allocations, struct td_bytes tag)
{
    return tag.size ? td_dict_key(td_dict_put(&allocations->tags, tag, NULL)) : TD_NO_BYTES;
}

/* Makes all of the allocation live at `address`. A size beyond a bigint counts as none. */
static void place(struct td_allocations *allocations, struct allocation *allocation,
                  uint64_t address, const struct td_hook_change *change)
{
    struct native_hook_row *row = &allocation->row;
    vacate(allocations, allocation->account, address, change);
    row->addr = (int64_t)address;
    row->size = td_trace_quantity(allocations->trace, "native_hook", change->event->size);
    add_piece(allocations, (struct piece){address, (uint64_t)MAX(row->size, 0), allocation});
    td_account_note_peak(allocation->account, change->ts);
}

static void allocate(struct td_allocations *allocations, const struct td_hook_change *change)
{
    struct td_trace *trace = allocations->trace;
    const struct td_hook_event *event = change->event;
    bool is_mapping = event->kind == TD_ALLOCATION_MMAP;
    if (is_mapping && (event->address == UINT64_MAX || event->address == UINT32_MAX)) {
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "failed mmap", 1);
        return;
    }
    struct td_account *account =
        td_ledger_account(allocations->ledger, change->process, event->kind);
    bool is_overlay = is_mapping && unmap(allocations, account, change, true); /* MAP_FIXED */

    struct allocation *allocation = allocations->unused;
    if (allocation)
        allocations->unused = allocation->next_unused;
    else
        allocation = td_arena_alloc(&trace->arena, sizeof *allocation);
    *allocation =
        (struct allocation){.row = {.ts = change->ts,
                                    .dur = TD_NULL,
                                    .kind = event->kind,
                                    .itid = change->thread ? change->thread->itid : TD_NULL,
                                    .ipid = td_process_id(change->process),
                                    .callchain_id = change->callchain_id,
                                    .release_callchain_id = TD_NULL,
                                    .tag = keep_tag(allocations, event->tag)},
                            .account = account,
                            .serial = allocations->count++,
                            .is_overlay = is_overlay};
    place(allocations, allocation, event->address, change);
    allocation->row.live_bytes = td_sum_cell(trace, "native_hook", account->live_bytes);
}

static void note_unmatched(struct td_allocations *allocations, const struct td_hook_change *change)
{
    const struct td_hook_event *event = change->event;
    const char *subject = event->kind == TD_ALLOCATION_MALLOC ? "free"
                          : event->kind == TD_ALLOCATION_MMAP ? "munmap"
                                                              : "traced resource";
    struct td_trace *trace = allocations->trace;
    td_trace_count(trace, TD_Q_UNMATCHED_RELEASES, subject, 1);
    td_ledger_account(allocations->ledger, change->process, event->kind)->unmatched_releases++;
    TD_ADD_ROW(trace, native_hook_unmatched, .ts = change->ts, .kind = event->kind,
               .addr = (int64_t)event->address, .ipid = td_process_id(change->process),
               .size = event->size ? td_trace_quantity(trace, "native_hook_unmatched", event->size)
                                   : TD_NULL);
}

/* The recorder takes a traced event's kind from its tag, which a release may lack. So one of kind
 * OTHER can mean any kind of traced memory. */
static bool may_mean(const struct td_hook_event *event, enum td_allocation_kind kind)
{
    return kind == event->kind ||
           (event->kind == TD_ALLOCATION_OTHER && kind > TD_ALLOCATION_THREAD);
}

static struct piece *piece_meant(const struct td_allocations *allocations,
                                 const struct td_hook_change *change)
{
    const struct td_hook_event *event = change->event;
    const struct td_ledger *ledger = allocations->ledger;
    struct piece *piece =
        piece_at(allocations, td_ledger_find(ledger, change->process, event->kind), event->address);
    for (unsigned kind = TD_ALLOCATION_FD; !piece && kind < TD_ALLOCATION_KIND_END; kind++)
        if (may_mean(event, kind))
            piece = piece_at(allocations, td_ledger_find(ledger, change->process, kind),
                             event->address);
    return piece;
}

static void release(struct td_allocations *allocations, const struct td_hook_change *change)
{
    const struct td_hook_event *event = change->event;
    struct piece *piece = piece_meant(allocations, change);
    bool found = piece != NULL;
    if (event->kind == TD_ALLOCATION_MMAP && event->size) {
        bool is_whole = piece && (uint64_t)piece->allocation->row.size == event->size;
        found =
            unmap(allocations, td_ledger_account(allocations->ledger, change->process, event->kind),
                  change, is_whole);
    } else if (piece) {
        release_piece(allocations, piece, change);
    }
    bool frees_null = event->kind == TD_ALLOCATION_MALLOC && !event->address;
    if (!found && !frees_null)
        note_unmatched(allocations, change);
}

/* A collector frees regions whether or not they hold anything that was recorded. */
static void release_region(struct td_allocations *allocations, const struct td_hook_change *change)
{
    const struct td_hook_event *event = change->event;
    uint64_t end = end_of(event->address, event->size);
    for (unsigned kind = TD_ALLOCATION_FD; kind < TD_ALLOCATION_KIND_END; kind++) {
        const struct td_account *account =
            td_ledger_find(allocations->ledger, change->process, kind);
        if (!account || !may_mean(event, kind))
            continue;
        for (struct piece *piece;
             (piece = first_piece_in(allocations, account, event->address, end));)
            release_piece(allocations, piece, change);
    }
}

/* It stays one allocation, and takes the new size, as in the recorder's own statistics. */
static void move(struct td_allocations *allocations, const struct td_hook_change *change)
{
    struct piece *piece = piece_meant(allocations, change);
    if (piece)
        place(allocations, take_piece(allocations, piece).allocation, change->event->new_address,
              change);
    else
        td_trace_count(allocations->trace, TD_Q_UNMATCHED_RELEASES, "move", 1);
}

static void tag_mapping(struct td_allocations *allocations, const struct td_hook_change *change)
{
    const struct td_hook_event *event = change->event;
    const struct td_account *account =
        td_ledger_find(allocations->ledger, change->process, event->kind);
    const struct piece *piece =
        account ? piece_holding(allocations, account, event->address) : NULL;
    if (piece)
        piece->allocation->row.tag = keep_tag(allocations, event->tag);
    else
        td_trace_count(allocations->trace, TD_Q_SKIPPED_EVENTS, "tag of an unseen mapping", 1);
}

void td_allocations_apply(struct td_allocations *allocations, const struct td_hook_change *change)
{
    static void (*const actions[])(struct td_allocations *, const struct td_hook_change *) = {
        [TD_HOOK_ALLOCATE] = allocate,
        [TD_HOOK_RELEASE] = release,
        [TD_HOOK_RELEASE_REGION] = release_region,
        [TD_HOOK_MOVE] = move,
        [TD_HOOK_TAG] = tag_mapping,
    };
    actions[change->event->action](allocations, change);
}

bool td_allocations_has(const struct td_allocations *allocations, const struct td_process *process,
                        enum td_allocation_kind kind, uint64_t address)
{
    return piece_at(allocations, td_ledger_find(allocations->ledger, process, kind), address);
}

static int compare_serials(const void *a, const void *b)
{
    return TD_COMPARE(((const struct piece *)a)->allocation->serial,
                      ((const struct piece *)b)->allocation->serial);
}

void td_allocations_finish(struct td_allocations *allocations)
{
    size_t count = 0;
    struct piece *live = td_map_drain(&allocations->pieces, compare_serials, &count);
    for (size_t i = 0; i < count; i++)
        if (--live[i].allocation->piece_count == 0)
            write_allocation(allocations, live[i].allocation);
    td_heap_release(allocations->trace->heap, live);
}

void td_allocations_close(struct td_allocations *allocations)
{
    TD_VEC_EACH(starts, &allocations->starts)
        if (*starts)
            g_tree_destroy(*starts);
}
