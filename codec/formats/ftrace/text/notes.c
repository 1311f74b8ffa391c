#include "codec/formats/ftrace/text/notes.h"

#include "codec/model/kernel/timeline.h"

#include <glib.h>

/* Lines that start and end so. Without an end, the start is the whole line. */
static const struct {
    const char *start, *end;
} harmless[] = {
    {"#", ""},
    {"=> ", ""}, /* a frame */
    /* atrace, bytrace and hitrace */
    {"capturing trace", ""},
    {"done", NULL},
    {"TRACE:", NULL},
    {"trace read done", ""},
    /* trace-cmd */
    {"cpus=", ""},
    {"version = ", ""},
    {"CPU ", " is empty"},
    /* adb, and the command itself in a copy of the console */
    {"* daemon ", ""},
    {"adb server ", "killing..."},
    {"$ ", ""},
};

static bool number_between(struct td_bytes line, const char *start, const char *end, int64_t *out)
{
    struct td_bytes before, after;
    return td_bytes_split(line, start, &before, &after) &&
           td_bytes_split(after, end, &before, &after) && td_parse_int(before, out) && *out >= 0;
}

bool td_text_loss_parse(struct td_bytes line, struct td_text_loss *out)
{
    static const char header[] = "# entries-in-buffer/entries-written: ";
    int64_t kept = 0, written = 0;
    *out = (struct td_text_loss){.cpu = -1};
    if (td_bytes_starts(line, header) && number_between(line, ": ", "/", &kept) &&
        number_between(td_bytes_skip(line, strlen(header)), "/", " ", &written)) {
        out->count = MAX(written - kept, 0);
        return true;
    }
    /* The kernel's "CPU:0 [LOST 12 EVENTS]", trace-cmd's "CPU:0 [12 EVENTS DROPPED]". */
    if (td_bytes_starts(line, "CPU:") && td_bytes_contains(line, "EVENTS") &&
        number_between(line, "CPU:", " [", &out->cpu)) {
        if (!number_between(line, "[LOST ", " EVENTS", &out->count) &&
            !number_between(line, "[", " EVENTS", &out->count))
            out->count = 1;
        return out->cpu < TD_MAX_CPUS;
    }
    /* This CPU's earlier events were overwritten. The header has counted them. */
    return number_between(line, "##### CPU ", " buffer started", &out->cpu) &&
           out->cpu < TD_MAX_CPUS;
}

/* hitrace's progress: "2025/06/04 10:14:52 start capture". Its errors look the same. */
static bool is_progress(struct td_bytes line)
{
    static const char stamp[] = "0000/00/00 00:00:00 ";
    for (size_t i = 0; stamp[i]; i++)
        if (i == line.size || (g_ascii_isdigit(line.data[i]) ? '0' : line.data[i]) != stamp[i])
            return false;
    return !td_bytes_contains(line, "error");
}

static bool is_harmless(struct td_bytes line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++) {
        const char *start = harmless[i].start, *end = harmless[i].end;
        if (end ? td_bytes_starts(line, start) && td_bytes_ends(line, end)
                : td_bytes_is(line, start))
            return true;
    }
    return is_progress(line);
}

void td_text_note_count(struct td_tally *tally, struct td_bytes line)
{
    if (line.size && !is_harmless(line))
        td_tally_add(tally, TD_Q_SKIPPED_RECORDS, td_str("unreadable line"), 1);
}
