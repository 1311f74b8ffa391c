#include "codec/core/no_events.h"

#include <glib.h>

enum {
    LONGEST_SUBJECT = 40, /* bytes; with each one replaced by U+FFFD the reason still fits */
};

void td_no_events_suggest(struct td_trace *trace, const char *reason)
{
    g_strlcpy(trace->summary->no_events, reason, sizeof trace->summary->no_events);
}

/* NULL if no record or event was skipped. */
static const struct td_tally_entry *most_skipped(const struct td_tally *tally)
{
    const struct td_tally_entry *most = NULL;
    for (size_t i = 0; i < td_dict_count(&tally->subjects); i++) {
        const struct td_tally_entry *entry = td_dict_at(&tally->subjects, i);
        if ((entry->quality == TD_Q_SKIPPED_RECORDS || entry->quality == TD_Q_SKIPPED_EVENTS) &&
            (!most || entry->count > most->count))
            most = entry;
    }
    return most;
}

static char *find_reason(const struct td_trace *trace)
{
    if (trace->summary->unfinished)
        return g_strdup("the recording was cut off before its first event");
    const struct td_tally_entry *skipped = most_skipped(&trace->tally);
    uint64_t lost = trace->tally.totals[TD_Q_LOST_EVENTS];
    if (lost && (!skipped || lost >= skipped->count))
        return g_strdup("the recorder lost every event");
    if (*trace->summary->no_events)
        return g_strdup(trace->summary->no_events);
    if (!skipped)
        return g_strdup("nothing was recorded; the file has only headers and settings");
    struct td_bytes subject = td_bytes_head(td_tally_subject(skipped), LONGEST_SUBJECT);
    g_autofree char *valid = g_utf8_make_valid((const char *)subject.data, (gssize)subject.size);
    return g_strdup_printf("it holds nothing that tracedock reads; most of it is \"%s\"", valid);
}

void td_no_events_explain(struct td_trace *trace)
{
    g_autofree char *reason = trace->summary->events ? g_strdup("") : find_reason(trace);
    td_no_events_suggest(trace, reason);
    if (*reason)
        td_trace_count(trace, TD_Q_NO_EVENTS, reason, 1);
}
