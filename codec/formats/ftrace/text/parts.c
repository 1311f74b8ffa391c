/* A systrace page holds its viewer, then one section for each source of data:
 *
 *     <script class="trace-data" type="application/text">     up to </script>
 *     var linuxPerfData = "\                                  older: a string of many lines
 */
#include "codec/formats/ftrace/text/parts.h"

#include "codec/formats/ftrace/text/line.h"
#include "codec/formats/ftrace/text/notes.h"

#include <glib.h>

#define LISTING_TITLE "PROCESS DUMP"
#define END_TAG "</script>"

struct search {
    struct td_trace *trace;
    struct td_text_parts *parts;
};

/* What stands in `text` before `rest`, which is its end. */
static struct td_bytes up_to(struct td_bytes text, struct td_bytes rest)
{
    return td_bytes_head(text, text.size - rest.size);
}

static bool is_event(struct td_bytes line)
{
    struct td_text_line event;
    return td_text_line_parse(line, &event);
}

struct td_bytes td_text_find_start(struct td_bytes text)
{
    struct td_text_loss loss;
    for (struct td_bytes rest = text, start = text; rest.size; start = rest) {
        struct td_bytes line = td_text_line_take(&rest);
        if (memchr(start.data, '\0', start.size - rest.size))
            break;
        if (td_bytes_starts(line, "# tracer:") || td_bytes_contains(line, "\r# tracer:") ||
            td_text_loss_parse(line, &loss) || is_event(line))
            return start;
    }
    return TD_NO_BYTES;
}

static void add_events(struct search *search, struct td_bytes text)
{
    if (!search->parts->events.count) {
        struct td_bytes body = td_text_find_start(text);
        for (struct td_bytes above = up_to(text, body); above.size;)
            td_text_note_count(&search->trace->tally, td_text_line_take(&above));
        text = body;
    }
    if (text.size)
        TD_VEC_PUSH(search->trace->heap, &search->parts->events) = text;
}

/* From the listing's title on, or empty. Searched as bytes: most files are long and have none. */
static struct td_bytes find_listing(struct td_bytes text)
{
    for (struct td_bytes before, rest = text;
         td_bytes_split(rest, LISTING_TITLE, &before, &rest);) {
        struct td_bytes title = td_bytes_skip(text, text.size - rest.size - strlen(LISTING_TITLE));
        bool starts_line = title.data == text.data || title.data[-1] == '\n' ||
                           td_bytes_ends(up_to(text, title), TD_BYTE_ORDER_MARK);
        if (starts_line && !td_text_line_take(&rest).size)
            return title;
    }
    return td_bytes_skip(text, text.size);
}

/* A header, or a user and then a pid. */
static bool is_listing_row(struct td_bytes line)
{
    struct td_bytes word, rest;
    int64_t pid = 0;
    return td_bytes_split(line, " ", &word, &rest) &&
           td_bytes_split(td_bytes_trim(rest), " ", &word, &rest) &&
           (td_bytes_is(word, "PID") || td_parse_int(word, &pid));
}

/* Returns what follows the listing that `text` starts with. */
static struct td_bytes add_listing(struct search *search, struct td_bytes text)
{
    struct td_bytes rest = text;
    td_text_line_take(&rest);
    for (struct td_bytes next = rest; next.size; rest = next) {
        struct td_bytes line = td_text_line_take(&next);
        if (td_bytes_starts(line, "#") || td_bytes_starts(line, "CPU:") || is_event(line))
            break;
        if (!is_listing_row(line) && !td_bytes_is(line, LISTING_TITLE))
            td_text_note_count(&search->trace->tally, line);
    }
    TD_VEC_PUSH(search->trace->heap, &search->parts->listings) = up_to(text, rest);
    return rest;
}

static void add_text(struct search *search, struct td_bytes text)
{
    while (text.size && !td_heap_exceeded(search->trace->heap, 0)) {
        struct td_bytes listing = find_listing(text);
        add_events(search, up_to(text, listing));
        text = listing.size ? add_listing(search, listing) : listing;
    }
}

/* It can quote a text trace, whose first event would then seem to fill a line. */
static bool is_json(struct td_bytes text)
{
    text = td_bytes_trim(text);
    if (td_bytes_starts(text, "["))
        text = td_bytes_trim(td_bytes_skip(text, 1));
    return td_bytes_starts(text, "{") &&
           td_bytes_starts(td_bytes_trim(td_bytes_skip(text, 1)), "\"");
}

