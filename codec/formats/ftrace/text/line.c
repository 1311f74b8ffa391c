#include "codec/formats/ftrace/text/line.h"

#include "codec/model/kernel/timeline.h"

#include <glib.h>

enum {
    LONGEST_COLUMNS = 512, /* up to the arguments; it bounds the search in a hostile line */
    NAME_COLUMN = 16,
    NS_DIGITS = 9,
    SAFE_DIGITS = 18, /* always fit an int64_t */
};

static bool is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

static bool is_blank(uint8_t c)
{
    return c == ' ' || c == '\t';
}

static bool is_word(uint8_t c)
{
    return !is_blank(c) && c != ':';
}

/* An unknown tgid is all dashes. */
static bool is_filler(uint8_t c)
{
    return is_blank(c) || c == '-';
}

/* Not td_bytes_skip: the callers have counted `size` within the text, and a line has many steps. */
static inline void advance(struct td_bytes *text, size_t size)
{
    *text = td_bytes(text->data + size, text->size - size);
}

/* These take the run of such characters from the start, or from the end, of `text`. */
static inline struct td_bytes take(struct td_bytes *text, bool (*belongs)(uint8_t))
{
    struct td_bytes run = td_bytes(text->data, 0);
    while (run.size < text->size && belongs(text->data[run.size]))
        run.size++;
    advance(text, run.size);
    return run;
}

static inline struct td_bytes take_last(struct td_bytes *text, bool (*belongs)(uint8_t))
{
    struct td_bytes all = *text;
    while (text->size && belongs(text->data[text->size - 1]))
        text->size--;
    advance(&all, text->size);
    return all;
}

static bool skip(struct td_bytes *text, uint8_t mark)
{
    bool found = text->size && text->data[0] == mark;
    if (found)
        advance(text, 1);
    return found;
}

static bool skip_last(struct td_bytes *text, uint8_t mark)
{
    bool found = text->size && text->data[text->size - 1] == mark;
    text->size -= found;
    return found;
}

__attribute__((cold, noinline)) static bool fits(struct td_bytes digits)
{
    int64_t value = 0;
    return td_parse_int(digits, &value);
}

/* The digits at the start, if there are any and they fit. One pass: every line has several. */
__attribute__((always_inline)) static inline bool take_number(struct td_bytes *text, int64_t *out)
{
    size_t size = 0;
    uint64_t value = 0;
    for (; size < text->size && is_digit(text->data[size]); size++)
        value = value * 10 + text->data[size] - '0';
    struct td_bytes digits = td_bytes(text->data, size);
    advance(text, size);
    *out = (int64_t)value;
    return size > SAFE_DIGITS ? fits(digits) : size > 0;
}

static inline bool parse_id(struct td_bytes digits, int32_t *out)
{
    int64_t id = 0;
    bool ok = take_number(&digits, &id) && !digits.size && id <= INT32_MAX;
    *out = ok ? (int32_t)id : 0;
    return ok;
}

/* The kernel prints "<...>" for a name that it has forgotten, and systrace puts the tid there. */
static bool is_placeholder(struct td_bytes name)
{
    if (!skip_last(&name, '>'))
        return false;
    return td_bytes_is(name, "<...") || (take_last(&name, is_digit).size && td_bytes_is(name, "<"));
}

/* trace-cmd puts "instance: " before the name, which it pads to a column of its own. */
static struct td_bytes without_instance(struct td_bytes name)
{
    if (name.size <= NAME_COLUMN + strlen(": "))
        return name;
    struct td_bytes end = td_bytes_skip(name, name.size - NAME_COLUMN - strlen(": "));
    return td_bytes_starts(end, ":  ") ? td_bytes_trim(td_bytes_skip(end, 1)) : name;
}

/* What stands before the CPU, read backwards. */
static bool parse_task(struct td_bytes text, struct td_text_line *out)
{
    out->tgid = 0;
    take_last(&text, is_blank);
    if (skip_last(&text, ')')) {
        take_last(&text, is_blank);
        parse_id(take_last(&text, is_digit), &out->tgid);
        if (skip_last(&text, '-')) /* dashes, or a negative number: unknown */
            out->tgid = 0;
        take_last(&text, is_filler);
        if (!skip_last(&text, '('))
            return false;
        take_last(&text, is_blank);
    }
    if (!parse_id(take_last(&text, is_digit), &out->tid) || !skip_last(&text, '-'))
        return false;
    text = without_instance(text);
    out->comm = is_placeholder(text) ? TD_NO_BYTES : text;
    return true;
}

/* In integers: a double would lose nanoseconds. Moves `from` only past a whole time. */
__attribute__((always_inline)) static inline bool take_time(struct td_bytes *from, int64_t *out)
{
    static const int64_t scale[] = {1000000000, 100000000, 10000000, 1000000, 100000,
                                    10000,      1000,      100,      10,      1};
    struct td_bytes text = *from;
    int64_t seconds = 0, fraction = 0;
    take(&text, is_blank);
    if (!take_number(&text, &seconds) || !skip(&text, '.'))
        return false;
    struct td_bytes digits = td_bytes_head(text, NS_DIGITS);
    if (!take_number(&digits, &fraction))
        return false;
    size_t count = (size_t)(digits.data - text.data);
    advance(&text, count);
    take(&text, is_digit); /* finer than a nanosecond */
    if (!skip(&text, ':'))
        return false;
    *out = td_time_clamp(td_nanoseconds((uint64_t)seconds, (uint64_t)(fraction * scale[count])));
    *from = text;
    return true;
}

