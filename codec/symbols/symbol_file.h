/* The functions of one ELF file or kallsyms list, in the form in which they are stored.
 *
 * Everything but the binary's sections is copied to the heap that the caller gives. One thread. */
#ifndef TD_SYMBOL_FILE_H
#define TD_SYMBOL_FILE_H

#include "codec/symbols/binary.h"

struct td_symbol {
    int64_t vaddr; /* as two's complement, and sorted as such */
    uint64_t size;
    const char *name; /* demangled, valid UTF-8 */

    /* For td_symbols_settle. */
    uint64_t room;     /* from vaddr to the end of its section */
    unsigned strength; /* weak 0, local 1, global 2 */
    size_t position;   /* in the file */
};

typedef TD_VEC(struct td_symbol) td_symbols;

struct td_code_segment {
    uint64_t offset, size, vaddr;
};

/* How well the segments are known, worst first. Stored by number. */
enum td_layout {
    TD_LAYOUT_NONE,
    TD_LAYOUT_INFERRED, /* from a separate debug file, whose own offsets mean nothing */
    TD_LAYOUT_EXACT,
};

struct td_symbol_file {
    struct td_heap *heap;
    struct td_arena arena;
    const char *build_id; /* hex text; NULL if the file has none */
    const char *source;   /* "symtab", "dynsym", "gnu_debugdata" or "kallsyms" */
    td_symbols functions, plt;
    uint64_t text_address, stext_address; /* of a kernel; otherwise 0 */
    enum td_layout layout;
    TD_VEC(struct td_code_segment) segments;
    struct td_binary binary;
    struct td_error damage; /* why a section was left out; TD_OK if none was */
};

struct td_symbol_file td_symbol_file_make(struct td_heap *heap);

bool td_elf_recognise(struct td_bytes file);
bool td_elf_read(struct td_bytes file, const struct td_limits *limits, struct td_symbol_file *out,
                 struct td_error *err);

/* The same without the functions, and a damaged section is a failure. */
bool td_elf_read_binary(struct td_bytes file, const struct td_limits *limits,
                        struct td_symbol_file *out, struct td_error *err);

/* Reads /proc/kallsyms or a System.map. These hold no build id. */
bool td_kallsyms_read(struct td_bytes text, struct td_symbol_file *out, struct td_error *err);

/* The build id among ELF notes, such as /sys/kernel/notes, as hex text on the arena; or NULL. */
const char *td_notes_build_id(struct td_arena *arena, struct td_bytes notes, bool big_endian);

/* For the readers. */

/* Fails with TD_E_TOO_LARGE if its heap is over the budget. */
bool td_symbol_file_fits(const struct td_symbol_file *file, struct td_error *err);

const char *td_hex_id(struct td_arena *arena, struct td_bytes id);

/* Notes the address if the name is that of an anchor. */
void td_symbol_file_note_anchor(struct td_symbol_file *file, struct td_bytes name, uint64_t vaddr);

/* Sorts, keeps one symbol per address, and lets those without a size reach the next. */
void td_symbols_settle(td_symbols *symbols);

/* After that: the last one that starts at or before `vaddr`, or NULL. */
const struct td_symbol *td_symbols_before(const td_symbols *symbols, uint64_t vaddr);

#endif
