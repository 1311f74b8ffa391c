#include "base/files/lease.h"

#include "base/exit_status.h"
#include "base/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

struct td_lease {
    int file;
    int spool; /* opened ahead, which a handler cannot do; -1 if that failed */
    uint8_t *data;
    size_t size;
    bool is_copied;
    struct sigaction earlier_bus_action;
};

/* A signal handler has no other way to find it. */
static struct td_lease *_Atomic current;

static _Noreturn void exit_for_lost_bytes(void)
{
    static const char message[] = "tracedock: system_error: the file was changed while in use, "
                                  "and no copy could be kept in --spool-dir\n";
    G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    _exit(TD_EXIT_UNREACHABLE);
}

static bool switch_to_copy(const struct td_lease *lease)
{
    for (off_t done = 0; (size_t)done < lease->size;)
        if (sendfile(lease->spool, lease->file, &done, lease->size - (size_t)done) <= 0)
            return false;
    if (mmap(lease->data, lease->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, lease->spool, 0) ==
        MAP_FAILED)
        return false;
    /* This fails if the kernel has revoked the lease, and let the writer in. */
    return fcntl(lease->file, F_SETLEASE, F_UNLCK) == 0;
}

static void on_lease_break(G_GNUC_UNUSED int number)
{
    struct td_lease *lease = current;
    if (!lease || lease->is_copied)
        return;
    int saved_errno = errno;
    if (!switch_to_copy(lease))
        exit_for_lost_bytes();
    lease->is_copied = true;
    errno = saved_errno;
}

/* Other threads can meet a truncation after a revoked lease, before the handler above notices. */
static void on_bus_error(int number, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    const struct td_lease *lease = current;
    uintptr_t offset = (uintptr_t)info->si_addr - (uintptr_t)lease->data;
    if (offset < lease->size)
        exit_for_lost_bytes();
    sigaction(number, &lease->earlier_bus_action, NULL); /* for when the fault repeats */
}

/* A lease knows only of this kernel's writers. */
static bool is_local(int fd)
{
    static const uint32_t local_types[] = {EXT4_SUPER_MAGIC,  XFS_SUPER_MAGIC,
                                           BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                           TMPFS_MAGIC,       OVERLAYFS_SUPER_MAGIC};
    struct statfs file_system;
    if (fstatfs(fd, &file_system) != 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(local_types); i++)
        if ((uint32_t)file_system.f_type == local_types[i])
            return true;
    return false;
}

static bool lease_and_map(struct td_lease *lease)
{
    struct f_owner_ex this_thread = {F_OWNER_TID, gettid()};
    if (fcntl(lease->file, F_SETOWN_EX, &this_thread) != 0 ||
        fcntl(lease->file, F_SETLEASE, F_RDLCK) != 0)
        return false;
    struct stat status; /* only under the lease is the size final */
    if (fstat(lease->file, &status) != 0)
        return false;
    lease->size = (size_t)status.st_size;
    lease->data = mmap(NULL, lease->size, PROT_READ, MAP_PRIVATE, lease->file, 0);
    return lease->data != MAP_FAILED;
}

static void drop(struct td_lease *lease)
{
    fcntl(lease->file, F_SETLEASE, F_UNLCK);
    close(lease->file);
    if (lease->spool >= 0)
        close(lease->spool);
    g_free(lease);
}

static struct td_lease *take(int fd, const char *spool_dir)
{
    struct td_error ignored; /* it matters only if a writer comes */
    struct td_lease *lease = g_new0(struct td_lease, 1);
    lease->file = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    lease->spool = td_spool_open(spool_dir, &ignored);
    struct td_lease *none = NULL;
    if (!atomic_compare_exchange_strong(&current, &none, lease)) {
        drop(lease);
        return NULL;
    }
    if (!lease_and_map(lease)) {
        current = NULL;
        drop(lease);
        return NULL;
    }
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &lease->earlier_bus_action);
    return lease;
}

struct td_lease *td_lease_take(int fd, const char *spool_dir)
{
    if (!is_local(fd))
        return NULL;
    /* The handler stays for good: a late SIGIO would otherwise end the process. */
    struct sigaction action = {.sa_handler = on_lease_break, .sa_flags = SA_RESTART};
    sigaction(SIGIO, &action, NULL);

    /* A writer may come before the file is mapped. */
    sigset_t lease_break;
    sigemptyset(&lease_break);
    sigaddset(&lease_break, SIGIO);
    pthread_sigmask(SIG_BLOCK, &lease_break, NULL);
    struct td_lease *lease = take(fd, spool_dir);
    pthread_sigmask(SIG_UNBLOCK, &lease_break, NULL);
    return lease;
}

void td_lease_release(struct td_lease *lease)
{
    sigaction(SIGBUS, &lease->earlier_bus_action, NULL);
    current = NULL;
    munmap(lease->data, lease->size);
    drop(lease);
}

struct td_bytes td_lease_bytes(const struct td_lease *lease)
{
    return td_bytes(lease->data, lease->size);
}
