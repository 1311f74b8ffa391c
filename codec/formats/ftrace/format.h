/* tracefs `format` files, which give the layout of a kernel event. Layouts differ between kernels,
 * so perf.data and raw traces carry their own. Read-only, and so safe on any thread, once parsed.
 */
#ifndef TD_FORMAT_H
#define TD_FORMAT_H

#include "base/arena.h"
#include "base/reader.h"

enum td_field_place {
    TD_FIELD_FIXED,
    TD_FIELD_TO_END,   /* an array without a length, such as a marker's `char buf[]` */
    TD_FIELD_DATA_LOC, /* holds the offset and length of its data in the event */
    TD_FIELD_REL_LOC,  /* the same, with the offset counted from the end of the field */
};

struct td_format_field {
    struct td_bytes name;
    enum td_field_place place;
    uint32_t offset, size;
    uint32_t element_size; /* of an array; otherwise 0 */
    bool is_signed, is_text;
};

enum {
    TD_MAX_FORMAT_FIELDS = 256, /* later ones are ignored */
};

/* Borrows from the text. */
struct td_format {
    struct td_bytes name;
    int64_t id;
    TD_VEC(struct td_format_field) fields; /* the common_ ones too */
    struct td_bytes print_format;
};

/* Takes the next format from `text`, which may hold several. False if there is none with a name and
 * an id. */
bool td_format_next(struct td_heap *heap, struct td_bytes *text, struct td_format *format);

/* NULL if there is none. */
const struct td_format_field *td_format_field(const struct td_format *format, const char *name);

/* The field's bytes in an event. The result has failed if they lie outside it. */
struct td_reader td_format_data(const struct td_format_field *field, struct td_reader event);

/* An integer of 1, 2, 4 or 8 bytes; any other size fails `in`. */
int64_t td_format_read_number(struct td_reader *in, size_t size, bool is_signed);

#endif
