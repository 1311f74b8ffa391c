/* Shortens functions' names for people. No state. */
#ifndef TD_GATE_REPORT_CAUSES_NAMES_H
#define TD_GATE_REPORT_CAUSES_NAMES_H

/* A long name loses its template arguments, then its parameters, then its return type, until it is
 * short. The caller frees the result. */
char *td_shorten_function(const char *name);

#endif
