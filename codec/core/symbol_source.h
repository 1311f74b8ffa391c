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

struct td_line {
    struct td_bytes function, file; /* the file may have no value */
    int64_t line;                   /* 0 if unknown */
};

struct td_lookup {
    struct td_bytes build_id; /* hex text */
    enum td_anchor anchor;
    uint64_t offset;
    bool is_return_address; /* a caller's frame, whose name and lines are the byte's before it */

    struct td_bytes name;     /* the answer; no value if there is none */
    uint64_t vaddr, distance; /* where that symbol starts, and how far into it the address is */
    /* Outermost first: the function that the symbol names, and then those inlined into it. */
    const struct td_line *lines;
    size_t line_count; /* 0 without debug information */
};

/* Each is an ELF file with the binary's header, PT_LOAD segments and build id, and with some of its
 * sections, uncompressed. The segments' offsets are those in the file that ran. Stored by number.
 */
enum td_binary_part {
    TD_UNWIND_PART, /* whichever it has of .eh_frame[_hdr], .debug_frame, .ARM.exidx and .extab */
    /* .debug_info, .debug_line and what they refer to. It has no .gnu_debugaltlink, by which libdw
     * would search the file system. Instead td_binary_alt_id (symbols/binary.h) gives the build id
     * of dwz's shared file, whose own debug part is for dwarf_setalt. */
    TD_DEBUG_PART,
};

/* Each function is optional, and is called on the thread that called td_decode. */
struct td_symbol_source {
    /* Answers a batch at once. Names and lines go on the arena. */
    bool (*find)(void *context, struct td_lookup *lookups, size_t count, struct td_arena *arena,
                 struct td_error *err);
    void *context;

    /* `build_id` is hex text. `elf` gets no value if there is no such part. Any thread may read the
     * bytes, and none may write them. */
    bool (*open)(void *context, struct td_bytes build_id, enum td_binary_part part,
                 struct td_bytes *elf, struct td_error *err);

    /* The trace is done, and what `open` gave is no longer read. */
    void (*end)(void *context);
};

#endif
