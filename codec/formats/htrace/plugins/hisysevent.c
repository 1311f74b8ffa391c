/* hisysevent-plugin: system events, each a line of JSON. Keys that end in _ are the header. */
#include "base/json.h"
#include "codec/formats/htrace/plugins/bridge.h"
#include "codec/formats/htrace/plugins/log_lines.h"

#include <cJSON.h>
#include <glib.h>
#include <hisysevent.pb-c.h>

#define HISYSEVENT_COLUMNS(X) \
    X(I64, ts)                \
    X(I64, seq)               \
    X(TEXT, domain)           \
    X(TEXT, name)             \
    X(I16, type)              \
    X(TEXT, level)            \
    X(I64, itid)              \
    X(I64, ipid)              \
    X(I32, uid)               \
    X(JSON, event)
TD_TABLE(hisysevent, TD_ROWS, HISYSEVENT_COLUMNS);

enum {
    MAX_LINE = 256 * 1024, /* the recorder's own limit; it bounds what cJSON allocates */
};

/* cJSON checks the structure, but takes tokens that jsonb refuses: control characters, \u0000,
 * numbers such as 01 or 1e999999. This matches a text without any. */
static const char strict_tokens[] =
    "\\A(?:[][{}:, \\t\\r\\n]|true|false|null"
    "|-?(?:0|[1-9]\\d{0,99})(?:\\.\\d{1,99})?(?:[eE][-+]?\\d{1,3})?(?![-+.eE\\d])"
    "|\"(?:[^\"\\\\\\x00-\\x1f]++|\\\\[\"\\\\/bfnrt]|\\\\u(?!0000)[0-9a-fA-F]{4})*+\")*+\\z";

struct events {
    struct td_trace *trace;
    struct td_bridge bridge;
    GRegex *strict;
    uint64_t last_number;
};

struct event {
    char *text; /* valid UTF-8 */
    cJSON *json;
};

static void clear_event(struct event *event)
{
    g_free(event->text);
    cJSON_Delete(event->json);
}

/* `json` is NULL unless the line is one JSON object. */
static struct event parse_event(ProtobufCBinaryData line)
{
    struct event event = {0};
    if (line.len && line.len <= MAX_LINE) {
        event.text = g_utf8_make_valid((const char *)line.data, (gssize)line.len);
        event.json = cJSON_ParseWithOpts(event.text, NULL, true);
    }
    if (!cJSON_IsObject(event.json))
        g_clear_pointer(&event.json, cJSON_Delete);
    return event;
}

static struct td_bytes text_at(const cJSON *json, const char *key)
{
    return td_str(td_json_text(json, key));
}

static int64_t number_at(const cJSON *json, const char *key)
{
    double number = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(json, key));
    return fabs(number) < 0x1p53 ? (int64_t)number : TD_NULL;
}

/* On the wall clock, in ns; 0 if it has none. */
static uint64_t time_of(const cJSON *json)
{
    int64_t ms = number_at(json, "time_");
    return ms > 0 ? td_nanoseconds((uint64_t)ms / 1000, (uint64_t)ms % 1000 * 1000000) : 0;
}

static void add_event(struct events *events, const struct td_record *record,
                      const Pb__HisyseventLine *line, const struct event *event)
{
    struct td_trace *trace = events->trace;
    const cJSON *json = event->json;
    /* The line itself is stored where it can be, since printing rounds integers above 2^53. */
    char *printed =
        g_regex_match(events->strict, event->text, 0, NULL) ? NULL : cJSON_PrintUnformatted(json);
    struct td_bytes stored = td_str(printed ? printed : event->text);
    td_trace_count(trace, TD_Q_CLEANED_TEXT, "hisysevent",
                   !td_bytes_equal(stored, td_pb(line->context)));

    int64_t ts = td_bridge_ts(&events->bridge, trace, record, time_of(json));
    struct td_author author =
        td_line_author(trace, number_at(json, "pid_"), number_at(json, "tid_"), ts);
    TD_ADD_ROW(trace, hisysevent, .ts = ts, .seq = td_trace_quantity(trace, "hisysevent", line->id),
               .domain = text_at(json, "domain_"), .name = text_at(json, "name_"),
               .type = number_at(json, "type_"), .level = text_at(json, "level_"),
               .itid = author.itid, .ipid = author.ipid, .uid = number_at(json, "uid_"),
               .event = stored);
    cJSON_free(printed);
    trace->summary->events++;
}

static bool use_lines(void *context, const struct td_record *record, const void *message,
                      G_GNUC_UNUSED struct td_error *err)
{
    struct events *events = context;
    const Pb__HisyseventInfo *lines = message;
    for (size_t i = lines->n_info; i > 0 && !events->bridge.anchored; i--) {
        struct event newest = parse_event(lines->info[i - 1]->context);
        td_bridge_anchor(&events->bridge, events->trace, record, time_of(newest.json));
        clear_event(&newest);
    }
    for (size_t i = 0; i < lines->n_info; i++) {
        const Pb__HisyseventLine *line = lines->info[i];
        td_count_lost_lines(events->trace, "hisysevent", &events->last_number, line->id);
        struct event event = parse_event(line->context);
        if (event.json)
            add_event(events, record, line, &event);
        else
            td_trace_count(events->trace, TD_Q_SKIPPED_EVENTS, "unreadable hisysevent", 1);
        clear_event(&event);
    }
    return true;
}

bool td_hisysevent_plugin(struct td_trace *trace, const struct td_recording *recording,
                          struct td_error *err)
{
    g_autoptr(GRegex) strict = g_regex_new(strict_tokens, G_REGEX_RAW, 0, NULL);
    struct events events = {.trace = trace, .bridge.clock = TD_CLOCK_REALTIME, .strict = strict};
    struct td_record_pass pass = {
        .type = &pb__hisysevent_info__descriptor, .use = use_lines, .context = &events};
    return td_records_pass(trace, recording, &pass, err);
}
