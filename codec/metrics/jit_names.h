/* The names that JIT compilers give their code, without what changes from one run, build or
 * machine to the next: the tier, the position in the source, the checkout's folder, addresses.
 *
 * A result borrows from the name or lives on the arena. No state. */
#ifndef TD_JIT_NAMES_H
#define TD_JIT_NAMES_H

#include "base/arena.h"

/* The library of all JIT code, whichever kind of file names it. */
#define TD_JIT_LIBRARY "perf-#.map"

/* Whether a file of this base name describes JIT code. */
bool td_is_jit_library(struct td_bytes name);

/* Whether a map of this path is memory with no file behind it, where JIT compilers put code. */
bool td_is_anonymous_memory(struct td_bytes path);

/* Whether V8 gave this name to a function of a script. */
bool td_is_v8_function(struct td_bytes name);

/* A script's path without the line and column: "pages/Index.ets" of "pages/Index.ets:5:12". */
struct td_bytes td_without_position(struct td_bytes text);

/* No value unless the name has a form of V8, Python, .NET or the JVM that needs a change. */
struct td_bytes td_stable_jit_function(struct td_arena *arena, struct td_bytes name);

#endif
