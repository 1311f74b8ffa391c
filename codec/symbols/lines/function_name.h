/* The name of an inlined function: that which the symbol table would have, were it not inlined.
 * One thread. */
#ifndef TD_FUNCTION_NAME_H
#define TD_FUNCTION_NAME_H

#include "codec/symbols/lines/units.h"

/* For g_free. Empty if the function has no name. */
char *td_function_name(struct td_units *units, Dwarf_Die *function);

#endif
