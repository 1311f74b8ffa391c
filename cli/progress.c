#include "cli/progress.h"

#include "base/log.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_DRAW_US = 300000,
    REDRAW_US = 100000,
    TITLE_CHARACTERS = 20, /* the line fits 80 columns even if all are wide */
};

struct td_progress td_progress_start(const char *title)
{
    bool visible = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return (struct td_progress){.title = title,
                                .next_draw_us =
                                    visible ? g_get_monotonic_time() + FIRST_DRAW_US : INT64_MAX};
}

bool td_progress_update(void *progress, double done)
{
    static const char full[] = "##############################";
    struct td_progress *bar = progress;
    if (bar->next_draw_us == INT64_MAX || g_get_monotonic_time() < bar->next_draw_us)
        return true;
    bar->next_draw_us = g_get_monotonic_time() + REDRAW_US;
    bar->drawn = true;

    g_autofree char *name = g_path_get_basename(bar->title);
    g_autofree char *title = td_printable(name);
    if (g_utf8_strlen(title, -1) > TITLE_CHARACTERS)
        *g_utf8_offset_to_pointer(title, TITLE_CHARACTERS) = '\0';
    int width = sizeof full - 1;
    done = done > 0 ? MIN(done, 1) : 0;
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%", title, width, (int)(done * width), full, done * 100);
    return true;
}

struct td_decode_options td_progress_watch(struct td_progress *progress,
                                           struct td_decode_options options)
{
    options.progress = td_progress_update;
    options.progress_context = progress;
    return options;
}

void td_progress_end(struct td_progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}
