/* Reads an object of a user's JSON file into a struct, by a table of its keys. No state. */
#ifndef TD_JSON_KEYS_H
#define TD_JSON_KEYS_H

#include "base/error.h"

#include <cJSON.h>
#include <stddef.h>

enum td_key_kind {
    TD_KEY_TEXT,    /* const char *, borrowed from the JSON */
    TD_KEY_WORD,    /* int: its place in `words` */
    TD_KEY_BOOLEAN, /* int */
    TD_KEY_WHOLE,   /* int */
    TD_KEY_NUMBER,  /* double */
    TD_KEY_PERCENT, /* double, as a fraction */
    TD_KEY_LIST,    /* only checked to be one; the caller reads it */
    TD_KEY_OBJECT,  /* a struct that `members` describes */
};

/* A NULL name ends a table. */
struct td_key {
    const char *name;
    enum td_key_kind kind;
    size_t offset;
    double least, most;
    const char *const *words;
    const struct td_key *members;
};

/* Keys and words may have either letter case. What is absent or null is left as it is, and keys
 * that start with _ or $ are for comments and editors. Fails with TD_E_USAGE, naming the key. */
bool td_read_keys(const struct td_key *keys, const cJSON *object, void *out, struct td_error *err);

#endif
