#include "codec/symbols/lines/lines.h"

#include "base/dict.h"
#include "codec/symbols/binary.h"
#include "codec/symbols/lines/debug_info.h"

struct question {
    struct td_lookup *lookup;
    uint64_t vaddr;
    uint32_t unit;
};

typedef TD_VEC(struct question) questions;

static int compare_questions(const void *left, const void *right)
{
    const struct question *a = left, *b = right;
    return a->unit != b->unit ? TD_COMPARE(a->unit, b->unit) : TD_COMPARE(a->vaddr, b->vaddr);
}

/* Unit by unit, since libdw forgets a unit only with the whole file. */
static void answer(struct td_bytes elf, struct td_bytes alternate, questions *asked,
                   struct td_arena *arena)
{
    struct td_debug_info *info = td_debug_info_open(elf, alternate, arena);
    if (!info)
        return;
    TD_VEC_EACH(question, asked)
        question->unit = td_debug_info_unit(info, question->vaddr);
    TD_VEC_SORT(asked, compare_questions);

    TD_VEC_EACH(question, asked) {
        bool starts_unit = question > asked->items && question[-1].unit != question->unit;
        if (starts_unit && td_debug_info_is_full(info)) {
            td_debug_info_close(info);
            if (!(info = td_debug_info_open(elf, alternate, arena)))
                return;
        }
        struct td_lookup *lookup = question->lookup;
        lookup->line_count =
            td_debug_info_lines(info, question->vaddr, lookup->name, &lookup->lines);
    }
    td_debug_info_close(info);
}

static bool answer_for_file(struct td_symbol_source source, questions *asked,
                            struct td_arena *arena, struct td_error *err)
{
    struct td_bytes elf, alternate = TD_NO_BYTES;
    if (!source.open(source.context, td_dict_key(asked), TD_DEBUG_PART, &elf, err))
        return false;
    struct td_bytes alternate_id = elf.data ? td_binary_alt_id(elf, arena) : TD_NO_BYTES;
    if (alternate_id.data &&
        !source.open(source.context, alternate_id, TD_DEBUG_PART, &alternate, err))
        return false;
    if (elf.data && (alternate.data || !alternate_id.data))
        answer(elf, alternate, asked, arena);
    return true;
}

bool td_lines_add(struct td_symbol_source source, struct td_lookup *lookups, size_t count,
                  struct td_arena *arena, struct td_error *err)
{
    struct td_dict files = td_dict_make(arena->heap, sizeof(questions));
    for (struct td_lookup *lookup = lookups; lookup < lookups + count; lookup++) {
        if (!lookup->name.data)
            continue;
        questions *asked = td_dict_put(&files, lookup->build_id, NULL);
        TD_VEC_PUSH(arena->heap, asked) = (struct question){
            .lookup = lookup,
            .vaddr = lookup->vaddr + lookup->distance - lookup->is_return_address};
    }
    bool ok = true;
    for (size_t i = 0; i < td_dict_count(&files); i++) {
        questions *asked = td_dict_at(&files, i);
        ok = ok && answer_for_file(source, asked, arena, err);
        td_heap_release(arena->heap, asked->items);
    }
    td_dict_clear(&files);
    return ok;
}
