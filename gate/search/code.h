/* Whose code a function is, by its name and library. No state. */
#ifndef TD_SEARCH_CODE_H
#define TD_SEARCH_CODE_H

#include <stdbool.h>

/* The kernel, libc, and the standard libraries of C++, Go and Rust. These seldom change with a
 * build, so their cost is taken to be their callers' unless it grew under all of them. */
bool td_is_system_code(const char *library, const char *function);

/* `main` and its like: all of a program is under them. */
bool td_is_entry_point(const char *function);

/* The outermost functions of the stacks on which Go collects garbage, and on which its scheduler
 * switches to and from that work. */
bool td_is_collector(const char *function);

/* Where Go's allocations go through, which make that work. */
bool td_is_collected_allocation(const char *function);

#endif