static void add_section(struct search *search, struct td_bytes section)
{
    struct td_bytes content = td_bytes_trim(section);
    const char *unread = NULL;
    if (is_json(content))
        unread = "page section: JSON";
    else if (td_bytes_starts(content, "CGROUP DUMP"))
        unread = "page section: CGROUP DUMP";
    else if (td_text_find_start(content).data || find_listing(content).size)
        add_text(search, content);
    else if (content.size)
        unread = "page section: unknown";
    if (unread)
        td_trace_count(search->trace, TD_Q_SKIPPED_RECORDS, unread, 1);
}

/* The tag can be part of a marker's name. But where the data has no last newline, systrace's
 * indented tag ends its last line. */
static struct td_bytes take_script(struct td_bytes *page)
{
    struct td_bytes all = *page;
    for (struct td_bytes start = all; page->size; start = *page) {
        struct td_bytes line = td_text_line_take(page);
        if (td_bytes_starts(line, END_TAG))
            return up_to(all, start);
        if (td_bytes_ends(line, "  " END_TAG) || (td_bytes_ends(line, END_TAG) && !is_event(line)))
            return td_bytes_head(all, (size_t)(line.data - all.data) + line.size - strlen(END_TAG));
    }
    return all;
}

/* The first releases close the string with a made-up event at time 0, for their viewer's sake. */
static struct td_bytes take_string(struct td_bytes *page)
{
    struct td_bytes all = *page;
    for (struct td_bytes start = all; page->size; start = *page) {
        struct td_bytes line = td_bytes_trim(td_bytes_take_line(page));
        if (td_bytes_is(line, "\";") || td_bytes_starts(line, "dummy-0000 ") ||
            td_bytes_starts(line, END_TAG))
            return up_to(all, start);
        if (td_bytes_ends(line, "\\n\";"))
            return up_to(all, *page);
    }
    return all;
}

/* Moves `page` past a line or, if that opens a section, past the section. Viewers quote these
 * openings, but never as a line of their own. */
static bool take_section(struct td_bytes *page, struct td_bytes *section)
{
    struct td_bytes start = *page, line = td_text_line_take(page), tag, rest;
    if (td_bytes_ends(line, "var linuxPerfData = \"\\")) {
        *section = take_string(page);
        return true;
    }
    if (!td_bytes_starts(line, "<script") || !td_bytes_split(line, ">", &tag, &rest) ||
        !(td_bytes_contains(tag, "trace-data") || td_bytes_contains(tag, "viewer-data")))
        return false;
    *page = td_bytes_skip(start, (size_t)(line.data - start.data) + tag.size + 1);
    *section = take_script(page);
    return true;
}

static bool has_sections(struct td_bytes page)
{
    for (struct td_bytes section; page.size;)
        if (take_section(&page, &section))
            return true;
    return false;
}

static void add_sections(struct search *search, struct td_bytes page)
{
    while (page.size) {
        struct td_bytes start = page, section;
        if (take_section(&page, &section))
            add_section(search, section);
        else if (is_event(td_text_line_take(&start)))
            td_trace_count(search->trace, TD_Q_SKIPPED_RECORDS, "event outside the page's data", 1);
    }
}

/* In a page from another tool, the data is whichever scripts hold some. */
static void add_scripts(struct search *search, struct td_bytes page)
{
    for (struct td_bytes before; td_bytes_split(page, "<script", &before, &page) &&
                                 td_bytes_split(page, ">", &before, &page);) {
        struct td_bytes script = take_script(&page);
        if (td_text_find_start(script).data || find_listing(script).size)
            add_section(search, script);
    }
}

bool td_text_parts_find(struct td_trace *trace, struct td_bytes file, struct td_text_parts *out,
                        struct td_error *err)
{
    struct search search = {trace, out};
    *out = (struct td_text_parts){0};
    if (is_json(file))
        return td_fail(
            err, TD_E_UNKNOWN_FORMAT,
            "the ftrace text is inside JSON, but not as its systemTraceEvents; take it out");
    if (!td_bytes_contains(up_to(file, td_text_find_start(file)), "<script"))
        add_text(&search, file);
    else if (has_sections(file))
        add_sections(&search, file);
    else
        add_scripts(&search, file);
    return out->events.count ||
           td_fail(err, TD_E_UNKNOWN_FORMAT, "no data section of the web page holds ftrace text");
}
