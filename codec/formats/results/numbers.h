/* Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or 1'234.5. */
#ifndef TD_NUMBERS_H
#define TD_NUMBERS_H

#include "base/error.h"

#include <stddef.h>

#define TD_LARGEST_NUMBER 1e100 /* its square is still a number */

enum td_decimal_mark {
    TD_DECIMAL_POINT,
    TD_DECIMAL_COMMA,
    TD_DECIMAL_MARKS,
};

/* The readings differ only for the likes of "1,234" and "1.234". */
struct td_number {
    double by_mark[TD_DECIMAL_MARKS];
};

/* What the values of a column have shown of their notation. It starts zeroed. */
struct td_number_column {
    bool shows[TD_DECIMAL_MARKS]; /* a value can be read with this decimal mark alone */
    bool shows_groups;            /* such a value is also grouped: 1,234.5 or 1.234.567 */
    bool has_hundreds;            /* a whole number such as 987 */
    bool has_ungrouped;           /* a whole number such as 1234 */
    struct td_doubtful_number {
        size_t line; /* 0 if there is none */
        char text[sizeof "-123,456"];
    } doubtful[TD_DECIMAL_MARKS]; /* the first with two readings, by the mark that it holds */
};

/* False if `text` is no number in either notation. */
bool td_number_read(struct td_number_column *column, const char *text, size_t line,
                    struct td_number *out);

/* Which reading holds, once every value is read. `separator` is the one between cells. */
bool td_number_column_mark(const struct td_number_column *column, char separator,
                           enum td_decimal_mark *out, struct td_error *err);

#endif
