/* hilog-plugin: lines of the system log, about a kilobyte of them to a record. */
#include "codec/formats/htrace/plugins/bridge.h"
#include "codec/formats/htrace/plugins/log_lines.h"
#include "codec/formats/htrace/plugins/polls.h"

#include <glib.h>
#include <hilog.pb-c.h>

#define HILOG_COLUMNS(X) \
    X(I64, ts)           \
    X(I64, seq)          \
    X(I64, itid)         \
    X(I64, ipid)         \
    X(TEXT, level)       \
    X(TEXT, tag)         \
    X(TEXT, message)     \
    X(I64, realtime_ts)
TD_TABLE(hilog, TD_BLOCKS, HILOG_COLUMNS);

struct hilog {
    struct td_trace *trace;
    struct td_bridge bridge;
    uint64_t last_number;
};

static void add_line(struct hilog *log, const struct td_record *record, const Pb__HilogLine *line)
{
    /* The recorder stops filling these in at the first that it cannot parse. */
    static const Pb__HilogDetails unparsed = PB__HILOG_DETAILS__INIT;
    const Pb__HilogDetails *detail = line->detail ? line->detail : &unparsed;
    struct td_trace *trace = log->trace;
    uint64_t time = TD_TIME_OF(line->detail);
    int64_t ts = td_bridge_ts(&log->bridge, trace, record, time);
    struct td_author author = td_line_author(trace, detail->pid, detail->tid, ts);

    /* The letter itself, not the configuration's Level. */
    char letter = (char)detail->level;
    bool is_letter = detail->level >= 'A' && detail->level <= 'Z';
    td_trace_count(trace, TD_Q_BAD_VALUES, "hilog", detail->level && !is_letter);

    td_count_lost_lines(trace, "hilog", &log->last_number, line->id);
    TD_ADD_ROW(trace, hilog, .ts = ts, .seq = td_trace_quantity(trace, "hilog", line->id),
               .itid = author.itid, .ipid = author.ipid,
               .level = is_letter ? td_bytes(&letter, 1) : TD_NO_BYTES, .tag = td_pb(detail->tag),
               .message = td_pb(line->context), .realtime_ts = td_time_or_null(time));
    trace->summary->events++;
}

static bool use_lines(void *context, const struct td_record *record, const void *message,
                      G_GNUC_UNUSED struct td_error *err)
{
    struct hilog *log = context;
    const Pb__HilogInfo *lines = message;
    for (size_t i = lines->n_info; i > 0 && !log->bridge.anchored; i--)
        td_bridge_anchor(&log->bridge, log->trace, record, TD_TIME_OF(lines->info[i - 1]->detail));
    for (size_t i = 0; i < lines->n_info; i++)
        add_line(log, record, lines->info[i]);
    return true;
}

bool td_hilog_plugin(struct td_trace *trace, const struct td_recording *recording,
                     struct td_error *err)
{
    struct hilog log = {.trace = trace, .bridge.clock = TD_CLOCK_REALTIME};
    struct td_record_pass pass = {
        .type = &pb__hilog_info__descriptor, .use = use_lines, .context = &log};
    return td_records_pass(trace, recording, &pass, err);
}
