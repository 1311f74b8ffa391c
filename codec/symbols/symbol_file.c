#include "codec/symbols/symbol_file.h"

#include "base/reader.h"
#include "codec/core/bisect.h"

#include <elf.h>
#include <glib.h>

struct td_symbol_file td_symbol_file_make(struct td_heap *heap)
{
    return (struct td_symbol_file){.heap = heap, .arena = td_arena_make(heap)};
}

void td_symbol_file_note_anchor(struct td_symbol_file *file, struct td_bytes name, uint64_t vaddr)
{
    if (td_bytes_is(name, "_text"))
        file->text_address = vaddr;
    else if (td_bytes_is(name, "_stext"))
        file->stext_address = vaddr;
}

static struct td_bytes read_padded(struct td_reader *in, uint32_t size)
{
    struct td_bytes bytes = td_read_bytes(in, size);
    td_read_bytes(in, MIN(-size % 4, in->left));
    return bytes;
}

const char *td_hex_id(struct td_arena *arena, struct td_bytes id)
{
    char *hex = td_arena_alloc(arena, 2 * id.size + 1);
    *hex = '\0';
    for (size_t i = 0; i < id.size; i++)
        g_snprintf(hex + 2 * i, 3, "%02x", id.data[i]);
    return hex;
}

const char *td_notes_build_id(struct td_arena *arena, struct td_bytes notes, bool big_endian)
{
    struct td_reader in = td_reader(notes);
    in.big_endian = big_endian;
    while (in.left && !in.failed) {
        uint32_t owner_size = td_read_u32(&in), size = td_read_u32(&in), type = td_read_u32(&in);
        struct td_bytes owner = td_bytes_until_nul(read_padded(&in, owner_size));
        struct td_bytes id = read_padded(&in, size);
        if (in.failed || type != NT_GNU_BUILD_ID || !td_bytes_is(owner, ELF_NOTE_GNU) ||
            td_bytes_all_zero(id))
            continue;
        return td_hex_id(arena, id);
    }
    return NULL;
}

/* By address, and among aliases the one that perf shows comes first. */
static int compare_symbols(const void *left, const void *right)
{
    const struct td_symbol *a = left, *b = right;
    if (a->vaddr != b->vaddr)
        return TD_COMPARE(a->vaddr, b->vaddr);
    const int order[] = {
        TD_COMPARE(!a->size, !b->size),
        TD_COMPARE(b->strength, a->strength),
        TD_COMPARE(strspn(a->name, "_"), strspn(b->name, "_")),
        TD_COMPARE(strlen(b->name), strlen(a->name)),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        if (order[i])
            return order[i];
    return TD_COMPARE(a->position, b->position);
}

static uint64_t distance(const struct td_symbol *from, const struct td_symbol *to)
{
    return (uint64_t)to->vaddr - (uint64_t)from->vaddr;
}

void td_symbols_settle(td_symbols *symbols)
{
    TD_VEC_SORT(symbols, compare_symbols);
    size_t kept = 0;
    TD_VEC_EACH(symbol, symbols) {
        const struct td_symbol *last = kept ? &symbols->items[kept - 1] : NULL;
        bool is_alias = last && last->vaddr == symbol->vaddr;
        bool is_inner_label = last && !symbol->size && distance(last, symbol) < last->size;
        if (!is_alias && !is_inner_label)
            symbols->items[kept++] = *symbol;
    }
    symbols->count = kept;
    for (size_t i = 0; i < kept; i++) {
        struct td_symbol *symbol = &symbols->items[i];
        if (!symbol->size)
            symbol->size =
                MIN(symbol->room, i + 1 < kept ? distance(symbol, symbol + 1) : UINT64_MAX);
    }
}

const struct td_symbol *td_symbols_before(const td_symbols *symbols, uint64_t vaddr)
{
    size_t begun = TD_BISECT(i, symbols->count, symbols->items[i].vaddr <= (int64_t)vaddr);
    return begun ? &symbols->items[begun - 1] : NULL;
}

bool td_symbol_file_fits(const struct td_symbol_file *file, struct td_error *err)
{
    return !td_heap_exceeded(file->heap, 0) ||
           td_fail(err, TD_E_TOO_LARGE,
                   "its symbols need more than the memory limit (--max-memory)");
}
