/* How the codec asks for symbols that a recording does not hold. The answers come from whoever
 * called td_decode. */
#ifndef TD_SYMBOL_SOURCE_H
#define TD_SYMBOL_SOURCE_H

#include "base/arena.h"
#include "base/error.h"

/* What an address counts from. None changes with where the code was loaded. Stored by number. */
enum td_anchor {
    TD_FROM_FILE_START,
    TD_FROM_TEXT,  /* the kernel's symbol _text */
    TD_FROM_STEXT, /* and _stext */
    TD_FROM_ZERO,  /* the offset is an address in the ELF file */
};

struct td_lookup {
    struct td_bytes build_id; /* hex text */
    enum td_anchor anchor;
    uint64_t offset;

    struct td_bytes name;     /* the answer; no value if there is none */
    uint64_t vaddr, distance; /* where that symbol starts, and how far into it the address is */
};

/* Optional. Answers a batch at once, on the thread that called td_decode. Names go on the arena. */
struct td_symbol_source {
    bool (*find)(void *context, struct td_lookup *lookups, size_t count, struct td_arena *arena,
                 struct td_error *err);
    void *context;
};

#endif
