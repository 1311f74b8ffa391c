/* The SHA-256 of a file and that of one part of it, for little more than the price of one.
 *
 * The processor's SHA instructions mostly wait for each other's results, which leaves room for a
 * second digest of the same blocks. OpenSSL has no call for that. */
#ifndef TD_DIGESTS_H
#define TD_DIGESTS_H

#include "base/sha256.h"

#include <glib.h>

struct td_digests;

/* `part` lies within `file`, which must outlive the result. NULL if nothing is gained: the part is
 * empty or does not start at a multiple of 64 bytes, or the processor lacks the instructions. */
struct td_digests *td_digests_new(struct td_bytes file, struct td_bytes part);
void td_digests_free(struct td_digests *digests);
typedef struct td_digests td_digests;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_digests, td_digests_free)

/* As td_sha256_of, for any bytes, and with NULL for `digests` too. Safe on any thread: the first to
 * ask for the file or the part computes both, and others wait for that. */
struct td_sha256 td_digests_of(struct td_digests *digests, struct td_bytes bytes);

#endif
