/* The .htrace container: sections of plugin records, and sections that hold a whole other file. */
#ifndef TD_HTRACE_H
#define TD_HTRACE_H

#include "codec/core/trace.h"

#define TD_HTRACE_MAGIC "OHOSPROF"

bool td_htrace_recognise(struct td_bytes file);

/* Verifies every section, then runs each plugin's decoder on its records. */
bool td_htrace_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
