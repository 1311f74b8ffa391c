#include "codec/symbols/answer.h"

bool td_symbol_file_vaddr(const struct td_symbol_file *file, const struct td_lookup *lookup,
                          uint64_t *vaddr)
{
    uint64_t offset = lookup->offset - lookup->is_return_address;
    if (lookup->anchor == TD_FROM_ZERO) {
        *vaddr = offset;
        return true;
    }
    if (lookup->anchor != TD_FROM_FILE_START) {
        uint64_t anchor = lookup->anchor == TD_FROM_TEXT ? file->text_address : file->stext_address;
        *vaddr = anchor + offset;
        return anchor != 0;
    }
    TD_VEC_EACH(segment, &file->segments) {
        *vaddr = offset - segment->offset + segment->vaddr;
        if (offset - segment->offset < segment->size)
            return true;
    }
    return false;
}

void td_symbol_file_complete(struct td_symbol_file *file, const struct td_symbol_file *other)
{
    if (other->functions.count > file->functions.count) {
        file->functions = other->functions;
        file->text_address = other->text_address;
        file->stext_address = other->stext_address;
    }
    if (other->layout > file->layout) {
        file->layout = other->layout;
        file->segments = other->segments;
        file->plt = other->plt;
    }
}

void td_symbol_file_answer(const struct td_symbol_file *file, struct td_lookup *lookup,
                           struct td_arena *arena)
{
    uint64_t vaddr = 0;
    if (!td_symbol_file_vaddr(file, lookup, &vaddr))
        return;
    const struct td_symbol *symbol = td_symbols_before(&file->functions, vaddr);
    const struct td_symbol *stub = td_symbols_before(&file->plt, vaddr);
    if (stub && (!symbol || stub->vaddr > symbol->vaddr))
        symbol = stub;
    if (!symbol || vaddr - (uint64_t)symbol->vaddr >= symbol->size)
        return;
    lookup->name = td_arena_copy(arena, td_str(symbol->name));
    lookup->vaddr = (uint64_t)symbol->vaddr;
    lookup->distance = vaddr - lookup->vaddr + lookup->is_return_address;
}
