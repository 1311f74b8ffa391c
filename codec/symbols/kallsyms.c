/* Lines of "ADDRESS TYPE NAME [MODULE]". Any other line is passed over. */
#include "codec/symbols/symbol_file.h"

#include "codec/symbols/demangle.h"

#include <glib.h>

enum {
    MAX_ADDRESS_DIGITS = 16,
    LAST_SYMBOL_SIZE = 4096,
};

struct line {
    uint64_t address;
    char type;
    struct td_bytes name;
};

static struct td_bytes take_word(struct td_bytes *text)
{
    *text = td_bytes_trim(*text);
    size_t size = 0;
    while (size < text->size && !g_ascii_isspace(text->data[size]))
        size++;
    struct td_bytes word = td_bytes_head(*text, size);
    *text = td_bytes_skip(*text, size);
    return word;
}

/* False for a module's symbols too: they move by another offset than the kernel's. */
static bool parse_line(struct td_bytes text, struct line *out)
{
    struct td_bytes address = take_word(&text), type = take_word(&text);
    *out = (struct line){.name = take_word(&text)};
    if (address.size > MAX_ADDRESS_DIGITS || type.size != 1 || !out->name.size || text.size)
        return false;
    for (size_t i = 0; i < address.size; i++) {
        int digit = g_ascii_xdigit_value((char)address.data[i]);
        if (digit < 0)
            return false;
        out->address = out->address << 4 | (unsigned)digit;
    }
    out->type = g_ascii_tolower((char)type.data[0]);
    return true;
}

/* Data and the ends of sections have no name here: they only end the function before them. */
static void add_line(struct td_symbol_file *file, const struct line *line)
{
    bool is_code = (line->type == 't' || line->type == 'w') && !td_bytes_is(line->name, "_etext") &&
                   !td_bytes_is(line->name, "_einittext");
    g_autofree char *name = g_strndup((const char *)line->name.data, line->name.size);
    td_symbol_file_note_anchor(file, line->name, line->address);
    if (*name == '$') /* ARM's marks for code and data */
        return;
    struct td_symbol symbol = {.vaddr = (int64_t)line->address,
                               .name = is_code ? td_demangle(&file->arena, name) : NULL,
                               .position = file->functions.count};
    TD_VEC_PUSH(file->heap, &file->functions) = symbol;
}

static int compare_lines(const void *left, const void *right)
{
    const struct td_symbol *a = left, *b = right;
    if (a->vaddr != b->vaddr)
        return TD_COMPARE(a->vaddr, b->vaddr);
    return !a->name != !b->name ? TD_COMPARE(!b->name, !a->name)
                                : TD_COMPARE(a->position, b->position);
}

/* Each function reaches the next address. Of several at one address, perf shows the last. */
static void keep_functions(td_symbols *symbols)
{
    TD_VEC_SORT(symbols, compare_lines);
    size_t kept = 0;
    for (size_t i = 0; i < symbols->count; i++) {
        struct td_symbol symbol = symbols->items[i];
        symbol.size = i + 1 < symbols->count
                          ? (uint64_t)symbols->items[i + 1].vaddr - (uint64_t)symbol.vaddr
                          : LAST_SYMBOL_SIZE;
        if (symbol.name && symbol.size)
            symbols->items[kept++] = symbol;
    }
    symbols->count = kept;
}

bool td_kallsyms_read(struct td_bytes text, struct td_symbol_file *out, struct td_error *err)
{
    text = td_bytes_without_bom(text);
    bool has_address = false;
    while (text.size && !td_heap_exceeded(out->heap, 0)) {
        size_t size = 0;
        while (size < text.size && text.data[size] != '\n' && text.data[size] != '\r')
            size++;
        struct line line;
        if (parse_line(td_bytes_head(text, size), &line)) {
            add_line(out, &line);
            has_address |= line.address != 0;
        }
        text = td_bytes_skip(text, size + 1);
    }
    if (!td_symbol_file_fits(out, err))
        return false;
    if (!out->functions.count)
        return td_fail(err, TD_E_UNKNOWN_FORMAT,
                       "this is neither an ELF file nor a kallsyms list (uncompressed, in UTF-8, "
                       "with blanks between address, type and name)");
    if (!has_address)
        return td_fail(err, TD_E_MALFORMED, "all its addresses are zero; read kallsyms as root");
    if (!out->text_address && !out->stext_address)
        return td_fail(err, TD_E_MALFORMED, "it has neither _text nor _stext to count from");
    keep_functions(&out->functions);
    out->source = "kallsyms";
    return true;
}
