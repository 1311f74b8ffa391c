/* The .htrace container: sections of plugin records, and sections that hold a whole other file. */
#ifndef TD_HTRACE_H
#define TD_HTRACE_H

#include "codec/core/trace.h"

#define TD_HTRACE_MAGIC "OHOSPROF"

bool td_htrace_recognise(struct td_bytes file);

/* What the digest in the file's first header covers; empty if there is no such digest. */
struct td_bytes td_htrace_first_hashed(struct td_bytes file);

/* Verifies every section, then runs each plugin's decoder on its records. */
bool td_htrace_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
