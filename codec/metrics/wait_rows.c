#include "codec/metrics/wait_rows.h"

#include "codec/metrics/by_slice.h"
#include "codec/metrics/by_task.h"

#include <glib.h>

#define SPLIT_COLUMNS(X) \
    X(I64, count)        \
    X(I64, dur)          \
    X(I64, running)      \
    X(I64, runnable)     \
    X(I64, io)           \
    X(I64, blocked)      \
    X(I64, sleeping)     \
    X(I64, gpu)          \
    X(I32, split_id)     \
    X(I16, subject)      \
    X(TEXT, name)        \
    X(TEXT, process)
TD_TABLE(wait_split, TD_ROWS, SPLIT_COLUMNS);
TD_TABLE(wait_split_overflow, TD_BLOCKS, SPLIT_COLUMNS);

#define CAUSE_COLUMNS(X)    \
    X(I64, dur)             \
    X(I32, split_id)        \
    X(I16, waker)           \
    X(I16, origin)          \
    X(TEXT, process)        \
    X(TEXT, thread)         \
    X(TEXT, slice)          \
    X(TEXT, origin_process) \
    X(TEXT, origin_thread)  \
    X(TEXT, origin_slice)
TD_TABLE(wait_cause, TD_ROWS, CAUSE_COLUMNS);
TD_TABLE(wait_cause_overflow, TD_BLOCKS, CAUSE_COLUMNS);

/* How many splits of each subject outlive the detail, and how many have a row at all. */
static const struct {
    size_t kept, written;
} limits[] = {[TD_SUBJECT_SLICE] = {24, 500},   [TD_SUBJECT_STARTUP] = {18, 180},
              [TD_SUBJECT_FRAME] = {3, 20},     [TD_SUBJECT_FRAME_P50] = {3, 20},
              [TD_SUBJECT_FRAME_P90] = {3, 20}, [TD_SUBJECT_FRAME_P99] = {3, 20}};

enum {
    CAUSES_PER_SPLIT = 8,
    KEPT_CAUSES = 24,
    SMALLEST_CAUSE = 100, /* one part in this many of its split; a smaller one has no row */
};

struct cause {
    struct wait_cause_row row;
    double claim; /* to a place in `wait_cause`; 0 if its split has none */
    size_t arrival;
};

struct writing {
    struct td_trace *trace;
    bool marks_interrupts;
    struct td_arena scratch;
    struct td_dict texts; /* so that equal names have one address */
    TD_VEC(struct cause) causes;
};

static struct td_bytes intern(struct writing *writing, struct td_bytes text)
{
    text = td_dict_key(td_dict_put(&writing->texts, text, NULL));
    td_arena_reset(&writing->scratch);
    return text;
}

static struct td_bytes process_name(struct writing *writing, const struct td_process *process)
{
    return intern(writing, td_by_task_process_name(writing->trace, &writing->scratch, process));
}

struct names {
    int64_t kind;
    struct td_bytes process, thread, slice;
};

static struct names names_of(struct writing *writing, struct td_waker waker)
{
    struct names names = {.kind = waker.kind ? waker.kind : TD_NULL};
    if (waker.kind == TD_WAKER_THREAD || waker.kind == TD_WAKER_BINDER) {
        const struct td_thread *thread = td_tasks_by_index(writing->trace->tasks, waker.thread);
        names.process = process_name(writing, thread->process);
        names.thread = intern(writing, td_by_task_thread_name(&writing->scratch, thread));
    }
    if (waker.kind == TD_WAKER_THREAD && !writing->marks_interrupts)
        names.kind = TD_WAKER_THREAD_OR_INTERRUPT;
    if (waker.slice)
        names.slice = td_by_slice_total(writing->trace, waker.slice).name;
    return names;
}

static int by_length(const void *a, const void *b)
{
    const struct cause *first = a, *second = b;
    int order = TD_COMPARE(second->row.dur, first->row.dur);
    return order ? order : TD_COMPARE(first->arrival, second->arrival);
}

static int by_claim(const void *a, const void *b)
{
    const struct cause *first = a, *second = b;
    int order = TD_COMPARE(second->claim, first->claim);
    order = order ? order : TD_COMPARE(first->row.split_id, second->row.split_id);
    return order ? order : by_length(a, b);
}

