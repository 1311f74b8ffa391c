#include "store/pack.h"

#include <glib.h>
#include <xxhash.h>

enum {
    FIELD_BITS = 8 * 24,    /* what a column with codes adds to the block's `fields` */
    ARRAY_BITS = 8 * 24,    /* an array's header */
    SLOT_BITS = 12,         /* of the hash table that finds a column's distinct values */
    MAX_PROBES = 64,        /* values that were made to collide get no list */
    NARROW_ENOUGH_BITS = 4, /* offsets this narrow are not worth the search for a list */
    DURATION_CLASSES = 5,
};
G_STATIC_ASSERT(1 << SLOT_BITS >= 2 * TD_BLOCK_ROWS);

/* The number that describes a group has its width in the lowest bits, and then these. */
enum {
    EARLIER_WIDTHS_SHIFT = 6,
    HAS_NULLS_SHIFT = 16,
    BASE_SHIFT = 17,
    MAX_GROUPED_BITS = 63 - BASE_SHIFT,
};
G_STATIC_ASSERT(1 << (HAS_NULLS_SHIFT - EARLIER_WIDTHS_SHIFT) > TD_MAX_GROUPS * MAX_GROUPED_BITS);

/* What an element takes in an array; for text, its length alone. */
static const unsigned element_bits[] = {
    [TD_BOOL] = 8, [TD_I16] = 16, [TD_I32] = 32, [TD_I64] = 64, [TD_F64] = 64, [TD_TEXT] = 32};

/* Of some integers. Both ends are TD_NULL if all of them are. */
struct extent {
    int64_t least, greatest;
    size_t nulls;
};

/* One column of a block. A row's key is its number, a real's bits, or a hash of its text. */
struct cells {
    const char *const *rows;
    const struct td_column *column;
    size_t count, text_size;
    struct extent all, groups[TD_MAX_GROUPS];
    int64_t keys[TD_BLOCK_ROWS];
};

static const struct td_column *find_duration(const struct td_table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].type == TD_I64 && g_str_equal(table->columns[i].name, "dur"))
            return &table->columns[i];
    return NULL;
}

/* The limits, from 0.1 to 270 ms, packed real traces best. NULL goes with the longest. */
static uint8_t class_of(uint64_t dur)
{
    return (uint8_t)((dur >= 1 << 17) + (dur >= 1 << 20) + (dur >= 1 << 24) + (dur >= 1 << 28));
}

void td_order_rows(const struct td_block *block, struct td_ordered_rows *ordered)
{
    g_assert(block->row_count <= TD_BLOCK_ROWS);
    size_t count = block->row_count, stride = block->table->row_size;
    const struct td_column *dur = count > TD_GROUP_ROWS ? find_duration(block->table) : NULL;
    const char *rows = block->rows;
    uint8_t classes[TD_BLOCK_ROWS];
    size_t next[DURATION_CLASSES + 1] = {0};
    for (size_t row = 0; row < count; row++) {
        classes[row] = dur ? class_of(*(const uint64_t *)(rows + row * stride + dur->offset)) : 0;
        next[classes[row] + 1]++;
    }
    for (size_t i = 1; i < DURATION_CLASSES; i++)
        next[i] += next[i - 1];
    for (size_t row = 0; row < count; row++)
        ordered->rows[next[classes[row]]++] = rows + row * stride;
    ordered->count = count;
}

static unsigned bits_for(uint64_t largest)
{
    return largest ? 64 - (unsigned)__builtin_clzll(largest) : 0;
}

static uint64_t mix(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15;
}

static size_t group_count(const struct cells *cells)
{
    return (cells->count + TD_GROUP_ROWS - 1) / TD_GROUP_ROWS;
}

static size_t rows_in_group(const struct cells *cells, size_t group)
{
    return MIN(TD_GROUP_ROWS, cells->count - group * TD_GROUP_ROWS);
}

static struct td_bytes text_at(const struct cells *cells, size_t row)
{
    return *(const struct td_bytes *)(cells->rows[row] + cells->column->offset);
}

/* Never TD_NULL. */
static int64_t hash_text(struct td_bytes text)
{
    return (int64_t)(XXH3_64bits(text.data, text.size) >> 1);
}

static void read_texts(struct cells *cells)
{
    size_t nulls = 0, size = 0;
    for (size_t row = 0, count = cells->count; row < count; row++) {
        struct td_bytes text = text_at(cells, row);
        cells->keys[row] = text.data ? hash_text(text) : TD_NULL;
        nulls += !text.data;
        size += text.size;
    }
    cells->all.nulls = nulls;
    cells->text_size = size;
}

