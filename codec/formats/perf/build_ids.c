#include "codec/formats/perf/build_ids.h"

#include "codec/model/stacks/stacks.h"

#include <glib.h>

#define BUILD_ID_COLUMNS(X) \
    X(TEXT, path)           \
    X(TEXT, build_id)       \
    X(BOOL, is_kernel)      \
    X(BOOL, is_guest)
TD_TABLE(perf_build_id, TD_ROWS, BUILD_ID_COLUMNS);

enum {
    ID_FIELD_SIZE = 24,
    LONGEST_ID = 20,
    MISC_MODE = 7,
    MISC_HAS_LENGTH = 0x8000,
    MODE_KERNEL = 1,
    MODE_GUEST_KERNEL = 4,
    MODE_GUEST_USER = 5,
};

struct id {
    char hex[2 * LONGEST_ID + 1];
};

/* Without a stated length, the shorter ids that linkers make (8 and 16 bytes) are padded with
 * zeros. They must lose these to equal the id in the ELF file. */
static size_t unpadded_length(struct td_bytes padded)
{
    static const size_t lengths[] = {0, 8, 16};
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++)
        if (td_bytes_all_zero(td_bytes_skip(padded, lengths[i])))
            return lengths[i];
    return padded.size;
}

static struct id read_id(struct td_reader in, uint16_t misc)
{
    struct td_bytes bytes = td_read_bytes(&in, LONGEST_ID);
    bytes = td_bytes_head(bytes, misc & MISC_HAS_LENGTH ? td_read_u8(&in) : unpadded_length(bytes));
    struct id id = {0};
    for (size_t i = 0; i < bytes.size; i++)
        g_snprintf(id.hex + 2 * i, 3, "%02x", bytes.data[i]);
    return id;
}

/* perf lists the kernel under the path of its vmlinux, if it found one. */
static bool is_kernel_image(struct td_bytes path)
{
    return td_bytes_starts(path, TD_KERNEL_PATH) ||
           (td_bytes_contains(path, "vmlinux") && !td_bytes_contains(path, ".ko"));
}

/* A file that was replaced during the recording has two ids, and either could be the wrong one. */
static void remember(struct td_perf_build_ids *ids, struct td_bytes path, struct id id)
{
    bool added = false;
    struct id *known = td_dict_put(&ids->by_path, path, &added);
    *known = added || strcmp(known->hex, id.hex) == 0 ? id : (struct id){0};
}

static bool read_entry(struct td_trace *trace, struct td_reader *in, struct td_perf_build_ids *ids)
{
    td_read_u32(in); /* record type */
    uint16_t misc = td_read_u16(in);
    struct td_reader body =
        td_read_part(in, (uint64_t)td_read_u16(in) - TD_PERF_RECORD_HEADER_SIZE);
    td_read_u32(&body); /* the machine's pid */
    struct id id = read_id(td_read_part(&body, ID_FIELD_SIZE), misc);
    if (body.failed)
        return false;

    struct td_bytes path = td_bytes_until_nul(td_reader_rest(&body));
    int mode = misc & MISC_MODE;
    bool is_guest = mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER;
    TD_ADD_ROW(trace, perf_build_id, .path = path, .build_id = td_str(*id.hex ? id.hex : NULL),
               .is_kernel = mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL, .is_guest = is_guest);
    if (!is_guest && *id.hex)
        remember(ids, mode == MODE_KERNEL && is_kernel_image(path) ? td_str(TD_KERNEL_PATH) : path,
                 id);
    return true;
}

bool td_perf_build_ids_read(struct td_trace *trace, const struct td_perf_header *header,
                            struct td_perf_build_ids *out, struct td_error *err)
{
    out->by_path = td_dict_make(trace->heap, sizeof(struct id));
    struct td_reader in = header->features[TD_PERF_BUILD_ID];
    while (in.left) {
        if (!read_entry(trace, &in, out))
            return td_perf_fail_feature(trace, header, TD_PERF_BUILD_ID, err);
        if (!td_trace_check_memory(trace, 0, err))
            return false;
    }
    return true;
}

const char *td_perf_build_id_of(const struct td_perf_build_ids *ids, struct td_bytes path)
{
    const struct id *id = td_dict_find(&ids->by_path, path);
    return id ? id->hex : "";
}
