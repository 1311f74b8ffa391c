#include "codec/formats/htrace/plugins/hiebpf/addresses.h"

#include "base/map.h"
#include "codec/model/stacks/space.h"
#include "codec/model/stacks/stacks.h"
#include "codec/symbols/demangle.h"
#include "codec/symbols/symbol_table.h"

/* A mapped file, or the kernel. */
struct binary {
    uint64_t offset_to_vaddr;
    struct td_bytes entries, strings;
    const struct td_symbol_format *format;
    td_symbols symbols; /* made from the entries on first use; names are still mangled */
};

struct mapping {
    uint64_t to_offset; /* added to an address, modulo 2^64, it gives the offset in the file */
    struct binary *binary;
};

/* Each by whether it is a return address. */
struct known_frame {
    int32_t ids[2];
    bool is_set[2];
};

struct td_hiebpf_addresses {
    struct td_trace *trace;
    struct td_dict binaries; /* by path */
    struct td_space_pool pool;
    struct td_map spaces; /* by pid */
    struct mapping kernel;
    struct td_map frames; /* by mapping and address */
    struct td_arena demangled;
    TD_VEC(int32_t) stack;
};

struct td_hiebpf_addresses *td_hiebpf_addresses_new(struct td_trace *trace)
{
    struct td_heap *heap = trace->heap;
    struct td_hiebpf_addresses *addresses = TD_ARENA_NEW(&trace->arena, struct td_hiebpf_addresses);
    *addresses =
        (struct td_hiebpf_addresses){.trace = trace,
                                     .binaries = td_dict_make(heap, sizeof(struct binary)),
                                     .pool.arena = td_arena_make(heap),
                                     .spaces = td_map_make(heap, sizeof(struct td_space)),
                                     .frames = td_map_make(heap, sizeof(struct known_frame)),
                                     .demangled = td_arena_make(heap)};
    addresses->kernel.binary = td_dict_put(&addresses->binaries, td_str(TD_KERNEL_PATH), NULL);
    return addresses;
}

static struct binary *read_path(struct td_hiebpf_addresses *addresses, struct td_reader *in,
                                uint32_t size)
{
    return td_dict_put(&addresses->binaries, td_bytes_until_nul(td_read_bytes(in, size)), NULL);
}

void td_hiebpf_read_mapping(struct td_hiebpf_addresses *addresses, struct td_reader *in)
{
    uint64_t start = td_read_u64(in), end = td_read_u64(in);
    uint32_t offset = td_read_u32(in), pid = td_read_u32(in);
    struct mapping *mapping = TD_ARENA_NEW(&addresses->trace->arena, struct mapping);
    mapping->to_offset = offset - start;
    mapping->binary = read_path(addresses, in, td_read_u32(in));
    if (start < end)
        td_space_map(&addresses->pool, td_map_put(&addresses->spaces, pid, 0), start, end - start,
                     mapping);
}

static struct td_symbol read_kernel_entry(struct td_reader *in, uint32_t *name_at)
{
    uint64_t vaddr = td_read_u64(in);
    uint32_t size = td_read_u32(in);
    *name_at = td_read_u32(in);
    return (struct td_symbol){.vaddr = (int64_t)vaddr, .size = size};
}

static const struct td_symbol_format kernel_format = {16, read_kernel_entry};

void td_hiebpf_read_elf_symbols(struct td_hiebpf_addresses *addresses, struct td_reader *in)
{
    uint64_t text_vaddr = td_read_u64(in);
    uint32_t text_offset = td_read_u32(in);
    uint32_t strings_size = td_read_u32(in), entries_size = td_read_u32(in);
    uint32_t path_size = td_read_u32(in), entry_size = td_read_u32(in);
    struct binary binary = {.offset_to_vaddr = text_vaddr - text_offset,
                            .format = td_elf_symbol_format(entry_size)};
    binary.strings = td_read_bytes(in, strings_size);
    binary.entries = td_read_bytes(in, entries_size);
    if (!binary.format)
        td_reader_fail(in);
    *read_path(addresses, in, path_size) = binary;
}

