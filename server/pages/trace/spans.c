/* A trace's longest frames and slices, singly and summed, with where their time went. */
#include "store/spans.h"
#include "gate/report/waits.h"
#include "server/pages/trace/sections.h"

#include <inttypes.h>

enum {
    LISTED_SPANS = 10, /* of each kind */
};

/* Empty where it would round to nothing, or wrongly to all. */
static const char *say_share(GPtrArray *pool, double part, double whole)
{
    double percent = 100 * part / whole;
    return percent < 1 || (percent > 99 && part < whole) ? "" : td_say(pool, " (%.0f%%)", percent);
}

/* "sleeping 80 ms (79%); running 21 ms (21%)" */
static const char *say_parts(GPtrArray *pool, const double parts[TD_WAIT_PARTS], int64_t whole)
{
    g_autoptr(GString) phrase = g_string_new(NULL);
    bool is_said[TD_WAIT_PARTS] = {false};
    for (;;) {
        int longest = -1;
        for (int part = 0; part < TD_WAIT_PARTS; part++)
            if (!is_said[part] && parts[part] > (longest < 0 ? 0 : parts[longest]))
                longest = part;
        if (longest < 0)
            return td_say(pool, "%s", phrase->str);
        is_said[longest] = true;
        g_string_append_printf(phrase, "%s%s %s%s", phrase->len ? "; " : "",
                               td_say_wait_part((enum td_wait_part)longest),
                               td_say_amount(pool, parts[longest], "ns"),
                               say_share(pool, parts[longest], (double)whole));
    }
}

static const char *say_thread(GPtrArray *pool, const struct td_long_span *span)
{
    if (!span->tid)
        return "an unknown thread";
    const char *process = td_say_after(pool, " of ", span->process);
    return td_say(pool, "thread %" PRId64 "%s%s", span->tid, td_say_after(pool, " ", span->thread),
                  process);
}

static void add_span(const struct td_trace_page *page, GPtrArray *cells,
                     const struct td_long_span *span)
{
    GPtrArray *pool = page->pool;
    const char *subject = span->is_frame
                              ? td_say(pool, "%s frame%s", td_say_escaped(pool, span->name),
                                       span->is_late ? ", late," : "")
                              : td_say_quoted(pool, span->name);
    const char *start =
        td_say(pool, "%.3f s", ((double)span->ts - (double)page->facts.start_ts) / 1e9);
    const char *parts = !page->facts.switches ? "not recorded"
                        : span->is_split      ? say_parts(pool, span->parts, span->dur)
                                              : "not worked out, since that would take too long";
    td_add_cells(cells, TD_ROW(td_say_amount(pool, (double)span->dur, "ns"),
                               td_say(pool, "%s on %s", subject, say_thread(pool, span)),
                               td_say_perfetto_link(page, span->ts, span->dur, start), parts));
}

static void add_longest(const struct td_trace_page *page, const GArray *spans, bool of_frames)
{
    int64_t total = of_frames ? page->facts.frames : page->facts.slices;
    if (!total)
        return;
    td_outline_add_heading(page->outline, of_frames ? "Longest frames" : "Longest slices");
    const char *counted = td_say_count(page->pool, (size_t)total, of_frames ? "frame" : "slice");
    if (!spans) {
        td_outline_add_line(
            page->outline,
            td_say(page->pool, "The file has %s, which are not in the database now.", counted));
        return;
    }
    GPtrArray *cells = NULL;
    for (guint i = 0; i < spans->len; i++) {
        const struct td_long_span *span = &g_array_index(spans, struct td_long_span, i);
        if (span->is_frame != of_frames)
            continue;
        if (!cells)
            cells =
                td_outline_add_table(page->outline, TD_ROW("Took", "Name", "Began at", "Spent"));
        add_span(page, cells, span);
    }
    td_outline_add_line(
        page->outline,
        td_say(page->pool, "%s of %s. Left out are those whose end was not seen%s.%s",
               cells ? "The longest" : "None", counted,
               of_frames ? "" : ", instants, async slices and interrupts",
               cells && page->has_timeline ? " Click when one began to see it in Perfetto." : ""));
}

static void add_sum(GPtrArray *pool, GPtrArray *cells, const struct td_summed_spans *sum)
{
    const char *subject = sum->subject == TD_SUBJECT_STARTUP ? "start-up"
                          : sum->subject == TD_SUBJECT_FRAME ? "frames of"
                                                             : "slice";
    const char *spent = say_parts(pool, sum->parts, sum->dur);
    struct td_waited_for wait = {.waker = sum->waker, .origin = sum->origin};
    if (sum->waited)
        spent =
            td_say(pool, "%s. Waited %s for %s", spent,
                   td_say_amount(pool, (double)sum->waited, "ns"), td_say_waited_for(pool, &wait));
    td_add_cells(cells, TD_ROW(td_say_amount(pool, (double)sum->dur, "ns"),
                               td_say(pool, "%s %s", subject, td_say_quoted(pool, sum->name)),
                               td_say(pool, "%" PRId64, sum->count), spent));
}

static bool add_sums(const struct td_trace_page *page, struct td_error *err)
{
    g_autoptr(GArray) sums = td_select_summed_spans(&page->scope, LISTED_SPANS, err);
    if (!sums || !sums->len)
        return sums != NULL;
    td_outline_add_heading(page->outline, "Where the time went, by name");
    GPtrArray *cells =
        td_outline_add_table(page->outline, TD_ROW("In all", "Name", "Count", "Spent"));
    for (guint i = 0; i < sums->len; i++)
        add_sum(page->pool, cells, &g_array_index(sums, struct td_summed_spans, i));
    td_outline_add_line(
        page->outline, td_say(page->pool, "Up to %d of each kind, with the longest wait on record.",
                              LISTED_SPANS));
    return true;
}

bool td_add_trace_spans(const struct td_trace_page *page, struct td_error *err)
{
    if (!page->facts.frames && !page->facts.slices)
        return true;
    g_autoptr(GArray) spans = NULL;
    if (!page->facts.lacks_events) {
        spans = td_select_longest_spans(&page->scope, LISTED_SPANS, err);
        if (!spans)
            return false;
    }
    add_longest(page, spans, true);
    add_longest(page, spans, false);
    if (page->facts.switches)
        return add_sums(page, err);
    td_outline_add_line(page->outline, "Where their time went is unknown: the trace has no "
                                       "scheduler events. Record sched_switch and sched_waking.");
    return true;
}
