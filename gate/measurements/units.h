/* Amounts as people read them. No state. */
#ifndef TD_UNITS_H
#define TD_UNITS_H

/* "16.6 ms" for 16600000 and "ns"; "" if the value is not finite. The caller frees it. */
char *td_amount_text(double value, const char *unit);

#endif
