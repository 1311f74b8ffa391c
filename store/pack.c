#include "store/pack.h"

#include <glib.h>

enum {
    FIELD_BITS = 8 * 24,    /* what a column with codes adds to the block's `fields` */
    ARRAY_BITS = 8 * 24,    /* an array's header */
    SLOT_BITS = 12,         /* of the hash table that finds a column's distinct values */
    MAX_PROBES = 64,        /* values that were made to collide get no list */
    NARROW_ENOUGH_BITS = 4, /* offsets this narrow are not worth the search for a list */
};
G_STATIC_ASSERT(1 << SLOT_BITS >= 2 * TD_BLOCK_ROWS);

/* What an element takes in an array; for text, its length alone. */
static const unsigned element_bits[] = {
    [TD_BOOL] = 8, [TD_I16] = 16, [TD_I32] = 32, [TD_I64] = 64, [TD_F64] = 64, [TD_TEXT] = 32};

/* One column of a block. A row's key is its number, a real's bits, or a hash of its text. */
struct cells {
    const struct td_block *block;
    const struct td_column *column;
    size_t count, nulls, text_size;
    int64_t least, greatest; /* of integers */
    int64_t keys[TD_BLOCK_ROWS];
};

static unsigned bits_for(uint64_t largest)
{
    return largest ? 64 - (unsigned)__builtin_clzll(largest) : 0;
}

static uint64_t mix(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15;
}

static struct td_bytes text_at(const struct cells *cells, size_t row)
{
    return *(const struct td_bytes *)td_block_cell(cells->block, row, cells->column);
}

/* Never TD_NULL. */
static int64_t hash_text(struct td_bytes text)
{
    uint64_t hash = text.size, word;
    size_t at = 0;
    for (; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        hash = mix(hash ^ word);
        hash ^= hash >> 32;
    }
    for (word = 0; at < text.size; at++)
        word = word << 8 | text.data[at];
    return (int64_t)(mix(hash ^ word) >> 1);
}

static void read_texts(struct cells *cells)
{
    size_t nulls = 0, size = 0;
    for (size_t row = 0; row < cells->count; row++) {
        struct td_bytes text = text_at(cells, row);
        cells->keys[row] = text.data ? hash_text(text) : TD_NULL;
        nulls += !text.data;
        size += text.size;
    }
    cells->nulls = nulls;
    cells->text_size = size;
}

/* The bits of -0.0 are those of TD_NULL, so NULL is told by the value and keyed as one NaN. */
static void read_reals(struct cells *cells)
{
    for (size_t row = 0; row < cells->count; row++) {
        double value = *(const double *)td_block_cell(cells->block, row, cells->column);
        cells->nulls += isnan(value) != 0;
        memcpy(&cells->keys[row], isnan(value) ? &(double){NAN} : &value, sizeof value);
    }
}

static void read_integers(struct cells *cells)
{
    const char *cell = td_block_cell(cells->block, 0, cells->column);
    size_t count = cells->count, stride = cells->block->table->row_size, nulls = 0, row = 0;
    /* Most columns of a wide table hold nothing. */
    for (; row < count && *(const int64_t *)(cell + row * stride) == TD_NULL; row++)
        cells->keys[nulls++] = TD_NULL;
    /* One less than TD_NULL wraps to the top, and so is never the least. */
    int64_t below_least = INT64_MAX, greatest = TD_NULL;
    for (; row < count; row++) {
        int64_t value = *(const int64_t *)(cell + row * stride);
        cells->keys[row] = value;
        nulls += value == TD_NULL;
        below_least = MIN(below_least, (int64_t)((uint64_t)value - 1));
        greatest = MAX(greatest, value);
    }
    cells->nulls = nulls;
    cells->least = (int64_t)((uint64_t)below_least + 1);
    cells->greatest = greatest;
}

static size_t wide_bits(const struct cells *cells)
{
    size_t values = cells->count - cells->nulls, null_map = cells->nulls ? cells->count : 0;
    return ARRAY_BITS + null_map + values * element_bits[cells->column->type] +
           8 * cells->text_size;
}

static size_t code_bits(const struct cells *cells, unsigned width)
{
    return FIELD_BITS + cells->count * width;
}

static uint64_t range_of(const struct cells *cells)
{
    return (uint64_t)cells->greatest - (uint64_t)cells->least;
}

/* NULL's code is the one after the greatest value's. */
static unsigned offset_width(const struct cells *cells)
{
    return bits_for(range_of(cells) + (cells->nulls > 0));
}

