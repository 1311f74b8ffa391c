/* A child process for work that may crash or take much memory.
 *
 * It is this program started afresh, with the same arguments and so the same settings: a bare fork
 * would inherit locks that other threads hold. Parent and child talk as channel.h says.
 * A process belongs to one thread. */
#ifndef TD_JOB_PROCESS_H
#define TD_JOB_PROCESS_H

#include "base/error.h"

#include <stdint.h>
#include <unistd.h>

enum {
    TD_PARENT_CHANNEL = STDIN_FILENO, /* in the child */
    TD_UNBUDGETED_MEMORY = 256 << 20, /* libraries, stacks, and rows on their way out */
};

struct td_process {
    pid_t pid; /* 0 while there is none */
    int channel;
};

/* True in the child. */
bool td_child_is_self(void);

/* `name` is what messages call it. */
bool td_process_start(struct td_process *process, const char *name, struct td_error *err);

/* Whether a message, or the end of the channel, comes within this time. */
bool td_process_has_spoken(const struct td_process *process, int timeout_ms);

/* Resident, and without mapped files such as the blob, which the kernel can drop. */
uint64_t td_process_memory(const struct td_process *process);

/* Fails with TD_E_WORKER_CRASHED if that is far beyond the decoder's budget. */
bool td_check_process_memory(uint64_t used, uint64_t max_memory, const char *name,
                             struct td_error *err);

/* Hangs up, which ends an idle child, and returns its wait status. */
int td_process_reap(struct td_process *process);

/* Tells that status as an error, and returns false. */
bool td_fail_for_death(struct td_error *err, enum td_code code, const char *name, int status);

#endif
