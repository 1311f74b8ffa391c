#include "codec/formats/trace_event/microseconds.h"

#include "codec/core/clock.h"
#include "codec/core/table.h"

#include <glib.h>

enum {
    NS_DIGITS = 3,
    LARGEST_EXPONENT = 400, /* more than any double has */
};

static struct td_bytes take_digits(struct td_bytes *text)
{
    size_t count = 0;
    while (count < text->size && g_ascii_isdigit(text->data[count]))
        count++;
    struct td_bytes digits = td_bytes_head(*text, count);
    *text = td_bytes_skip(*text, count);
    return digits;
}

static bool parse_exponent(struct td_bytes text, int64_t *exponent)
{
    *exponent = 0;
    if (!text.size)
        return true;
    struct td_bytes number = td_bytes_skip(text, 1);
    return g_ascii_tolower((char)text.data[0]) == 'e' &&
           td_parse_int(td_bytes_skip(number, td_bytes_starts(number, "+")), exponent) &&
           *exponent >= -LARGEST_EXPONENT && *exponent <= LARGEST_EXPONENT;
}

/* Counted from the first of the whole part. Zeros follow the fraction. */
static int digit_at(struct td_bytes whole, struct td_bytes fraction, size_t place)
{
    if (place < whole.size)
        return whole.data[place] - '0';
    return place - whole.size < fraction.size ? fraction.data[place - whole.size] - '0' : 0;
}

int64_t td_microseconds_parse(struct td_bytes text)
{
    struct td_bytes whole = take_digits(&text), fraction = TD_NO_BYTES;
    if (td_bytes_starts(text, ".")) {
        text = td_bytes_skip(text, 1);
        fraction = take_digits(&text);
    }
    int64_t exponent = 0, ns = 0;
    if (!whole.size || !parse_exponent(text, &exponent))
        return TD_NULL;
    int64_t places = (int64_t)whole.size + NS_DIGITS + exponent;
    if (places < 0)
        return 0;
    for (size_t place = 0; place < (size_t)places; place++) {
        if (ns > TD_MAX_TIME / 10)
            return TD_NULL;
        ns = ns * 10 + digit_at(whole, fraction, place);
    }
    ns += digit_at(whole, fraction, (size_t)places) >= 5;
    return ns <= TD_MAX_TIME ? ns : TD_NULL;
}
