/* Reads a file of metric definitions; docs/metrics.md describes it. No state. */
#ifndef TD_DEFINITIONS_FILE_H
#define TD_DEFINITIONS_FILE_H

#include "store/definitions.h"

/* An array of struct td_definition, which the caller unrefs. Fails with TD_E_USAGE, naming the
 * metric and the key. SQL is checked by the store. */
GArray *td_definitions_parse(struct td_bytes file, struct td_error *err);

#endif
