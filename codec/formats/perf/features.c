#include "codec/formats/perf/features.h"

#include "codec/formats/perf/events.h"
#include "codec/formats/perf/recorded.h"
#include "codec/formats/perf/topology.h"

#include <glib.h>

#define HEADER_COLUMNS(X)       \
    X(TEXT, dialect)            \
    X(TEXT, byte_order)         \
    X(TEXT, hostname)           \
    X(TEXT, os_release)         \
    X(TEXT, perf_version)       \
    X(TEXT, arch)               \
    X(I64, nr_cpus_available)   \
    X(I64, nr_cpus_online)      \
    X(TEXT, cpu_desc)           \
    X(TEXT, cpu_id)             \
    X(I64, total_mem_kb)        \
    X(TEXT, cmdline)            \
    X(TEXT, workload_cmd)       \
    X(TEXT, record_time)        \
    X(I64, compression_version) \
    X(I64, compression_type)    \
    X(I64, compression_level)   \
    X(I64, compression_ratio)   \
    X(I64, compression_mmap_len)
TD_TABLE(perf_header, TD_ROWS, HEADER_COLUMNS);

#define META_INFO_COLUMNS(X) \
    X(TEXT, key)             \
    X(TEXT, value)
TD_TABLE(perf_meta_info, TD_ROWS, META_INFO_COLUMNS);

enum {
    MAX_COMMAND_SIZE = 8 << 20, /* Linux starts no program with more than 6 MiB of arguments */
};

/* Reads sections one after the other, and notes the first that is too short. */
struct sections {
    struct td_trace *trace;
    const struct td_perf_header *header;
    enum td_perf_feature feature; /* the open one */
    struct td_reader in;
};

/* False if the section is absent or empty, or an earlier one has failed. */
static bool open_feature(struct sections *sections, enum td_perf_feature feature)
{
    if (sections->in.failed)
        return false;
    sections->feature = feature;
    sections->in = sections->header->features[feature];
    return sections->in.left;
}

static struct td_bytes text_of(struct sections *sections, enum td_perf_feature feature)
{
    return open_feature(sections, feature) ? td_perf_read_text(&sections->in) : TD_NO_BYTES;
}

/* The u32 at a position in a section. */
static int64_t number_of(struct sections *sections, enum td_perf_feature feature, size_t position)
{
    if (!open_feature(sections, feature))
        return TD_NULL;
    td_read_bytes(&sections->in, position * sizeof(uint32_t));
    return td_read_u32(&sections->in);
}

static int64_t total_memory(struct sections *sections)
{
    if (!open_feature(sections, TD_PERF_TOTAL_MEM))
        return TD_NULL;
    return td_trace_quantity(sections->trace, "perf_header", td_read_u64(&sections->in));
}

static struct perf_header_row read_scalars(struct sections *sections)
{
    static const char *const dialects[] = {[TD_PERF_LINUX] = "linux",
                                           [TD_PERF_SIMPLEPERF] = "simpleperf",
                                           [TD_PERF_HIPERF] = "hiperf"};
    struct perf_header_row row = {
        .dialect = td_str(dialects[sections->header->dialect]),
        .byte_order = td_str(sections->header->data.big_endian ? "big" : "little"),
    };
    row.hostname = text_of(sections, TD_PERF_HOSTNAME);
    row.os_release = text_of(sections, TD_PERF_OS_RELEASE);
    row.perf_version = text_of(sections, TD_PERF_VERSION);
    row.arch = text_of(sections, TD_PERF_ARCH);
    row.nr_cpus_available = number_of(sections, TD_PERF_CPU_COUNTS, 0);
    row.nr_cpus_online = number_of(sections, TD_PERF_CPU_COUNTS, 1);
    row.cpu_desc = text_of(sections, TD_PERF_CPU_DESC);
    row.cpu_id = text_of(sections, TD_PERF_CPU_ID);
    row.total_mem_kb = total_memory(sections);
    row.workload_cmd = text_of(sections, TD_PERF_WORKLOAD);
    row.record_time = td_bytes_trim_end(text_of(sections, TD_PERF_RECORD_TIME));
    row.compression_version = number_of(sections, TD_PERF_COMPRESSION, 0);
    row.compression_type = number_of(sections, TD_PERF_COMPRESSION, 1);
    row.compression_level = number_of(sections, TD_PERF_COMPRESSION, 2);
    row.compression_ratio = number_of(sections, TD_PERF_COMPRESSION, 3);
    row.compression_mmap_len = number_of(sections, TD_PERF_COMPRESSION, 4);
    return row;
}

