/* The order of the steps in td_htrace_decode decides which of several faults is reported:
 * section lengths, record framing, header digests, and last the records' content. */
#include "codec/formats/htrace/htrace.h"

#include "base/reader.h"
#include "codec/core/pipeline.h"
#include "codec/formats/htrace/plugin_table.h"
#include "codec/formats/htrace/plugins/config.h"
#include "codec/formats/htrace/plugins/hiebpf/hiebpf.h"
#include "codec/formats/htrace/section.h"
#include "codec/formats/perf/perf.h"
#include "codec/formats/wrappers/unwrap.h"
#include "codec/model/stacks/build_ids.h"

#include <glib.h>
#include <inttypes.h>

struct container {
    struct td_trace *trace;
    td_sections sections;
    struct td_recording *recordings; /* one for each of td_plugins */
    struct td_configs configs;
    const uint8_t *first_broken;  /* record; reported after the digests */
    enum td_header_digest digest; /* written beside the decoding */
};

bool td_htrace_recognise(struct td_bytes file)
{
    return td_bytes_starts(file, TD_HTRACE_MAGIC);
}

/* Strict, so that one damaged tag cannot pass an old file off as a new, unverifiable one. */
static bool is_version(struct td_bytes text)
{
    return text.size && text.size <= 16 && g_ascii_isalnum(text.data[0]);
}

static void file_record(struct container *container, struct td_section *section,
                        struct td_bytes bytes)
{
    struct td_trace *trace = container->trace;
    struct td_record record;
    if (!td_record_read(bytes, &record)) {
        if (!container->first_broken)
            container->first_broken = bytes.data;
        return;
    }
    section->has_versions |= is_version(record.version);

    bool is_config = td_bytes_ends(record.name, "_config");
    struct td_bytes name =
        td_bytes_head(record.name, record.name.size - (is_config ? strlen("_config") : 0));
    size_t plugin = 0;
    bool decoded = td_plugin_find(name, &plugin);
    if (decoded) /* the record may have the plugin's old name */
        name = td_str(td_plugins[plugin].name);
    bool stored = is_config && td_configs_keep(trace, &container->configs, name, &record);
    if (decoded && is_config)
        container->recordings[plugin].config = record.data;
    else if (decoded)
        TD_VEC_PUSH(trace->heap, &container->recordings[plugin].records) = bytes;
    else if (!stored)
        td_tally_add(&trace->tally, TD_Q_SKIPPED_RECORDS,
                     record.name.size ? record.name : td_str("(no name)"), 1);
}

static bool index_records(struct container *container, struct td_section *section,
                          struct td_bytes records, uint64_t *count, struct td_error *err)
{
    struct td_trace *trace = container->trace;
    for (struct td_reader in = td_reader(records); in.left; ++*count) {
        const uint8_t *start = in.at;
        struct td_bytes bytes = td_read_bytes(&in, td_read_u32(&in));
        if (in.failed)
            return td_fail(err, TD_E_MALFORMED,
                           "the record at byte %" PRIu64 " runs past the end of its section",
                           td_trace_offset(trace, start));
        if (!td_trace_check_record(trace, "record", start, bytes.size, err))
            return false;
        file_record(container, section, bytes);
        if (*count % 4096 == 0 && !td_trace_check(trace, 0, err))
            return false;
    }
    return true;
}

static bool index_section(struct container *container, struct td_section *section,
                          struct td_error *err)
{
    uint64_t count = 0;
    if (!index_records(container, section, section->payload, &count, err))
        return false;
    if (section->stale) {
        container->trace->summary->unfinished = true;
        return index_records(container, section, section->late_records, &count, err);
    }
    /* Writers count a record's length and its body apart; only the nativehook service does not. */
    if (section->segments != 2 * count && section->segments != count)
        return td_fail(err, TD_E_MALFORMED,
                       "the section at byte %" PRIu64 " has %" PRIu64
                       " records, but its header counts %" PRIu32 " segments",
                       section->offset, count, section->segments);
    return true;
}

