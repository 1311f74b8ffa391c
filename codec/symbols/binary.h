/* What unwinding and source lines need of an ELF file, and the small ELF files that hold it: the
 * parts of symbol_source.h.
 *
 * Sections borrow from the file that they were read from. One thread at a time. */
#ifndef TD_BINARY_H
#define TD_BINARY_H

#include "codec/core/options.h"

#include <elf.h>

#define TD_SECTION_KINDS 17

struct td_section {
    struct td_bytes bytes; /* no value if the file lacks it */
    uint32_t compression;  /* an ELFCOMPRESS_ number, or 0 */
    uint64_t address;
    uint64_t size; /* uncompressed, as the file claims */
};

struct td_binary {
    Elf64_Ehdr header;
    TD_VEC(Elf64_Phdr) segments; /* those of type PT_LOAD */
    bool has_exact_offsets;      /* as a separate debug file has not */
    struct td_section sections[TD_SECTION_KINDS];
};

struct td_binary_sink {
    bool (*write)(void *context, struct td_bytes bytes, struct td_error *err);
    void *context;
};

struct Elf;

/* Finds the sections, once the header is set. It fails if one is damaged or would grow past the
 * limits. The binary is then still usable, without that section and those that depend on it. */
bool td_binary_read_sections(struct td_binary *binary, struct Elf *elf, struct td_bytes file,
                             const struct td_limits *limits, struct td_error *err);

/* Fails in the same way if a section does not uncompress. */
bool td_binary_check_compression(struct td_binary *binary, struct td_error *err);

/* The sum of a part's sections, uncompressed. */
uint64_t td_binary_size(const struct td_binary *binary, enum td_binary_part part);

/* A program without call frame information has an unwind part too, which says just that. */
bool td_binary_has(const struct td_binary *binary, enum td_binary_part part);

/* Gives `binary` whatever another copy of it has more for unwinding, and returns whether there was
 * any: a stripped file has .eh_frame and the offsets, and its debug file has .debug_frame. */
bool td_binary_complete(struct td_binary *binary, const struct td_binary *other);

/* Uncompresses as it goes, in bounded memory. `build_id` is hex text. */
bool td_binary_write(const struct td_binary *binary, const char *build_id, enum td_binary_part part,
                     struct td_binary_sink sink, struct td_error *err);

/* The build id of the shared file that dwz moved some of a debug part's DWARF to, as hex text on
 * the arena; otherwise no value. */
struct td_bytes td_binary_alt_id(struct td_bytes debug_part, struct td_arena *arena);

/* Whether text from a recording is fit to ask by. */
bool td_is_hex_id(struct td_bytes text);

#endif