/* The command line as valid UTF-8; NULL if there is none. hiperf stores it as one text without
 * quoting, the others as a list. */
static GStrv read_arguments(struct sections *sections)
{
    if (!open_feature(sections, TD_PERF_CMDLINE))
        return NULL;
    struct td_reader *in = &sections->in;
    bool one_text = sections->header->dialect == TD_PERF_HIPERF;
    size_t count = one_text ? 1 : td_reader_count(in, td_read_u32(in), sizeof(uint32_t));
    g_auto(GStrv) arguments = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        struct td_bytes text = td_perf_read_text(in);
        arguments[i] =
            g_utf8_make_valid(text.size ? (const char *)text.data : "", (gssize)text.size);
    }
    return one_text ? g_strsplit(g_strstrip(arguments[0]), " ", 0) : g_steal_pointer(&arguments);
}

static void read_meta_info(struct td_trace *trace, struct td_reader *in)
{
    while (!td_bytes_all_zero(td_bytes_head(td_reader_rest(in), 1))) {
        struct td_bytes key = td_read_string(in);
        TD_ADD_ROW(trace, perf_meta_info, key, td_read_string(in));
    }
}

static void read_lists(struct sections *sections, int64_t cpu_count, struct td_map *pmu_names)
{
    struct td_trace *trace = sections->trace;
    struct td_reader *in = &sections->in;
    if (open_feature(sections, TD_PERF_CPU_TOPOLOGY))
        td_perf_read_cpus(trace, in, cpu_count == TD_NULL ? 0 : (uint32_t)cpu_count);
    if (open_feature(sections, TD_PERF_NUMA_TOPOLOGY))
        td_perf_read_numa_nodes(trace, in);
    if (open_feature(sections, TD_PERF_PMU_MAPPINGS))
        td_perf_read_pmus(trace, in, pmu_names);
    if (open_feature(sections, TD_PERF_GROUP_DESC))
        td_perf_read_groups(trace, in);
    if (open_feature(sections, TD_PERF_META_INFO))
        read_meta_info(trace, in);
}

static void write_report(struct td_trace *trace, const struct td_perf_header *header,
                         const struct perf_header_row *row)
{
    int64_t id = 0;
    TD_VEC_EACH(event, &header->events)
        td_samples_add_report(trace, id++, "config_name", event->name);
    if (row->workload_cmd.size)
        td_samples_add_report(trace, id++, "workload_cmd", row->workload_cmd);
    if (row->cmdline.size)
        td_samples_add_report(trace, id, "cmdline", row->cmdline);
}

bool td_perf_features_read(struct td_trace *trace, struct td_perf_header *header,
                           struct td_error *err)
{
    if (header->features[TD_PERF_CMDLINE].left > MAX_COMMAND_SIZE)
        return td_fail(err, TD_E_TOO_LARGE,
                       "the perf.data's command line takes %zu bytes; the limit is %d",
                       header->features[TD_PERF_CMDLINE].left, MAX_COMMAND_SIZE);

    struct sections sections = {.trace = trace, .header = header};
    struct td_map pmu_names = td_map_make(trace->heap, sizeof(struct td_bytes));
    struct perf_header_row row = read_scalars(&sections);
    g_auto(GStrv) arguments = read_arguments(&sections);
    read_lists(&sections, row.nr_cpus_available, &pmu_names);
    if (sections.in.failed)
        return td_perf_fail_feature(trace, header, sections.feature, err);
    if (!td_perf_events_name(trace, header, &pmu_names, err))
        return false;

    g_autofree char *command = arguments ? g_strjoinv(" ", arguments) : NULL;
    row.cmdline = td_str(command);
    td_writer_add(&trace->writer, perf_header_table(), &row);
    write_report(trace, header, &row);
    return td_perf_write_config(trace, header, arguments, err);
}
