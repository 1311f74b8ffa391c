/* Builds the text of a PostgreSQL array, to pass many values as one parameter. */
#ifndef TD_ARRAY_H
#define TD_ARRAY_H

#include "base/bytes.h"

#include <glib.h>

/* Its `str` is a whole array at all times. The caller frees it. */
GString *td_array_new(void);

/* TD_NULL and "no value" are NULL. Text must be valid UTF-8. */
void td_array_add_int(GString *array, int64_t value);
void td_array_add_text(GString *array, struct td_bytes text);

/* With the digits that our JSON has, so that what is stored equals what is printed. What is not
 * finite is NULL. */
void td_array_add_double(GString *array, double value);

/* Whole arrays at once: of int64_t, and of C strings. The caller frees them. */
GString *td_array_of_ints(const GArray *values);
GString *td_array_of_texts(const GPtrArray *texts);

/* Reads the next number of an array of integers and moves `text` past it; false at the end. */
bool td_array_next_int(const char **text, int64_t *value);

#endif