/* The bits of -0.0 are those of TD_NULL, so NULL is told by the value and keyed as one NaN. */
static void read_reals(struct cells *cells)
{
    for (size_t row = 0; row < cells->count; row++) {
        double value = *(const double *)(cells->rows[row] + cells->column->offset);
        cells->all.nulls += isnan(value) != 0;
        memcpy(&cells->keys[row], isnan(value) ? &(double){NAN} : &value, sizeof value);
    }
}

/* One less than TD_NULL wraps to the top, so the least of these is never that of a NULL. */
static int64_t one_less(int64_t value)
{
    return (int64_t)((uint64_t)value - 1);
}

static struct extent read_group(const char *const *rows, size_t count, size_t offset, int64_t *keys)
{
    int64_t below_least = INT64_MAX, greatest = TD_NULL;
    size_t nulls = 0;
    for (size_t row = 0; row < count; row++) {
        int64_t value = keys[row] = *(const int64_t *)(rows[row] + offset);
        nulls += value == TD_NULL;
        below_least = MIN(below_least, one_less(value));
        greatest = MAX(greatest, value);
    }
    return (struct extent){(int64_t)((uint64_t)below_least + 1), greatest, nulls};
}

static void read_integers(struct cells *cells)
{
    struct extent *all = &cells->all;
    for (size_t i = 0, first = 0; first < cells->count; i++, first += TD_GROUP_ROWS) {
        struct extent group = read_group(cells->rows + first, rows_in_group(cells, i),
                                         cells->column->offset, cells->keys + first);
        if (one_less(group.least) < one_less(all->least))
            all->least = group.least;
        all->greatest = MAX(all->greatest, group.greatest);
        all->nulls += group.nulls;
        cells->groups[i] = group;
    }
}

/* NULL takes one more code than the values do: the one with all bits set. */
static unsigned offset_width(struct extent extent)
{
    return bits_for((uint64_t)extent.greatest - (uint64_t)extent.least + (extent.nulls > 0));
}

static uint64_t null_code_of(unsigned width)
{
    return ((uint64_t)1 << width) - 1;
}

/* Writes what each value has above `base`. Returns the end. */
static uint8_t *put_codes(uint8_t *out, const int64_t *values, size_t count, int64_t base,
                          unsigned width)
{
    uint64_t recent = 0, null_code = null_code_of(width);
    unsigned pending = 0; /* bits in the byte at `out` */
    for (size_t row = 0; width && row < count; row++) {
        uint64_t code = (uint64_t)values[row] - (uint64_t)base;
        recent = recent << width | (values[row] == TD_NULL ? null_code : code);
        pending += width;
        uint64_t bytes = GUINT64_TO_BE(recent << (64 - pending));
        memcpy(out, &bytes, sizeof bytes);
        out += pending / 8;
        pending %= 8;
    }
    return out + (pending > 0);
}

/* What each form would take, in bits; SIZE_MAX if it cannot hold the column. */

static size_t wide_bits(const struct cells *cells)
{
    size_t values = cells->count - cells->all.nulls, null_map = cells->all.nulls ? cells->count : 0;
    return ARRAY_BITS + null_map + values * element_bits[cells->column->type] +
           8 * cells->text_size;
}

static size_t code_bits(const struct cells *cells, unsigned width)
{
    return FIELD_BITS + cells->count * width;
}

static size_t offset_bits(const struct cells *cells)
{
    enum td_type type = cells->column->type;
    unsigned width = offset_width(cells->all);
    bool is_integer = type == TD_I16 || type == TD_I32 || type == TD_I64;
    return is_integer && width <= TD_MAX_CODE_BITS ? code_bits(cells, width) : SIZE_MAX;
}

/* The views look for groups in these two columns alone. */
static bool is_time(const struct td_column *column)
{
    return column->type == TD_I64 &&
           (g_str_equal(column->name, "ts") || g_str_equal(column->name, "dur"));
}

static size_t group_bits(const struct cells *cells)
{
    if (!is_time(cells->column) || offset_width(cells->all) > MAX_GROUPED_BITS)
        return SIZE_MAX;
    size_t bits = FIELD_BITS + ARRAY_BITS;
    for (size_t i = 0; i < group_count(cells); i++)
        bits += element_bits[TD_I64] + rows_in_group(cells, i) * offset_width(cells->groups[i]);
    return bits;
}

