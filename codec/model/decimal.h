/* Numbers such as "59.5" and "1e-3", which are kept as their digits so that none is rounded.
 * Safe on any thread. */
#ifndef TD_DECIMAL_H
#define TD_DECIMAL_H

#include "base/bytes.h"

enum {
    TD_MAX_DECIMAL = 63, /* bytes */
};

/* The nearest double. NAN if the text is no such number, is too long, or is out of range. */
double td_decimal_value(struct td_bytes decimal);

#endif
