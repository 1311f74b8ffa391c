/* What the C and C++ programs do first: they wait for three services, for as long as the
 * environment says that those take. */
#ifndef STARTUP_H
#define STARTUP_H

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_tablet;
static int reply_pipe[2];
static pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER;

static int delay_ms(const char *variable)
{
    return getenv(variable) ? (int)strtol(getenv(variable), NULL, 10) : 2;
}

static void *serve(void *unused)
{
    pthread_mutex_lock(&settings_lock);
    usleep(delay_ms("PIPE_MS") * 1000);
    if (write(reply_pipe[1], "+", 1) != 1)
        abort();
    usleep(delay_ms("LOCK_MS") * 1000);
    pthread_mutex_unlock(&settings_lock);
    return unused;
}

static void start_up(void)
{
    is_tablet = getenv("MODEL") && strcmp(getenv("MODEL"), "tablet") == 0;
    for (int waited = 0; waited < delay_ms("SLEEP_MS"); waited += 2)
        usleep(2000);

    pthread_t service;
    char reply;
    if (pipe(reply_pipe) || pthread_create(&service, NULL, serve, NULL) ||
        read(reply_pipe[0], &reply, 1) != 1)
        abort();
    pthread_mutex_lock(&settings_lock);
    pthread_mutex_unlock(&settings_lock);
    pthread_join(service, NULL);
}

#endif
