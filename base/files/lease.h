/* Maps a file under a read lease (see fcntl(2)), and copies it only if it is about to change.
 *
 * Linux holds up whoever opens the file for writing or truncates it, and sends us SIGIO. The
 * handler copies the file, maps the copy at the same address, and lets the writer go on. Readers
 * notice nothing.
 *
 * Should the copy fail, or come after the kernel has stopped waiting for it (45 s by default),
 * the bytes are lost while in use. The process then says so and exits with status 3. The handler
 * runs on the thread that took the lease, so that thread never acts on changed bytes.
 *
 * A process has one lease at a time. The thread that takes it releases it. */
#ifndef TD_BASE_FILES_LEASE_H
#define TD_BASE_FILES_LEASE_H

#include "base/bytes.h"

struct td_lease;

/* NULL if there is none to be had: the file is another user's, open for writing, or on a file
 * system that other machines may write to. The caller may close `fd`. */
struct td_lease *td_lease_take(int fd, const char *spool_dir);
void td_lease_release(struct td_lease *lease);

struct td_bytes td_lease_bytes(const struct td_lease *lease);

#endif
