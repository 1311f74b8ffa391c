/* The names of C++ and Rust functions as people read them. No state. */
#ifndef TD_DEMANGLE_H
#define TD_DEMANGLE_H

#include "base/arena.h"

/* A symbol's name, mangled or not, without its version and as valid UTF-8 on the arena. */
const char *td_demangle(struct td_arena *arena, const char *name);

/* For a name that a recorder may have demangled itself: that one is returned as it is. */
struct td_bytes td_demangle_if_mangled(struct td_arena *arena, struct td_bytes name);

#endif
