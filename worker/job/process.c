#include "worker/job/process.h"

#include "worker/job/channel.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    MAX_MESSAGE_SIZE = 1 << 20,
    TICK_MS = 20,
};

static const char child_variable[] = "TRACEDOCK_IS_LOADER";

bool td_process_is_child(void)
{
    return g_getenv(child_variable);
}

/* SIGTERM and SIGINT stay blocked, as they were in the parent: a signal to the whole group is not a
 * crash. */
bool td_process_greet(const char *title)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, title);
    g_autoptr(cJSON) greeting = cJSON_CreateObject();
    return td_channel_send(TD_PARENT_CHANNEL, greeting, -1);
}

/* Returns an errno value. */
static int spawn_self(pid_t *child, int channel)
{
    g_autofree char *command_line = NULL;
    size_t size;
    if (!g_file_get_contents("/proc/self/cmdline", &command_line, &size, NULL))
        return ENOENT;
    g_autoptr(GPtrArray) args = g_ptr_array_new();
    for (char *arg = command_line; arg < command_line + size; arg += strlen(arg) + 1)
        g_ptr_array_add(args, arg);
    g_ptr_array_add(args, NULL);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), child_variable, "1", true);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, TD_PARENT_CHANNEL);
    /* librdkafka's pipes lack close-on-exec, and libpq's sockets get it a moment too late. */
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    /* This link names the running program even after an upgrade has replaced its file. */
    int failure =
        posix_spawn(child, "/proc/self/exe", &actions, NULL, (char **)args->pdata, environment);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static void fail_for_death(const char *name, int status, enum td_code code, struct td_error *err)
{
    if (WIFSIGNALED(status))
        td_fail(err, code, "%s died of signal %d (%s)", name, WTERMSIG(status),
                g_strsignal(WTERMSIG(status)));
    else
        td_fail(err, code, "%s exited with status %d", name, WEXITSTATUS(status));
}

static cJSON *await_message(struct td_process *process, td_process_check *may_go_on, void *context,
                            int *fd, enum td_code death, struct td_error *err)
{
    while (!td_process_has_spoken(process, TICK_MS)) {
        if (!may_go_on(context, err)) {
            kill(process->pid, SIGKILL); /* PostgreSQL rolls its transaction back */
            td_process_reap(process);
            return NULL;
        }
    }
    cJSON *message = td_channel_receive(process->channel, fd);
    if (!message)
        fail_for_death(process->name, td_process_reap(process), death, err);
    return message;
}

bool td_process_start(struct td_process *process, const char *name, td_process_check *may_go_on,
                      void *context, struct td_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return td_fail(err, TD_E_SYSTEM, "cannot make a socket pair: %s", g_strerror(errno));
    /* A message must fit its sender's buffer, and the most labels that we allow pass the default.
     * Linux caps this at twice net.core.wmem_max, which as shipped is enough. */
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){MAX_MESSAGE_SIZE}, sizeof(int));
    pid_t pid;
    int failure = spawn_self(&pid, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        return td_fail(err, TD_E_SYSTEM, "cannot start %s: %s", name, g_strerror(failure));
    }
    *process = (struct td_process){pid, ends[0], name};
    g_autoptr(cJSON) greeting = await_message(process, may_go_on, context, NULL, TD_E_SYSTEM, err);
    return greeting != NULL;
}

bool td_process_send(const struct td_process *process, const cJSON *message, int fd,
                     struct td_error *err)
{
    return td_channel_send(process->channel, message, fd) ||
           td_fail(err, TD_E_SYSTEM, "cannot reach %s", process->name);
}

cJSON *td_process_await(struct td_process *process, td_process_check *may_go_on, void *context,
                        int *fd, struct td_error *err)
{
    return await_message(process, may_go_on, context, fd, TD_E_WORKER_CRASHED, err);
}

bool td_process_has_spoken(const struct td_process *process, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = process->channel, .events = POLLIN}, 1, timeout_ms) > 0;
}

uint64_t td_process_memory(const struct td_process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", process->pid);
    g_autofree char *status = NULL;
    static const char field[] = "\nRssAnon:";
    const char *line =
        g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, field) : NULL;
    return line ? g_ascii_strtoull(line + strlen(field), NULL, 10) * 1024 : 0;
}

/* The decoder keeps to its budget by itself. This catches what escapes that count, before the
 * kernel kills the whole container. An rlimit would count reserved addresses, and name no cause. */
bool td_check_process_memory(const struct td_process *process, uint64_t used, uint64_t max_memory,
                             struct td_error *err)
{
    uint64_t margin = max_memory / 8 + TD_UNBUDGETED_MEMORY;
    uint64_t beyond_margin = used > margin ? used - margin : 0;
    return beyond_margin <= max_memory ||
           td_fail(err, TD_E_WORKER_CRASHED, "%s grew to %" PRIu64 " MiB, far beyond --max-memory",
                   process->name, used >> 20);
}

int td_process_reap(struct td_process *process)
{
    int status = 0;
    /* Or a stopped one would never notice. Any later, this could cancel the SIGSTOP that a leak
     * checker sends at the exit, and waits for. */
    kill(process->pid, SIGCONT);
    close(process->channel);
    TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
    process->pid = 0;
    return status;
}
