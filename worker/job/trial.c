#include "worker/job/trial.h"

enum {
    DEATHS_BEFORE_TRIAL = 2,
    /* Kills at random times miss all seven pauses with a chance of 1 in 3 × 4 × ... × 9. */
    MAX_STRIKES = 8,
    TICK_MS = 20,
    GIVING_WAY_MS = 100, /* for the other loads to notice */
};

bool td_trial_is_due(const struct td_attempt *attempt)
{
    return attempt->takeovers >= DEATHS_BEFORE_TRIAL;
}

bool td_trial_check_strikes(const struct td_attempt *attempt, struct td_error *err)
{
    return attempt->strikes < MAX_STRIKES ||
           td_fail(err, TD_E_WORKER_CRASHED,
                   "%d workers died or froze on this upload, the last %d with no other beside it",
                   attempt->takeovers, attempt->strikes);
}

static bool wait_a_tick(struct td_job_tools *tools, struct td_error *err)
{
    if (*tools->stopping)
        return td_fail(err, TD_E_CANCELLED, "stopped before a load");
    if (td_attempt_is_lost(tools->attempts))
        return td_fail(err, TD_E_UPLOAD_BUSY, "another worker has taken this upload over");
    td_stats_advance(tools->stats); /* or a probe would restart the worker, and clear the strikes */
    g_usleep(TICK_MS * G_TIME_SPAN_MILLISECOND);
    return true;
}

static bool pause_for(struct td_job_tools *tools, int64_t ms, struct td_error *err)
{
    int64_t end = g_get_monotonic_time() + ms * G_TIME_SPAN_MILLISECOND;
    while (g_get_monotonic_time() < end)
        if (!wait_a_tick(tools, err))
            return false;
    return true;
}

static bool clear_the_way(struct td_job_tools *tools, struct td_error *err)
{
    td_share_begin(tools->child.share, true);
    while (!td_share_may_run(tools->child.share))
        if (!wait_a_tick(tools, err))
            return false;
    return pause_for(tools, GIVING_WAY_MS, err);
}

bool td_trial_begin(struct td_job_tools *tools, const struct td_attempt *attempt,
                    const struct td_logger *log, struct td_error *err)
{
    if (!clear_the_way(tools, err))
        return false;
    if (attempt->strikes) {
        int64_t ms = (attempt->strikes + 1) * attempt->survived_ms;
        td_log(log, TD_LOG_WARNING, "pausing for %g s, to see whether workers die without it too",
               (double)ms / 1000);
        if (!td_attempt_enter_stage(tools->attempts, "pausing", err) || !pause_for(tools, ms, err))
            return false;
    }
    return td_attempt_enter_stage(tools->attempts, "alone", err);
}

void td_trial_end(struct td_job_tools *tools)
{
    td_share_end(tools->child.share);
}