static void make_offsets(const struct cells *cells, struct td_packed_column *packed)
{
    uint64_t base = (uint64_t)cells->least, null_code = range_of(cells) + 1;
    packed->form = TD_FORM_OFFSETS;
    packed->width = offset_width(cells);
    packed->base = cells->least;
    packed->null_code = cells->nulls ? (int64_t)null_code : TD_NULL;
    for (size_t row = 0, count = packed->width ? cells->count : 0; row < count; row++) {
        int64_t key = cells->keys[row];
        packed->codes[row] = key == TD_NULL ? null_code : (uint64_t)key - base;
    }
}

/* Gives up as soon as the list and its codes would take `budget` bits. */
G_ALWAYS_INLINE static inline bool make_list_of(bool is_text, const struct cells *cells,
                                                size_t budget, struct td_packed_column *packed)
{
    uint16_t slots[1 << SLOT_BITS] = {0}; /* a code plus 1 */
    int64_t listed_keys[TD_BLOCK_ROWS];
    size_t listed = 0, list_bits = ARRAY_BITS;
    for (size_t row = 0, count = cells->count; row < count; row++) {
        int64_t key = cells->keys[row];
        size_t slot = mix((uint64_t)key) >> (64 - SLOT_BITS);
        for (int probes = 0; slots[slot] && listed_keys[slots[slot] - 1] != key; probes++) {
            if (probes == MAX_PROBES)
                return false;
            slot = (slot + 1) % G_N_ELEMENTS(slots);
        }
        if (!slots[slot]) {
            list_bits += element_bits[cells->column->type];
            list_bits += is_text ? 8 * text_at(cells, row).size : 0;
            if (list_bits + code_bits(cells, bits_for(listed)) >= budget)
                return false;
            listed_keys[listed] = key;
            packed->listed_rows[listed] = (uint16_t)row;
            slots[slot] = (uint16_t)++listed;
        } else if (is_text && key != TD_NULL &&
                   !td_bytes_equal(text_at(cells, row),
                                   text_at(cells, packed->listed_rows[slots[slot] - 1]))) {
            return false; /* two texts with one hash */
        }
        packed->codes[row] = slots[slot] - 1U;
    }
    packed->form = TD_FORM_LIST;
    packed->width = bits_for(listed - 1);
    packed->listed_count = listed;
    return true;
}

static bool make_list(const struct cells *cells, size_t budget, struct td_packed_column *packed)
{
    return cells->column->type == TD_TEXT ? make_list_of(true, cells, budget, packed)
                                          : make_list_of(false, cells, budget, packed);
}

void td_pack_column(const struct td_block *block, const struct td_column *column,
                    struct td_packed_column *packed)
{
    g_assert(block->row_count <= TD_BLOCK_ROWS && column->type <= TD_TEXT);
    struct cells cells; /* its keys are too many to clear */
    cells.block = block;
    cells.column = column;
    cells.count = block->row_count;
    cells.nulls = cells.text_size = 0;
    cells.least = cells.greatest = 0;
    if (column->type == TD_TEXT)
        read_texts(&cells);
    else if (column->type == TD_F64)
        read_reals(&cells);
    else
        read_integers(&cells);

    packed->form = cells.nulls == cells.count ? TD_FORM_ABSENT : TD_FORM_WIDE;
    packed->base = packed->null_code = TD_NULL;
    if (packed->form == TD_FORM_ABSENT)
        return;

    bool is_integer = column->type == TD_I16 || column->type == TD_I32 || column->type == TD_I64;
    unsigned width = offset_width(&cells);
    size_t wide = wide_bits(&cells);
    size_t offsets = is_integer && width <= TD_MAX_CODE_BITS ? code_bits(&cells, width) : SIZE_MAX;
    bool is_narrow = offsets < wide && width <= NARROW_ENOUGH_BITS;
    if (!is_narrow && make_list(&cells, MIN(wide, offsets), packed))
        return;
    if (offsets < wide)
        make_offsets(&cells, packed);
}

uint8_t *td_put_codes(uint8_t *out, const struct td_packed_column *packed, size_t count)
{
    unsigned width = packed->width, pending = 0; /* bits in the byte at `out` */
    uint64_t recent = 0;
    for (size_t row = 0; width && row < count; row++) {
        recent = recent << width | packed->codes[row];
        pending += width;
        uint64_t bytes = GUINT64_TO_BE(recent << (64 - pending));
        memcpy(out, &bytes, sizeof bytes);
        out += pending / 8;
        pending %= 8;
    }
    return out + (pending > 0);
}