static bool index_sections(struct container *container, struct td_error *err)
{
    TD_VEC_EACH(section, &container->sections) {
        if (section->type == TD_SECTION_RECORDS && !index_section(container, section, err))
            return false;
        if (!container->trace->clocks.snapshot[TD_CLOCK_BOOTTIME])
            container->trace->clocks = section->clocks;
    }
    return true;
}

static bool verify_digests(void *context, struct td_error *err)
{
    struct container *container = context;
    enum td_header_digest weakest = TD_DIGEST_VERIFIED;
    TD_VEC_EACH(section, &container->sections) {
        enum td_header_digest result = TD_DIGEST_ABSENT;
        if (!td_section_verify(section, &result, err))
            return false;
        weakest = MIN(weakest, result);
    }
    container->digest = weakest;
    if (weakest != TD_DIGEST_VERIFIED && container->trace->options->require_header_digest)
        return td_fail(err, TD_E_DIGEST_REQUIRED,
                       "the header's digest is %s, and --require-header-digest is set",
                       td_header_digest_name(weakest));
    return true;
}

static bool decode_records(const struct container *container, struct td_error *err)
{
    struct td_trace *trace = container->trace;
    if (container->first_broken)
        return td_fail(err, TD_E_MALFORMED, "the record at byte %" PRIu64 " is not valid protobuf",
                       td_trace_offset(trace, container->first_broken) - sizeof(uint32_t));
    if (!td_configs_write(trace, &container->configs, err))
        return false;
    for (size_t i = 0; i < td_plugin_count; i++) {
        const struct td_recording *recording = &container->recordings[i];
        if (td_plugin_has_input(&td_plugins[i], recording) &&
            !td_plugins[i].decode(trace, recording, err))
            return td_fail_within(err, "%s", td_plugins[i].name);
    }
    return true;
}

static bool decode_embedded_files(const struct container *container, struct td_error *err)
{
    struct td_trace *trace = container->trace;
    bool has_perf = false;
    TD_VEC_EACH(section, &container->sections) {
        if (section->type == TD_SECTION_RECORDS)
            continue;
        if (section->payload.size && section->type == TD_SECTION_HIPERF && !has_perf) {
            has_perf = true;
            if (!td_unwrap(trace, section->payload, td_perf_decode, err))
                return td_fail_within(err, "the hiperf section at byte %" PRIu64, section->offset);
        } else if (section->payload.size && td_bytes_is(section->plugin, "hiebpf-plugin")) {
            if (!td_hiebpf_decode(trace, section->payload, err))
                return td_fail_within(err, "the hiebpf section at byte %" PRIu64, section->offset);
        } else {
            td_tally_printf(&trace->tally, TD_Q_SKIPPED_RECORDS, 1,
                            "section of type %" PRIu32 " %.*s", section->type,
                            TD_BYTES_ARG(section->plugin));
        }
    }
    return true;
}

static bool decode_sections(void *context, struct td_error *err)
{
    return decode_records(context, err) && decode_embedded_files(context, err) &&
           td_build_ids_from_lists(((struct container *)context)->trace, err);
}

bool td_htrace_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    struct container container = {
        .trace = trace,
        .recordings = td_heap_zeroed(trace->heap, td_plugin_count * sizeof(struct td_recording))};
    if (!td_sections_split(trace, file, &container.sections, err) ||
        !index_sections(&container, err))
        return false;
    if (trace->is_survey)
        return decode_sections(&container, err);
    /* Many intact files fail a required digest; they must not be stored only to be rolled back. */
    unsigned threads = trace->options->require_header_digest ? 1 : trace->options->threads;
    bool ok = td_check_beside((struct td_step){verify_digests, &container},
                              (struct td_step){decode_sections, &container}, threads, err);
    trace->summary->header_digest = container.digest;
    return ok;
}
