#include "codec/formats/htrace/plugins/memory/smaps.h"

#include "base/wire.h"
#include "codec/core/unpack.h"
#include "codec/metrics/by_task.h"

#define SMAPS_COLUMNS(X)     \
    X(I64, ts)               \
    X(I64, ipid)             \
    X(I64, start_addr)       \
    X(I64, end_addr)         \
    X(TEXT, permissions)     \
    X(TEXT, path)            \
    X(TEXT, category)        \
    X(I64, size_kb)          \
    X(I64, rss_kb)           \
    X(I64, pss_kb)           \
    X(I64, dirty_kb)         \
    X(I64, private_clean_kb) \
    X(I64, private_dirty_kb) \
    X(I64, shared_clean_kb)  \
    X(I64, shared_dirty_kb)  \
    X(I64, swap_kb)          \
    X(I64, swap_pss_kb)      \
    X(I64, anonymous_kb)
TD_TABLE(smaps, TD_BLOCKS, SMAPS_COLUMNS);

#define SUMMARY_COLUMNS(X)   \
    X(I64, ts)               \
    X(I64, ipid)             \
    X(I64, java_heap_kb)     \
    X(I64, native_heap_kb)   \
    X(I64, code_kb)          \
    X(I64, stack_kb)         \
    X(I64, graphics_kb)      \
    X(I64, private_other_kb) \
    X(I64, system_kb)
TD_TABLE(app_memory, TD_BLOCKS, SUMMARY_COLUMNS);

/* Up to release 3.2, fields 2 to 4 were sizes; since then they are text. False for the new form. */
static bool read_old_mapping(struct td_bytes bytes, struct smaps_row *row)
{
    bool is_old = false;
    struct td_reader in = td_reader(bytes);
    for (struct td_field field; td_next_field(&in, &field);) {
        int64_t *sizes[] = {&row->size_kb, &row->rss_kb, &row->pss_kb, &row->anonymous_kb};
        uint32_t number = td_field_number(&field);
        if (field.tag == TD_TAG(1, BYTES)) {
            row->path = field.bytes;
        } else if (number >= 2 && number <= 5 && field.tag == TD_TAG(number, VARINT)) {
            *sizes[number - 2] = (int32_t)field.value;
            is_old |= number <= 4;
        } else {
            return false;
        }
    }
    return is_old && !in.failed;
}

/* Addresses are hex text, and empty on devices that hide them. */
static int64_t address(ProtobufCBinaryData text)
{
    uint64_t value = 0;
    return td_parse_hex(td_pb(text), &value) ? (int64_t)value : TD_NULL;
}

static int64_t kb(struct td_trace *trace, uint64_t value)
{
    return td_trace_quantity(trace, "smaps", value);
}

/* Returns its PSS. */
static int64_t write_mapping(struct td_trace *trace, int64_t ts, int64_t ipid,
                             const Pb__SmapsInfo *map)
{
    int64_t pss_kb = kb(trace, map->pss);
    TD_ADD_ROW(trace, smaps, .ts = ts, .ipid = ipid, .start_addr = address(map->start_addr),
               .end_addr = address(map->end_addr), .permissions = td_pb(map->permission),
               .path = td_pb(map->path), .category = td_pb(map->category),
               .size_kb = kb(trace, map->size), .rss_kb = kb(trace, map->rss), .pss_kb = pss_kb,
               .dirty_kb = kb(trace, map->dirty), .private_clean_kb = kb(trace, map->private_clean),
               .private_dirty_kb = kb(trace, map->private_dirty),
               .shared_clean_kb = kb(trace, map->shared_clean),
               .shared_dirty_kb = kb(trace, map->shared_dirty), .swap_kb = kb(trace, map->swap),
               .swap_pss_kb = kb(trace, map->swap_pss), .anonymous_kb = TD_NULL);
    return pss_kb;
}

static bool write_old_mapping(struct td_trace *trace, int64_t ts, int64_t ipid,
                              struct td_bytes bytes, int64_t *pss_kb)
{
    struct smaps_row row = {.ts = ts, .ipid = ipid};
    if (!read_old_mapping(bytes, &row))
        return false;
    row.start_addr = row.end_addr = row.dirty_kb = row.swap_kb = row.swap_pss_kb = TD_NULL;
    row.private_clean_kb = row.private_dirty_kb = TD_NULL;
    row.shared_clean_kb = row.shared_dirty_kb = TD_NULL;
    td_writer_add(&trace->writer, smaps_table(), &row);
    *pss_kb = row.pss_kb;
    return true;
}

/* The recorder computes these as signed differences, and sends them in unsigned fields. */
static void write_summary(struct td_trace *trace, int64_t ts, int64_t ipid,
                          const Pb__AppSummary *summary)
{
    TD_ADD_ROW(
        trace, app_memory, .ts = ts, .ipid = ipid, .java_heap_kb = (int64_t)summary->java_heap,
        .native_heap_kb = (int64_t)summary->native_heap, .code_kb = (int64_t)summary->code,
        .stack_kb = (int64_t)summary->stack, .graphics_kb = (int64_t)summary->graphics,
        .private_other_kb = (int64_t)summary->private_other, .system_kb = (int64_t)summary->system);
}

bool td_smaps_write(struct td_trace *trace, struct td_scratch *scratch, int64_t ts,
                    const struct td_process *process, const Pb__ProcessMemoryInfo *info,
                    struct td_error *err)
{
    int64_t ipid = td_process_id(process), total_pss_kb = 0;
    bool has_total = info->n_smapinfo;
    for (size_t i = 0; i < info->n_smapinfo; i++) {
        struct td_bytes bytes = td_bytes(info->smapinfo[i].data, info->smapinfo[i].len);
        int64_t pss_kb = 0;
        if (!write_old_mapping(trace, ts, ipid, bytes, &pss_kb)) {
            const Pb__SmapsInfo *map = td_unpack(scratch, &pb__smaps_info__descriptor, bytes, err);
            if (!map)
                return false;
            pss_kb = write_mapping(trace, ts, ipid, map);
        }
        if (pss_kb == TD_NULL || __builtin_add_overflow(total_pss_kb, pss_kb, &total_pss_kb))
            has_total = false;
    }
    td_by_task_add_memory(trace, process, TD_GAUGE_PSS, ts, has_total ? total_pss_kb : TD_NULL);
    if (info->memsummary)
        write_summary(trace, ts, ipid, info->memsummary);
    return true;
}
