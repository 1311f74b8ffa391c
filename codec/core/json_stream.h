/* Reads JSON as a stream, and reports the values at the paths that the caller lists.
 *
 * Memory follows the longest single value, and is on the heap. One thread. */
#ifndef TD_JSON_STREAM_H
#define TD_JSON_STREAM_H

#include "base/heap.h"

enum td_json_kind {
    TD_JSON_NUMBER,
    TD_JSON_STRING,
    TD_JSON_END, /* of an object or an array, after its contents */
};

struct td_json_value {
    size_t path; /* an index into the reader's paths */
    enum td_json_kind kind;
    int64_t number;       /* without its fraction; 0 unless it is a number */
    struct td_bytes text; /* lent; no value unless it is a string */
    struct td_bytes key;  /* lent; the member's name, if the path ends in ".*" */
};

struct td_json_reader {
    const char *const *paths; /* such as ".nodes[].id"; a last ".*" is any other member */
    size_t path_count;
    bool (*take)(void *context, const struct td_json_value *value); /* false if it is wrong */
    void *context;
    bool all_as_text; /* numbers, true and false come as strings, spelled as in the JSON */
};

struct td_json *td_json_open(struct td_heap *heap, struct td_json_reader reader);

/* The text may be cut anywhere. Its values can be reported as late as td_json_close. */
void td_json_feed(struct td_json *json, struct td_bytes text);

/* Frees the parser. True if it was fed one whole value, and the reader took everything. */
bool td_json_close(struct td_json *json);

#endif