/* h, s or z: a hard, soft or non-maskable interrupt; in capitals, one inside another. It is the
 * third flag, or on some real-time kernels the fourth. */
static bool shows_interrupt(struct td_bytes flags)
{
    for (size_t i = 2; i < MIN(flags.size, 4); i++) {
        uint8_t lower_case = flags.data[i] | 0x20;
        if (lower_case == 'h' || lower_case == 's' || lower_case == 'z')
            return true;
    }
    return false;
}

/* What follows the bracket, up to the event's name. */
__attribute__((always_inline)) static inline bool take_cpu_and_time(struct td_bytes *text,
                                                                    struct td_text_line *out)
{
    int64_t cpu = 0;
    if (!take_number(text, &cpu) || cpu >= TD_MAX_CPUS || !skip(text, ']'))
        return false;
    out->cpu = (uint32_t)cpu;
    out->in_interrupt = false;
    if (take_time(text, &out->ts))
        return true;
    take(text, is_blank);
    out->in_interrupt = shows_interrupt(take(text, is_word)); /* the flags, however many */
    return take_time(text, &out->ts);
}

/* The kernel prints these two events without their names. Their frames follow, one a line. */
static bool name_stack(struct td_bytes text, struct td_text_line *out)
{
    bool is_user = td_bytes_starts(text, "<user stack trace>");
    out->event = td_str(is_user ? "user_stack" : "kernel_stack");
    return is_user || td_bytes_starts(text, "<stack trace>");
}

/* "sys_read(fd: 3)", "sys_read -> 0x1" and "sys_enter_read: fd: 3" have the call's name where the
 * event's would be, so that word stays in the arguments. */
static bool name_syscall(struct td_bytes *text, struct td_text_line *out)
{
    struct td_bytes word = out->event;
    if (td_bytes_starts(word, "sys_enter") || td_bytes_contains(word, "("))
        out->event = td_str("sys_enter");
    else if (td_bytes_starts(word, "sys_exit") || td_bytes_starts(*text, " -> "))
        out->event = td_str("sys_exit");
    else
        return skip(text, ':');
    *text = td_bytes(word.data, word.size + text->size);
    return true;
}

static bool take_event(struct td_bytes *text, struct td_text_line *out)
{
    take(text, is_blank);
    if (td_bytes_starts(*text, "<"))
        return name_stack(*text, out);
    out->event = take(text, is_word);
    /* A marker is named after the function that wrote it, or its address if that is hidden. */
    if (td_bytes_is(out->event, "0") || td_bytes_starts(out->event, "0x"))
        out->event = td_str("tracing_mark_write");
    return td_bytes_starts(out->event, "sys_") ? name_syscall(text, out) : skip(text, ':');
}

/* Finds the next "[cpu] flags time:", which a thread's name could hold too. Moves `search` past
 * its bracket, and sets `rest` to what follows it. */
static inline bool find_time(struct td_bytes *search, struct td_bytes *rest,
                             struct td_text_line *out)
{
    const uint8_t *bracket = NULL;
    while (search->size && (bracket = memchr(search->data, '[', search->size))) {
        advance(search, (size_t)(bracket - search->data) + 1);
        *rest = *search;
        if (take_cpu_and_time(rest, out))
            return true;
    }
    return false;
}

struct td_bytes td_text_line_take(struct td_bytes *text)
{
    /* Joined files have several byte order marks. */
    struct td_bytes line = td_bytes_trim(td_bytes_without_bom(td_bytes_take_line(text)));
    /* In an old systrace page the lines are one JavaScript string. Only newlines are escaped. */
    if (td_bytes_ends(line, "\\n\\"))
        return td_bytes_trim_end(td_bytes_head(line, line.size - strlen("\\n\\")));
    if (td_bytes_ends(line, "\\n\";"))
        return td_bytes_trim_end(td_bytes_head(line, line.size - strlen("\\n\";")));
    return line;
}

bool td_text_line_parse(struct td_bytes text, struct td_text_line *out)
{
    struct td_bytes head = td_bytes_head(text, LONGEST_COLUMNS), search = head, rest;
    while (find_time(&search, &rest, out)) {
        struct td_bytes task = td_bytes_head(head, head.size - search.size - 1);
        if (take_event(&rest, out) && parse_task(task, out)) {
            out->arguments = td_bytes_skip(text, head.size - rest.size);
            take(&out->arguments, is_blank);
            return true;
        }
    }
    return false;
}

/* It goes from bracket to bracket, and cuts out and parses only a line that seems earlier. */
int64_t td_text_first_time(struct td_bytes lines)
{
    int64_t first = TD_MAX_TIME;
    struct td_text_line line;
    const uint8_t *bracket = NULL;
    for (struct td_bytes search = lines;
         search.size && (bracket = memchr(search.data, '[', search.size));) {
        advance(&search, (size_t)(bracket - search.data) + 1);
        struct td_bytes columns = td_bytes_head(search, LONGEST_COLUMNS);
        if (!take_cpu_and_time(&columns, &line) || line.ts >= first)
            continue;
        const uint8_t *newline = memrchr(lines.data, '\n', lines.size - search.size);
        if (newline)
            advance(&lines, (size_t)(newline - lines.data) + 1);
        if (td_text_line_parse(td_text_line_take(&lines), &line))
            first = MIN(first, line.ts);
        search = lines;
    }
    return first;
}
