/* Makes a profile small enough to keep. No state. */
#ifndef TD_EXPORT_LIGHTEN_H
#define TD_EXPORT_LIGHTEN_H

#include "export/calls.h"

/* A finished copy with the `most` heaviest calls, to free before `profile`. The weight of the
 * others goes to a frame "[light calls]" under their callers, so every total that is shown stays
 * whole. Calls of the functions in `wanted`, a set of their labels, and their callers, are kept
 * first. */
struct td_calls *td_calls_lighten(const struct td_calls *profile, size_t most, GHashTable *wanted);

#endif
