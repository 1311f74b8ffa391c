/* Runs a program as a test harness would, and prints its wall time and CPU time in ns.
 *
 * BESIDE names a second program to run at the same time. INTERRUPT_NS makes the device slower. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A timer interrupt that does nothing takes its time from whichever instruction it meets, so all
 * code slows alike, as under a lower clock. It fires only while this process runs. */
static void interrupt_every(long nanoseconds)
{
    struct perf_event_attr timer = {
        .size = sizeof timer,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = nanoseconds,
        .inherit = 1,
        .exclude_kernel = 1,
    };
    if (syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0) < 0) {
        perror("perf_event_open");
        _exit(1);
    }
}

static pid_t start(const char *program)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    if (getenv("INTERRUPT_NS"))
        interrupt_every(strtol(getenv("INTERRUPT_NS"), NULL, 10));
    if (freopen("/dev/null", "w", stdout))
        execl(program, program, (char *)NULL);
    perror(program);
    _exit(1);
}

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long nanoseconds(struct timeval time)
{
    return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    pid_t beside = getenv("BESIDE") ? start(getenv("BESIDE")) : 0;
    long long began = now();
    int status = 0, beside_status = 0;
    struct rusage usage;
    if (wait4(start(argv[1]), &status, 0, &usage) < 0)
        return 1;
    printf("%lld %lld\n", now() - began, nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime));
    if (beside && waitpid(beside, &beside_status, 0) < 0)
        return 1;
    return status || beside_status;
}
