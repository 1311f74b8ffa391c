/* GCC's spelling of C++ types in DWARF, turned into the demangler's. No state. */
#ifndef TD_SPELLING_H
#define TD_SPELLING_H

#include "base/bytes.h"

#include <glib.h>

/* "pair<const long int, char>" is appended as "pair<long const, char>". */
void td_append_respelled(GString *out, struct td_bytes type);

/* "pair<int, char>" has 2 arguments, and gives the `stem` "pair". -1 for what is no template. */
int td_template_arguments(struct td_bytes name, struct td_bytes *stem);

#endif