/* Appends a cause for each different set of names: threads of one name count together. */
static void name_causes(struct writing *writing, const struct td_split *split, int64_t id)
{
    struct td_dict places = td_dict_make(writing->trace->heap, sizeof(size_t));
    TD_VEC_EACH(wait, &split->waits) {
        struct names by = names_of(writing, wait->waker), origin = names_of(writing, wait->origin);
        struct wait_cause_row row = {
            0,         id,       by.kind,        origin.kind,   by.process,
            by.thread, by.slice, origin.process, origin.thread, origin.slice};
        bool is_new = false;
        size_t *place = td_dict_put(&places, td_bytes(&row, sizeof row), &is_new);
        if (is_new) {
            *place = writing->causes.count;
            TD_VEC_PUSH(writing->trace->heap, &writing->causes) = (struct cause){row, 0, *place};
        }
        TD_VEC_AT(writing->trace->heap, &writing->causes, *place).row.dur += wait->dur;
    }
    td_dict_clear(&places);
}

/* Claims go by the share of their own split, since a frame's waits are short beside a trace's. */
static void choose_causes(struct writing *writing, const struct td_split *split, int64_t id,
                          bool is_kept)
{
    size_t first = writing->causes.count;
    name_causes(writing, split, id);
    size_t found = writing->causes.count - first, count = 0;
    if (!found)
        return;
    struct cause *causes = &writing->causes.items[first];
    qsort(causes, found, sizeof *causes, by_length);
    for (; count < MIN(found, CAUSES_PER_SPLIT) &&
           causes[count].row.dur >= split->dur / SMALLEST_CAUSE;
         count++)
        causes[count].claim = is_kept ? (double)causes[count].row.dur / (double)split->dur : 0;
    writing->causes.count = first + count;
}

static void write_causes(struct writing *writing)
{
    TD_VEC_SORT(&writing->causes, by_claim);
    for (size_t i = 0; i < writing->causes.count; i++) {
        const struct cause *cause = &writing->causes.items[i];
        bool is_kept = i < KEPT_CAUSES && cause->claim > 0;
        td_writer_add(&writing->trace->writer,
                      is_kept ? wait_cause_table() : wait_cause_overflow_table(), &cause->row);
    }
}

static int64_t stored(const struct td_split *split, enum td_wait_part part)
{
    return split->parts[part] ? split->parts[part] : TD_NULL;
}

static void write_split(struct writing *writing, const struct td_wait_sums *sums, int64_t id,
                        bool is_kept)
{
    const struct td_split *split = &sums->split;
    struct wait_split_row row = {.count = sums->count,
                                 .dur = split->dur,
                                 .running = stored(split, TD_PART_RUNNING),
                                 .runnable = stored(split, TD_PART_RUNNABLE),
                                 .io = stored(split, TD_PART_IO),
                                 .blocked = stored(split, TD_PART_BLOCKED),
                                 .sleeping = stored(split, TD_PART_SLEEPING),
                                 .gpu = stored(split, TD_PART_GPU),
                                 .split_id = id,
                                 .subject = sums->subject,
                                 .name = sums->name,
                                 .process = sums->process ? process_name(writing, sums->process)
                                                          : TD_NO_BYTES};
    td_writer_add(&writing->trace->writer,
                  is_kept ? wait_split_table() : wait_split_overflow_table(), &row);
}

static int by_subject_and_importance(const void *a, const void *b)
{
    const struct td_wait_sums *first = *(struct td_wait_sums *const *)a;
    const struct td_wait_sums *second = *(struct td_wait_sums *const *)b;
    if (first->subject != second->subject)
        return TD_COMPARE(first->subject, second->subject);
    int order = TD_COMPARE(second->importance, first->importance);
    return order ? order : td_bytes_compare(first->name, second->name);
}

void td_wait_rows_write(struct td_trace *trace, const struct td_wait_summary *summary)
{
    struct writing writing = {.trace = trace,
                              .marks_interrupts = summary->marks_interrupts,
                              .scratch = td_arena_make(trace->heap),
                              .texts = td_dict_make(trace->heap, 0)};
    struct td_wait_sums whole = {.subject = TD_SUBJECT_TRACE, .count = (int64_t)summary->switches};
    if (summary->marks_interrupts)
        whole.name = td_str("marks interrupts");
    write_split(&writing, &whole, 0, true);

    if (summary->count)
        qsort(summary->sums, summary->count, sizeof(struct td_wait_sums *),
              by_subject_and_importance);
    size_t written[G_N_ELEMENTS(limits)] = {0};
    for (size_t i = 0; i < summary->count; i++) {
        const struct td_wait_sums *sums = summary->sums[i];
        if (written[sums->subject] == limits[sums->subject].written)
            continue;
        bool is_kept = written[sums->subject]++ < limits[sums->subject].kept;
        write_split(&writing, sums, (int64_t)i + 1, is_kept);
        choose_causes(&writing, &sums->split, (int64_t)i + 1, is_kept);
    }
    write_causes(&writing);
}
