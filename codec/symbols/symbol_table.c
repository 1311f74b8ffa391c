#include "codec/symbols/symbol_table.h"

#include <elf.h>

enum {
    /* Every entry can name the same string, and sorting aliases reads their names. */
    MAX_NAME_SIZE = 8192,
};

/* Anything but a function that the file defines has no address. */
static struct td_symbol elf_symbol(uint64_t vaddr, uint64_t size, uint8_t info, uint16_t section)
{
    bool is_function = ELF64_ST_TYPE(info) == STT_FUNC || ELF64_ST_TYPE(info) == STT_GNU_IFUNC;
    return (struct td_symbol){
        .vaddr = is_function && section != SHN_UNDEF ? (int64_t)vaddr : 0,
        .size = size,
        .strength = ELF64_ST_BIND(info) == STB_GLOBAL ? 2 : ELF64_ST_BIND(info) == STB_LOCAL};
}

static struct td_symbol read_elf32_entry(struct td_reader *in, uint32_t *name_at)
{
    *name_at = td_read_u32(in);
    uint32_t vaddr = td_read_u32(in) & ~1U; /* that bit marks Thumb code */
    uint32_t size = td_read_u32(in);
    uint8_t info = td_read_u8(in);
    td_read_u8(in); /* visibility */
    return elf_symbol(vaddr, size, info, td_read_u16(in));
}

static struct td_symbol read_elf64_entry(struct td_reader *in, uint32_t *name_at)
{
    *name_at = td_read_u32(in);
    uint8_t info = td_read_u8(in);
    td_read_u8(in); /* visibility */
    uint16_t section = td_read_u16(in);
    uint64_t vaddr = td_read_u64(in);
    return elf_symbol(vaddr, td_read_u64(in), info, section);
}

const struct td_symbol_format *td_elf_symbol_format(uint64_t entry_size)
{
    static const struct td_symbol_format elf32 = {sizeof(Elf32_Sym), read_elf32_entry};
    static const struct td_symbol_format elf64 = {sizeof(Elf64_Sym), read_elf64_entry};
    if (entry_size == elf32.entry_size)
        return &elf32;
    return entry_size == elf64.entry_size ? &elf64 : NULL;
}

void td_symbol_table_read(struct td_heap *heap, const struct td_symbol_format *format,
                          struct td_bytes entries, struct td_bytes strings, td_symbols *functions)
{
    functions->count = 0;
    for (struct td_reader in = td_reader(entries); in.left >= format->entry_size;) {
        uint32_t name_at = 0;
        struct td_symbol symbol = format->read_entry(&in, &name_at);
        if (!symbol.vaddr || !symbol.size || name_at >= strings.size)
            continue;
        symbol.name = (const char *)strings.data + name_at;
        symbol.position = functions->count;
        if (*symbol.name && strnlen(symbol.name, MAX_NAME_SIZE + 1) <= MAX_NAME_SIZE)
            TD_VEC_PUSH(heap, functions) = symbol;
    }
    td_symbols_settle(functions);
}