static uint8_t *put_offsets(uint8_t *out, const struct cells *cells,
                            struct td_packed_column *packed)
{
    packed->form = TD_FORM_OFFSETS;
    packed->width = offset_width(cells->all);
    packed->base = cells->all.least;
    packed->null_code = cells->all.nulls ? (int64_t)null_code_of(packed->width) : TD_NULL;
    return put_codes(out, cells->keys, cells->count, packed->base, packed->width);
}

static uint8_t *put_groups(uint8_t *out, const struct cells *cells, struct td_packed_column *packed)
{
    packed->form = TD_FORM_GROUPS;
    packed->base = cells->all.least;
    packed->element_count = group_count(cells);
    int64_t earlier_widths = 0;
    for (size_t i = 0; i < packed->element_count; i++) {
        struct extent group = cells->groups[i];
        int64_t base = group.least == TD_NULL ? packed->base : group.least;
        unsigned width = offset_width(group);
        packed->groups[i] = (base - packed->base) << BASE_SHIFT |
                            (group.nulls > 0) << HAS_NULLS_SHIFT |
                            earlier_widths << EARLIER_WIDTHS_SHIFT | width;
        earlier_widths += width;
        out = put_codes(out, cells->keys + i * TD_GROUP_ROWS, rows_in_group(cells, i), base, width);
    }
    return out;
}

/* Lists the distinct values, and gives each row its value's place among them. Gives up as soon as
 * the list and its codes would take `budget` bits. */
G_ALWAYS_INLINE static inline bool make_list(bool is_text, const struct cells *cells, size_t budget,
                                             struct td_packed_column *packed, int64_t *places)
{
    uint16_t slots[1 << SLOT_BITS] = {0}; /* a place plus 1 */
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
        places[row] = slots[slot] - 1;
    }
    packed->element_count = listed;
    return true;
}

/* NULL if a list does not pay. */
static uint8_t *put_list(uint8_t *out, const struct cells *cells, size_t budget,
                         struct td_packed_column *packed)
{
    int64_t places[TD_BLOCK_ROWS];
    if (!(cells->column->type == TD_TEXT ? make_list(true, cells, budget, packed, places)
                                         : make_list(false, cells, budget, packed, places)))
        return NULL;
    packed->form = TD_FORM_LIST;
    packed->width = bits_for(packed->element_count - 1);
    return put_codes(out, places, cells->count, 0, packed->width);
}

static uint8_t *put_smallest(uint8_t *out, const struct cells *cells,
                             struct td_packed_column *packed)
{
    size_t wide = wide_bits(cells), offsets = offset_bits(cells), best = MIN(wide, offsets);
    if (group_bits(cells) < best)
        return put_groups(out, cells, packed);
    bool is_narrow = offsets < wide && offset_width(cells->all) <= NARROW_ENOUGH_BITS;
    uint8_t *end = is_narrow ? NULL : put_list(out, cells, best, packed);
    if (end)
        return end;
    if (offsets < wide)
        return put_offsets(out, cells, packed);
    packed->form = TD_FORM_WIDE;
    return out;
}

/* Most columns of a wide table hold nothing, and this finds that out faster than reading them. */
static bool is_absent(const struct td_ordered_rows *rows, const struct td_column *column)
{
    size_t row = 0, count = rows->count, offset = column->offset;
    if (column->type == TD_TEXT)
        while (row < count && !((const struct td_bytes *)(rows->rows[row] + offset))->data)
            row++;
    else if (column->type == TD_F64)
        while (row < count && isnan(*(const double *)(rows->rows[row] + offset)))
            row++;
    else
        while (row < count && *(const int64_t *)(rows->rows[row] + offset) == TD_NULL)
            row++;
    return row == count;
}

void td_pack_column(const struct td_ordered_rows *rows, const struct td_column *column,
                    struct td_packed_column *packed, uint8_t *codes)
{
    g_assert(column->type <= TD_TEXT);
    packed->form = TD_FORM_ABSENT;
    packed->base = packed->null_code = TD_NULL;
    packed->width = 0;
    packed->codes_size = 0;
    if (is_absent(rows, column))
        return;

    struct cells cells; /* its keys are too many to clear */
    cells.rows = rows->rows;
    cells.column = column;
    cells.count = rows->count;
    cells.text_size = 0;
    cells.all = (struct extent){TD_NULL, TD_NULL, 0};
    if (column->type == TD_TEXT)
        read_texts(&cells);
    else if (column->type == TD_F64)
        read_reals(&cells);
    else
        read_integers(&cells);
    packed->codes_size = (size_t)(put_smallest(codes, &cells, packed) - codes);
}
