/* arkts-plugin: each record is one message from the runtime's inspector, in the Chrome DevTools
 * protocol. A CPU profile is a single reply; a heap snapshot is spread over many notifications. */
#include "codec/core/json_stream.h"
#include "codec/formats/htrace/plugins/arkts/cpu_profile.h"
#include "codec/formats/htrace/plugins/arkts/heap_snapshot.h"
#include "codec/formats/htrace/plugins/records.h"

#include <arkts.pb-c.h>
#include <config.pb-c.h>
#include <glib.h>
#include <inttypes.h>

enum path {
    METHOD,
    CHUNK,
    PROFILE,
    REFUSAL,
};

static const char *const paths[] = {
    [METHOD] = ".method",
    [CHUNK] = ".params.chunk",
    [PROFILE] = ".result.profile",
    [REFUSAL] = ".error",
};

/* Those that are read, or that only report progress. */
static const char *const known_methods[] = {
    "HeapProfiler.addHeapSnapshotChunk",
    "HeapProfiler.reportHeapSnapshotProgress",
    "HeapProfiler.lastSeenObjectId",
};

struct session {
    struct td_trace *trace;
    struct td_heap_snapshots snapshots;
    int32_t pid;

    /* Of the message that is being read. */
    int64_t ts;
    bool has_profile;
};

static void count_unless_known(struct td_trace *trace, struct td_bytes method)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known_methods); i++)
        if (td_bytes_is(method, known_methods[i]))
            return;
    td_tally_add(&trace->tally, TD_Q_SKIPPED_EVENTS, method.size ? method : td_str("arkts"), 1);
}

static bool take_value(void *context, const struct td_json_value *value)
{
    struct session *session = context;
    switch ((enum path)value->path) {
    case METHOD:
        count_unless_known(session->trace, value->text);
        break;
    case CHUNK:
        td_heap_snapshots_add(&session->snapshots, session->ts, value->text);
        break;
    case PROFILE:
        session->has_profile = true;
        break;
    case REFUSAL:
        td_trace_count(session->trace, TD_Q_LOST_EVENTS, "arkts request refused", 1);
        break;
    }
    return true;
}

static bool use_message(void *context, const struct td_record *record, const void *message,
                        struct td_error *err)
{
    struct session *session = context;
    struct td_trace *trace = session->trace;
    struct td_bytes text = td_pb(((const Pb__ArkTSResult *)message)->result);
    uint64_t offset = td_trace_offset(trace, record->data.data);
    session->ts = td_record_ts(trace, record);
    session->has_profile = false;

    struct td_json *json =
        td_json_open(trace->heap, (struct td_json_reader){paths, G_N_ELEMENTS(paths), take_value,
                                                          session, false});
    td_json_feed(json, text);
    if (!td_json_close(json))
        return td_fail(err, TD_E_MALFORMED, "the message at byte %" PRIu64 " is not valid JSON",
                       offset);
    if (session->has_profile && !td_cpu_profile_decode(trace, session->pid, text, err))
        return td_fail_within(err, "the CPU profile at byte %" PRIu64, offset);
    return true;
}

bool td_arkts_plugin(struct td_trace *trace, const struct td_recording *recording,
                     struct td_error *err)
{
    const Pb__ArkTSConfig *config =
        td_recording_config(trace, recording, &pb__ark_tsconfig__descriptor, err);
    if (!config)
        return false;
    int32_t pid = MAX(config->pid, 0);
    struct session session = {
        .trace = trace, .pid = pid, .snapshots = {.trace = trace, .pid = pid}};
    struct td_record_pass pass = {
        .type = &pb__ark_tsresult__descriptor, .use = use_message, .context = &session};
    if (!td_records_pass(trace, recording, &pass, err))
        return false;
    td_heap_snapshots_end(&session.snapshots);
    return true;
}
