/* Posts events to the operator's webhook, signed as the Standard Webhooks specification says.
 *
 * Requests go to that URL alone: through no proxy, and after no redirect. No message quotes the
 * URL, any part of which may be a secret, or the answer. Each call makes its own connection, on any
 * thread. */
#ifndef TD_WEBHOOK_H
#define TD_WEBHOOK_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

enum {
    TD_WEBHOOK_TIMEOUT_S = 15,
};

struct td_webhook;

/* Call it before any other thread exists. The file has a secret a line, and each one signs.
 * With neither a URL nor a file it succeeds, and `*webhook` is NULL. */
bool td_webhook_open(const char *url, const char *secret_file, struct td_webhook **webhook,
                     struct td_error *err);
void td_webhook_close(struct td_webhook *webhook);

struct td_webhook_post {
    const char *id; /* the same in every attempt, and without a dot */
    const char *content_type, *body;
    const atomic_bool *cancel; /* once set, the call ends with TD_E_CANCELLED */
};

/* True for an answer of 2xx. `retry_after_s` is what another answer asks for, or else 0. */
bool td_webhook_send(const struct td_webhook *webhook, const struct td_webhook_post *post,
                     int64_t *retry_after_s, struct td_error *err);

#endif
