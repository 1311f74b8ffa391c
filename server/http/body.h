/* A request's body, on its way to a spool file or to memory. It is the file itself whatever its
 * type, since curl calls everything a form. */
#ifndef TD_SERVER_BODY_H
#define TD_SERVER_BODY_H

#include "server/http/exchange.h"

/* Whether the headers announce one. */
bool td_body_is_coming(const struct td_exchange *exchange);

/* Checks what the headers say of it, and makes room. */
bool td_body_open(struct td_exchange *exchange, struct td_error *err);
bool td_body_append(struct td_exchange *exchange, struct td_bytes bytes, struct td_error *err);

/* Gives its room back. Safe to repeat, and without td_body_open. */
void td_body_close(struct td_exchange *exchange);

/* A download stays in the spool until its client has read it. Downloads have a room of their own,
 * so that slow readers neither fill the disk nor keep uploads out. It is held until the exchange
 * ends. */
bool td_answer_claim(struct td_exchange *exchange, uint64_t size, struct td_error *err);

#endif
