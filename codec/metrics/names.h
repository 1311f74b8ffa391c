/* Names as roll-ups key them: without the parts that change from one run or build to the next.
 *
 * A result borrows from the name or lives on the arena. No state. */
#ifndef TD_NAMES_H
#define TD_NAMES_H

#include "base/arena.h"

/* Stands for a missing or empty name. */
#define TD_UNKNOWN_NAME "[unknown]"

/* While ArkTS interprets a script, the leaf is a bytecode stub in this library. That time is the
 * script's own, as in hiperf's report; otherwise every slower script would be blamed on stubs. */
#define TD_STUB_LIBRARY "stub.an"

/* For threads, processes and counters. Puts # in place of each number of five digits or more, each
 * address or hash in hex, and the owner's `pid` and `tid` (0 if unknown) from 100 up. Short
 * numbers, as in "kworker/3" or "h264", mean something and stay. */
struct td_bytes td_stable_name(struct td_arena *arena, struct td_bytes name, int64_t pid,
                               int64_t tid);

/* Slices put sequence numbers, sizes and coordinates of any length in their names. So every number
 * becomes #, unless it is a short one inside a word ("h264") or the whole name (an interrupt's).
 * A list of them, such as "[7,1] [9,4]", becomes "[#]". */
struct td_bytes td_stable_slice(struct td_arena *arena, struct td_bytes name);

/* A mapped file's base name, without " (deleted)" and with ids replaced as above. */
struct td_bytes td_stable_library(struct td_arena *arena, struct td_bytes path);

/* Without what compilers and linkers append to a function and its copies (".isra.0",
 * " [clone .cold]", "@@GLIBC_2.2.5", Rust's hash), and without a script's line and column. */
struct td_bytes td_stable_function(struct td_arena *arena, struct td_bytes name);

/* Whether a demangled function is C++'s standard library's, whatever type it returns. */
bool td_is_standard_function(struct td_bytes name);

#endif
