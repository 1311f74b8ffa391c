#include "codec/formats/ftrace/states.h"

#include <glib.h>

static const int64_t bits_of_letter[UINT8_MAX + 1] = {
    ['S'] = 0x01, ['D'] = 0x02, ['T'] = 0x04, ['t'] = 0x08, ['X'] = 0x10,  ['x'] = 0x10,
    ['Z'] = 0x20, ['P'] = 0x40, ['I'] = 0x80, ['K'] = 0x80, ['N'] = 0x400,
};

int64_t td_state_of_letters(struct td_bytes letters)
{
    int64_t bits = 0;
    for (size_t i = 0; i < letters.size; i++)
        bits |= bits_of_letter[letters.data[i]];
    if (bits || td_bytes_is(letters, "R"))
        return bits;
    return td_bytes_is(letters, "R+") ? TD_STATE_PREEMPTED : TD_STATE_UNKNOWN;
}

/* `0x0002, "D"` or `2, "D"` */
static bool add_letter(struct td_state_letters *letters, struct td_bytes entry)
{
    struct td_bytes number, letter;
    int64_t value = 0;
    if (!td_bytes_split(td_bytes_trim(entry), ", \"", &number, &letter) || letter.size != 2 ||
        !td_parse_int_or_hex(number, &value))
        return false;
    for (unsigned bit = 0; bit < G_N_ELEMENTS(letters->by_bit); bit++) {
        if (value == 1 << bit) {
            letters->by_bit[bit] = letter.data[0];
            letters->count = MAX(letters->count, bit + 1);
            return true;
        }
    }
    return false;
}

/* ... __print_flags(REC->prev_state & 1023, "|", { 1, "S" }, { 2, "D" }) : "R" ... */
struct td_state_letters td_state_letters_find(struct td_bytes print_format)
{
    struct td_state_letters letters = {0};
    struct td_bytes before, table, entry;
    if (!td_bytes_split(print_format, "__print_flags(REC->prev_state", &before, &table))
        return letters;
    td_bytes_split(table, ": \"R\"", &table, &before);
    while (td_bytes_split(table, "{", &before, &table))
        if (!td_bytes_split(table, "}", &entry, &table) || !add_letter(&letters, entry))
            return (struct td_state_letters){0};
    return letters;
}

int64_t td_state_of_bits(const struct td_state_letters *letters, int64_t prev_state)
{
    if (!letters->count || !prev_state)
        return prev_state;
    uint64_t value = (uint64_t)prev_state;
    int64_t bits = 0;
    for (unsigned bit = 0; bit < letters->count; bit++)
        if (value >> bit & 1)
            bits |= bits_of_letter[letters->by_bit[bit]];
    if (bits)
        return bits;
    /* Preemption is one bit, somewhere above those with letters. */
    return value >> letters->count && !(value & (value - 1)) ? TD_STATE_PREEMPTED
                                                             : TD_STATE_UNKNOWN;
}
