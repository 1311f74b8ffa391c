/* The values of flags and parameters, as people type them: "1.5GiB", "90s", "yes". No state. */
#ifndef TD_UNITS_H
#define TD_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* K, M, G and T, alone or with "iB", are powers of 1024; with "B", powers of 1000. */
bool td_parse_size(const char *text, uint64_t *bytes);

/* ms, s, m, h or d. A bare number is seconds. */
bool td_parse_duration(const char *text, uint64_t *milliseconds);

/* true, 1, yes or on; false, 0, no or off. */
bool td_parse_flag(const char *text, bool *value);

/* Up to INT32_MAX. */
bool td_parse_count(const char *text, uint64_t *count);

#endif
