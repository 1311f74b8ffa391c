#include "codec/model/kernel/kernel_symbols.h"

#include "codec/core/bisect.h"
#include "codec/core/table.h"

#include <glib.h>
#include <inttypes.h>

enum {
    LONGEST_FUNCTION = 1 << 16, /* symbols have no length; further away is some other code */
};

struct td_kernel_symbol {
    uint64_t address;
    struct td_bytes name;
};

struct td_kernel_symbols td_kernel_symbols_make(struct td_heap *heap)
{
    return (struct td_kernel_symbols){.names = td_dict_make(heap, 0)};
}

static struct td_bytes keep(struct td_kernel_symbols *symbols, struct td_bytes name)
{
    return td_dict_key(td_dict_put(&symbols->names, name, NULL));
}

void td_kernel_symbols_add(struct td_kernel_symbols *symbols, uint64_t address,
                           struct td_bytes name)
{
    if (!address) /* hidden from the recorder */
        return;
    struct td_kernel_symbol symbol = {address, keep(symbols, name)};
    TD_VEC_PUSH(symbols->names.arena.heap, &symbols->by_address) = symbol;
    symbols->sorted = false;
}

static int compare_symbols(const void *a, const void *b)
{
    const struct td_kernel_symbol *first = a, *second = b;
    return first->address != second->address ? TD_COMPARE(first->address, second->address)
                                             : td_bytes_compare(first->name, second->name);
}

struct td_bytes td_kernel_function(struct td_kernel_symbols *symbols, uint64_t address,
                                   struct td_bytes known)
{
    if (known.size)
        return keep(symbols, known);
    if (address == (uint64_t)TD_NULL)
        return TD_NO_BYTES;
    if (!symbols->sorted)
        TD_VEC_SORT(&symbols->by_address, compare_symbols);
    symbols->sorted = true;

    const struct td_kernel_symbol *all = symbols->by_address.items;
    size_t above = TD_BISECT(i, symbols->by_address.count, all[i].address <= address);
    if (above && address - all[above - 1].address < LONGEST_FUNCTION)
        return all[above - 1].name;

    char hex[20];
    g_snprintf(hex, sizeof hex, "0x%" PRIx64, address);
    return keep(symbols, td_str(hex));
}
