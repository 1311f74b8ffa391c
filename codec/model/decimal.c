#include "codec/model/decimal.h"

#include <errno.h>
#include <glib.h>
#include <math.h>

double td_decimal_value(struct td_bytes decimal)
{
    enum {
        LONGEST_EXPONENT = 4
    }; /* with its sign; PostgreSQL refuses even 0e99999999999 */
    char text[TD_MAX_DECIMAL + 1] = "", *end = NULL;
    if (!decimal.size || decimal.size > TD_MAX_DECIMAL)
        return NAN;
    memcpy(text, decimal.data, decimal.size);
    if (strspn(text, "0123456789+-.eE") != decimal.size ||
        decimal.size > strcspn(text, "eE") + 1 + LONGEST_EXPONENT)
        return NAN;
    double value = g_ascii_strtod(text, &end);
    return *end || errno ? NAN : value;
}
