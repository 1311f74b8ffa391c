/* Counts events by key, a minute at a time. Safe on any thread. */
#ifndef TD_SERVER_RATE_H
#define TD_SERVER_RATE_H

#include <stdint.h>

struct td_rate;

struct td_rate *td_rate_new(uint64_t per_minute);
void td_rate_free(struct td_rate *rate);

/* 0 if the event is within the limit, or else the seconds until one will be. */
unsigned td_rate_count(struct td_rate *rate, const char *key);

#endif
