/* Each table has a header, whose last columns tell its kind:
 *
 *     USER PID PPID VSZ RSS WCHAN PC S NAME COMM    processes
 *     USER PID TID CMD                              threads
 *     USER PID PPID VSIZE RSS WCHAN PC NAME         before Android 8: processes, each with its
 * threads
 */
#include "codec/formats/ftrace/text/listing.h"

#include "codec/core/owners.h"

#include <glib.h>

enum table {
    NO_TABLE,
    PROCESSES,
    THREADS,
    MIXED,
};

enum {
    KTHREADD_PID = 2,
    USUAL_COLUMNS = 5, /* at most, between the ids and the name */
};

struct row {
    int32_t first_id, second_id;
    struct td_bytes size; /* of its address space; not in a table of threads */
    struct td_bytes name;
};

struct listing {
    struct td_trace *trace;
    enum table table;
    struct row process; /* the latest, in a mixed table */
};

static struct td_bytes take_word(struct td_bytes *line)
{
    struct td_bytes word = td_bytes_trim(*line), rest = TD_NO_BYTES;
    td_bytes_split(word, " ", &word, &rest);
    *line = td_bytes_trim(rest);
    return word;
}

static bool take_id(struct td_bytes *line, int32_t *out)
{
    int64_t id = 0;
    bool ok = td_parse_int(take_word(line), &id) && id >= 0 && id <= INT32_MAX;
    *out = ok ? (int32_t)id : 0;
    return ok;
}

static enum table table_of(struct td_bytes header)
{
    if (td_bytes_contains(header, " TID "))
        return THREADS;
    return td_bytes_ends(header, " COMM") ? PROCESSES : MIXED;
}

/* WCHAN can be blank, so the name is found by the one-letter state before it. */
static bool skip_to_name(struct td_bytes *line)
{
    for (int column = 0; column < USUAL_COLUMNS; column++) {
        struct td_bytes word = take_word(line);
        if (word.size == 1 && g_ascii_isalpha(word.data[0]))
            return true;
    }
    return false;
}

/* NAME without the COMM after it. A kernel thread's is in brackets, and can have spaces. */
static struct td_bytes name_before_comm(struct td_bytes line)
{
    struct td_bytes name, comm;
    if (td_bytes_starts(line, "[") && td_bytes_split(line, "] ", &name, &comm))
        return td_bytes_head(line, name.size + 1);
    return take_word(&line);
}

static bool read_row(enum table table, struct td_bytes line, struct row *row)
{
    take_word(&line); /* the user */
    if (!take_id(&line, &row->first_id) || !take_id(&line, &row->second_id))
        return false;
    if (table != THREADS) {
        row->size = take_word(&line);
        if (!skip_to_name(&line))
            return false;
    }
    row->name = table == PROCESSES ? name_before_comm(line) : line;
    return row->first_id > 0;
}

/* As the kernel has it: "[kthreadd]" and "/system/bin/netd" are "kthreadd" and "netd". */
static struct td_bytes bare_name(struct td_bytes name)
{
    struct td_bytes folder;
    if (td_bytes_starts(name, "[") && td_bytes_ends(name, "]"))
        return td_bytes_head(td_bytes_skip(name, 1), name.size - 2);
    if (td_bytes_starts(name, "/"))
        td_bytes_split_last(name, '/', &folder, &name);
    return name;
}

/* systrace lists the tasks before and after the recording. The id of one that died in between
 * may have a new owner, so the name has to tell. */
static bool can_be_listed_as(const struct td_thread *thread, struct td_bytes name)
{
    return !thread->gone || td_names_match(thread->name, name);
}

static int64_t time_of_listing(const struct td_thread *thread)
{
    return thread->gone ? thread->since : TD_MAX_TIME;
}

static void add_thread(struct td_trace *trace, int32_t pid, int32_t tid, struct td_bytes name)
{
    struct td_thread *thread = td_tasks_latest(trace->tasks, tid);
    if (!thread || !can_be_listed_as(thread, name))
        return;
    td_tasks_name_thread(trace->tasks, thread, name, TD_FROM_LISTING, TD_MAX_TIME);
    td_owners_claim(trace, thread, pid, TD_BY_POLL, time_of_listing(thread));
}

static void add_process(struct td_trace *trace, const struct row *row)
{
    struct td_process *process = td_tasks_suppose_process(trace->tasks, row->first_id, TD_MAX_TIME);
    struct td_thread *main = process->main;
    if (!can_be_listed_as(main, bare_name(row->name)))
        return;
    td_tasks_list_process(trace->tasks, process, bare_name(row->name));
    td_owners_claim(trace, main, row->first_id, TD_BY_POLL, time_of_listing(main));
}

/* A thread is listed under its process as a child is, but shares its address space. */
static bool is_thread_of(const struct row *row, const struct row *process)
{
    return row->second_id == process->first_id && row->second_id > KTHREADD_PID &&
           td_bytes_equal(row->size, process->size) && !td_bytes_starts(row->name, "/");
}

static void add_row(struct listing *listing, const struct row *row)
{
    if (listing->table == THREADS) {
        add_thread(listing->trace, row->first_id, row->second_id, row->name);
    } else if (listing->table == MIXED && is_thread_of(row, &listing->process)) {
        add_thread(listing->trace, row->second_id, row->first_id, row->name);
    } else {
        add_process(listing->trace, row);
        listing->process = *row;
    }
}

static void read_tables(struct td_trace *trace, struct td_bytes *text)
{
    struct listing listing = {.trace = trace};
    while (text->size && !td_heap_exceeded(trace->heap, 0)) {
        struct td_bytes line = td_bytes_trim(td_bytes_take_line(text));
        struct row row = {0};
        if (td_bytes_starts(line, "USER "))
            listing.table = table_of(line);
        else if (listing.table && read_row(listing.table, line, &row))
            add_row(&listing, &row);
        else if (td_bytes_starts(line, "<") || td_bytes_starts(line, "#"))
            return;
    }
}

void td_text_listing_read(struct td_trace *trace, struct td_bytes text)
{
    for (struct td_bytes before; td_bytes_split(text, "PROCESS DUMP", &before, &text);)
        if (!td_bytes_trim(td_bytes_take_line(&text)).size)
            read_tables(trace, &text);
}
