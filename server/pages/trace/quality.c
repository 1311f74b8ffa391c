/* What a trace lacks, in plain words. docs/tables/README.md has the kinds. */
#include "codec/core/quality.h"
#include "codec/decode.h"
#include "server/pages/trace/sections.h"

#include <inttypes.h>

static const struct wording {
    const char *words; /* before the count */
    const char *unit;
    const char *effect; /* only of those that can mislead, which stand above the fold */
} wordings[TD_QUALITY_COUNT] = {
    [TD_Q_LOST_EVENTS] = {"Events that the device lost", "count",
                          "Times and counts are too low, so the run can look faster than it was"},
    [TD_Q_UNRESOLVED_FRAMES] =
        {"Stack frames with missing symbols", "count",
         "They go by their library; `tracedock symbols add` can name those with a build id"},
    [TD_Q_CUT_STACKS] = {"Samples whose outer callers are missing", "count",
                         "Those callers' totals are too low"},
    [TD_Q_OWNER_CONFLICTS] = {"Threads whose process is in doubt", "count",
                              "Their time may be under the wrong process"},
    [TD_Q_UNOWNED_CPU_TIME] = {"CPU time of threads with no known process", "ns",
                               "No named process is given it"},
    [TD_Q_UNCOUNTED_TIME] = {"Time in a suspend or around a lost switch", "ns",
                             "No thread is given it"},
    [TD_Q_ABSURD_PERIODS] = {"Samples whose period cannot be true", "count",
                             "They distort the profile's weights"},
    [TD_Q_DOUBTFUL_FRAMES] = {"Frames whose deadline or sender is in doubt", "count",
                              "Whether they were late may be unknown"},
    [TD_Q_MISSING_VALUES] = {"Values that the file names but lacks", "count",
                             "They have no metric"},
    [TD_Q_ESTIMATED_VALUES] = {"Values that perf extrapolated", "count",
                               "They were counted for only a part of the time"},
    [TD_Q_BAD_VALUES] = {"Values that cannot be right", "count", "They were left out"},
    [TD_Q_UNMATCHED_SLICES] = {"Slices with only a begin or an end, as is normal at the edges",
                               "count"},
    [TD_Q_UNMATCHED_RELEASES] = {"Releases of memory from before the recording", "count"},
    [TD_Q_SKIPPED_RECORDS] = {"Records of kinds that are not read", "count"},
    [TD_Q_SKIPPED_EVENTS] = {"Events of kinds that are not read", "count"},
    [TD_Q_SKIPPED_FIELDS] = {"Fields that are not read", "count"},
    [TD_Q_SKIPPED_BYTES] = {"After the last whole record", "bytes"},
    [TD_Q_CLEANED_TEXT] = {"Texts that were repaired or cut", "count"},
};

/* A kind that only a newer decoder knows goes by its name. */
static struct wording wording_of(GPtrArray *pool, const char *kind)
{
    for (enum td_quality known = 0; known < TD_QUALITY_COUNT; known++)
        if (g_str_equal(kind, td_quality_name(known)) && wordings[known].words)
            return wordings[known];
    return (struct wording){td_say_quoted(pool, kind), "count", "See the view quality"};
}

static void add_defect(GPtrArray *pool, const struct td_trace_defect *defect, GPtrArray *warnings,
                       GPtrArray *remarks)
{
    if (g_str_equal(defect->kind, td_quality_name(TD_Q_NO_EVENTS))) {
        td_add_item(warnings, td_say(pool, "It holds no events%s.",
                                     td_say_after(pool, ": ", defect->subject)));
        return;
    }
    struct wording wording = wording_of(pool, defect->kind);
    const char *where =
        td_say_after(pool, defect->subjects > 1 ? " (the most: " : " (", defect->subject);
    const char *line =
        td_say(pool, "%s: %s%s%s.", wording.words, td_say_amount(pool, defect->count, wording.unit),
               where, *where ? ")" : "");
    if (wording.effect)
        td_add_item(warnings, td_say(pool, "%s %s.", line, wording.effect));
    else
        td_add_item(remarks, line);
}

static void add_doubts(const struct td_trace_page *page, GPtrArray *warnings)
{
    GPtrArray *pool = page->pool;
    if (page->facts.is_unfinished)
        td_add_item(warnings, "The recording is unfinished: its recorder was killed, or the file "
                              "was cut. What came after is in no number here.");
    if (page->facts.decoder_version < TD_DECODER_VERSION)
        td_add_item(warnings,
                    td_say(pool,
                           "An outdated decoder loaded it (version %" PRId64
                           ", and today's is %d), so its numbers may differ from those "
                           "of newer traces. `tracedock reload %s` decodes it again.",
                           page->facts.decoder_version, TD_DECODER_VERSION, page->scope.trace_id));
    for (guint i = 0; i < page->runs->len; i++) {
        const struct td_trace_run *run = &g_array_index(page->runs, struct td_trace_run, i);
        if (run->flaw)
            td_add_item(warnings, td_say(pool, "By default, gates leave out run %" PRId64 ": %s.",
                                         run->run_id, td_say_escaped(pool, run->flaw)));
    }
}

bool td_add_trace_quality(const struct td_trace_page *page, struct td_error *err)
{
    g_autoptr(GArray) defects = td_select_trace_defects(&page->scope, err);
    if (!defects)
        return false;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    g_autoptr(GPtrArray) remarks = g_ptr_array_new();
    add_doubts(page, warnings);
    for (guint i = 0; i < defects->len; i++)
        add_defect(page->pool, &g_array_index(defects, struct td_trace_defect, i), warnings,
                   remarks);

    struct td_outline *outline = page->outline;
    td_outline_add_heading(outline, "Quality");
    for (guint i = 0; i < warnings->len; i++)
        td_outline_add_note(outline, warnings->pdata[i]);
    if (!warnings->len)
        td_outline_add_line(outline, "No loss or damage was found.");
    if (remarks->len) {
        td_outline_begin_fold(outline, td_say_count(page->pool, remarks->len, "minor remark"), NULL,
                              false);
        g_ptr_array_extend(td_outline_add_list(outline), remarks, NULL, NULL);
        td_outline_end_fold(outline);
    }
    return true;
}
