/* A child process for work that may crash or take much memory.
 *
 * It is this program started afresh, with the same arguments and so the same settings: a bare fork
 * would inherit locks that other threads hold. Parent and child talk as channel.h says.
 * A process belongs to one thread. */
#ifndef TD_JOB_PROCESS_H
#define TD_JOB_PROCESS_H

#include "base/error.h"
#include "base/json.h"

#include <stdint.h>
#include <unistd.h>

enum {
    TD_PARENT_CHANNEL = STDIN_FILENO, /* in the child */
    TD_UNBUDGETED_MEMORY = 256 << 20, /* libraries, stacks, and rows on their way out */
};

struct td_process {
    pid_t pid; /* 0 while there is none */
    int channel;
    const char *name; /* for messages */
};

/* True in the child. */
bool td_process_is_child(void);

/* The child's first step: it will end with its parent, shows as `title` in lists of processes, and
 * greets. False if the parent died before. */
bool td_process_greet(const char *title);

/* Asked several times a second while the parent waits. If it fails, the child is killed. */
typedef bool td_process_check(void *context, struct td_error *err);

/* Starts the child, and waits for its greeting. A child that dies before is a TD_E_SYSTEM. */
bool td_process_start(struct td_process *process, const char *name, td_process_check *may_go_on,
                      void *context, struct td_error *err);

/* As td_channel_send, with an error if the child is gone. */
bool td_process_send(const struct td_process *process, const cJSON *message, int fd,
                     struct td_error *err);

/* The child's next message, as from td_channel_receive. Without one the child is gone and reaped:
 * with TD_E_WORKER_CRASHED if it died of itself. */
cJSON *td_process_await(struct td_process *process, td_process_check *may_go_on, void *context,
                        int *fd, struct td_error *err);

/* Whether a message, or the end of the channel, comes within this time. */
bool td_process_has_spoken(const struct td_process *process, int timeout_ms);

/* Resident, and without mapped files such as the blob, which the kernel can drop. */
uint64_t td_process_memory(const struct td_process *process);

/* Fails with TD_E_WORKER_CRASHED if that is far beyond the decoder's budget. */
bool td_check_process_memory(const struct td_process *process, uint64_t used, uint64_t max_memory,
                             struct td_error *err);

/* Hangs up, which ends an idle child, and returns its wait status. */
int td_process_reap(struct td_process *process);

#endif