void td_hiebpf_read_kernel_symbols(struct td_hiebpf_addresses *addresses, struct td_reader *in)
{
    if (!in->left)
        return;                              /* the recorder could not read them */
    td_read_bytes(in, 2 * sizeof(uint64_t)); /* the range of addresses */
    uint32_t entries_size = td_read_u32(in), strings_size = td_read_u32(in);
    struct binary *kernel = addresses->kernel.binary;
    *kernel = (struct binary){.format = &kernel_format};
    kernel->entries = td_read_bytes(in, entries_size);
    kernel->strings = td_read_bytes(in, strings_size);
}

static void index_symbols(struct td_trace *trace, struct binary *binary)
{
    struct td_bytes strings = td_arena_copy(&trace->arena, binary->strings); /* ends in a NUL */
    td_symbol_table_read(trace->heap, binary->format, binary->entries, strings, &binary->symbols);
    binary->entries = TD_NO_BYTES;
}

static struct td_reported_frame describe(struct td_hiebpf_addresses *addresses,
                                         const struct mapping *mapping, uint64_t ip)
{
    struct binary *binary = mapping->binary;
    struct td_reported_frame frame = {
        .ip = ip, .offset = ip + mapping->to_offset, .path = td_dict_key(binary)};
    if (binary->entries.size)
        index_symbols(addresses->trace, binary);
    uint64_t vaddr = frame.offset + binary->offset_to_vaddr;
    const struct td_symbol *symbol = td_symbols_before(&binary->symbols, vaddr);
    if (symbol && vaddr - (uint64_t)symbol->vaddr < symbol->size) {
        frame.symbol = td_str(td_demangle(&addresses->demangled, symbol->name));
        frame.symbol_offset = vaddr - (uint64_t)symbol->vaddr;
    }
    return frame;
}

static int32_t frame_at(struct td_hiebpf_addresses *addresses, int32_t pid,
                        const struct td_space *space, uint64_t ip, bool is_caller)
{
    const struct mapping *mapping = td_space_find(space, ip);
    struct known_frame *known = td_map_put(&addresses->frames, (uintptr_t)mapping, ip);
    is_caller &= mapping != NULL; /* it matters only to stored symbols */
    if (!known->is_set[is_caller]) {
        struct td_reported_frame frame =
            describe(addresses, mapping ? mapping : &addresses->kernel, ip);
        bool in_kernel = frame.symbol.size || ip > INT64_MAX;
        if (!mapping && !in_kernel)
            frame = (struct td_reported_frame){.ip = ip};
        frame.pid = pid;
        frame.is_return_address = is_caller;
        frame.has_anchor = mapping != NULL;
        frame.anchor_offset = frame.offset;
        known->ids[is_caller] =
            td_stacks_report(td_stacks_of(addresses->trace), TD_RECORDER_HIEBPF, &frame);
        known->is_set[is_caller] = true;
        td_arena_reset(&addresses->demangled);
    }
    return known->ids[is_caller];
}

int64_t td_hiebpf_stack(struct td_hiebpf_addresses *addresses, int32_t pid, struct td_bytes ips)
{
    const struct td_space *space = td_map_put(&addresses->spaces, (uint32_t)pid, 0);
    addresses->stack.count = 0;
    for (size_t i = ips.size / sizeof(uint64_t); i--;) {
        struct td_reader in = td_reader(td_bytes_skip(ips, i * sizeof(uint64_t)));
        uint64_t ip = td_read_u64(&in);
        if (!ip)
            continue; /* the unwinder's end mark */
        int32_t frame_id = frame_at(addresses, pid, space, ip, i > 0);
        TD_VEC_PUSH(addresses->trace->heap, &addresses->stack) = frame_id;
    }
    return td_stacks_add(td_stacks_of(addresses->trace),
                         &(struct td_stack){.recorder = TD_RECORDER_HIEBPF,
                                            .locations = addresses->stack.items,
                                            .depth = addresses->stack.count});
}
