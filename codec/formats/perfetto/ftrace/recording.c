#include "codec/formats/perfetto/ftrace/recording.h"

#include "base/wire.h"
#include "codec/model/kernel/timeline.h"

#include <glib.h>
#include <inttypes.h>

enum {
    SERVICE_STARTED = TD_TAG(2, VARINT),
    SYSTEM_UTSNAME = TD_TAG(1, BYTES),
    UTSNAME_RELEASE = TD_TAG(3, BYTES),
    STATS_PHASE = TD_TAG(1, VARINT),
    STATS_CPU = TD_TAG(2, BYTES),
    STATS_KEEPS_OLDER = TD_TAG(8, VARINT),
    PHASE_START = 1,
    CPU_NUMBER = TD_TAG(1, VARINT),
    CPU_OVERRUN = TD_TAG(3, VARINT),
    CPU_COMMIT_OVERRUN = TD_TAG(4, VARINT),
    CPU_DROPPED = TD_TAG(8, VARINT),
    SERVICE_BUFFER = TD_TAG(1, BYTES),
    BUFFER_OVERWRITTEN = TD_TAG(3, VARINT),
};

struct reading {
    struct td_trace *trace;
    struct td_kernel_recording *recording;
    bool keeps_older;
};

/* Of a release such as "4.9.270-g862f51bac900". */
static bool has_older_states(struct td_bytes release)
{
    g_autofree char *text = g_strndup((const char *)release.data, MIN(release.size, sizeof "4.14"));
    char *end = NULL;
    uint64_t major = text ? g_ascii_strtoull(text, &end, 10) : 0;
    if (!major || *end != '.')
        return false;
    return major < 4 || (major == 4 && g_ascii_strtoull(end + 1, NULL, 10) < 14);
}

static void note_cpu(struct reading *reading, struct td_bytes stats, bool is_start)
{
    uint64_t cpu = td_find_field(stats, CPU_NUMBER).value;
    struct td_cpu_losses *losses =
        &TD_VEC_AT(reading->trace->heap, &reading->recording->losses, MIN(cpu, TD_MAX_CPUS));
    *(is_start ? &losses->at_start : &losses->at_end) =
        td_find_field(stats, CPU_OVERRUN).value + td_find_field(stats, CPU_COMMIT_OVERRUN).value +
        td_find_field(stats, CPU_DROPPED).value;
}

static bool note_statistics(struct reading *reading, struct td_bytes message, struct td_error *err)
{
    bool is_start = td_find_field(message, STATS_PHASE).value == PHASE_START;
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == STATS_CPU)
            note_cpu(reading, field.bytes, is_start);
        else if (field.tag == STATS_KEEPS_OLDER)
            reading->keeps_older |= field.value != 0;
    }
    return !in.failed || td_fail(err, TD_E_MALFORMED,
                                 "the ftrace_stats at byte %" PRIu64 " are not valid protobuf",
                                 td_trace_offset(reading->trace, message.data));
}

static bool shows_wrapping(struct td_bytes trace_stats)
{
    struct td_reader in = td_reader(trace_stats);
    for (struct td_field field; td_next_field(&in, &field);)
        if (field.tag == SERVICE_BUFFER && td_find_field(field.bytes, BUFFER_OVERWRITTEN).value)
            return true;
    return false;
}

static bool note_packet(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reading *reading = context;
    struct td_kernel_recording *recording = reading->recording;
    if (packet->kind == TD_PACKET_FTRACE_STATS)
        return note_statistics(reading, packet->body, err);
    if (packet->kind == TD_PACKET_TRACE_STATS) {
        recording->has_wrapped |= shows_wrapping(packet->body);
    } else if (packet->kind == TD_PACKET_SYSTEM_INFO) {
        struct td_bytes utsname = td_find_field(packet->body, SYSTEM_UTSNAME).bytes;
        recording->has_older_states |=
            has_older_states(td_find_field(utsname, UTSNAME_RELEASE).bytes);
    } else if (!recording->start && packet->ts != TD_NULL &&
               td_find_field(packet->body, SERVICE_STARTED).value) {
        recording->start = packet->ts;
    }
    return true;
}

bool td_kernel_recording_read(struct td_trace *trace, struct td_packets *packets,
                              struct td_kernel_recording *recording, struct td_error *err)
{
    struct reading reading = {.trace = trace, .recording = recording};
    const uint32_t *kinds = TD_KINDS(TD_PACKET_FTRACE_STATS, TD_PACKET_SYSTEM_INFO,
                                     TD_PACKET_SERVICE_EVENT, TD_PACKET_TRACE_STATS);
    bool ok = td_packets_each(packets, kinds, note_packet, &reading, err);
    if (reading.keeps_older)
        recording->start = 0;
    return ok;
}
