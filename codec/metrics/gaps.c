#include "codec/metrics/gaps.h"

#include "base/heap.h"
#include "codec/metrics/jit_names.h"

#include <math.h>

#define IDLE_PROCESS "swapper"
#define RECORD_BUILD_IDS \
    "`perf record` writes them with --buildid-mmap, which -z and pipe mode need"

enum {
    LARGE_PERCENT = 10,  /* of a kind */
    NOTABLE_PERCENT = 1, /* of one of its causes */
    FILES_SHOWN = 3,
};

/* The files, or for JIT code the processes, stand between `reason` and `advice`. */
static const struct cause {
    const char *name;
    enum td_gap_kind kind;
    const char *reason, *advice;
} causes[] = {
    [TD_GAP_NO_BUILD_ID] = {"no_build_id", TD_LACKS_NAME, "the recording has no build id for ",
                            "symbols are found only by build id, and " RECORD_BUILD_IDS},
    [TD_GAP_NO_SYMBOLS] = {"no_symbols", TD_LACKS_NAME, "symbols are needed for ",
                           "run `tracedock symbols add` on the unstripped files of that build"},
    [TD_GAP_NO_KERNEL_SYMBOLS] = {"no_kernel_symbols", TD_LACKS_NAME, "symbols are needed for ",
                                  "run `tracedock symbols add` on its vmlinux or kallsyms"},
    [TD_GAP_NO_LOAD_ADDRESS] = {"no_load_address", TD_LACKS_NAME,
                                "the recording has neither symbols nor a load address for ",
                                "record as root, with the sysctl kernel.kptr_restrict=0"},
    [TD_GAP_NO_JIT_MAP] = {"no_jit_map", TD_LACKS_NAME, "no map lists the JIT code of ",
                           "send its perf-PID.map or jit-PID.dump in one archive with the "
                           "recording, a map under the pid that perf saw"},
    [TD_GAP_AMBIGUOUS_JIT] = {"ambiguous_jit", TD_LACKS_NAME,
                              "several functions have had the same address in the JIT code of ",
                              "record with `perf record -k mono`, and send its jit-PID.dump"},
    [TD_GAP_NO_MAPPING] = {"no_mapping", TD_LACKS_NAME, "no file is known at their addresses in ",
                           "if records were lost, give `perf record` a larger --mmap-pages"},
    [TD_GAP_NO_STACK] = {"no_stack", TD_LACKS_NAME, "the device took no stack in ",
                         "cut_stacks in the view quality says why"},
    [TD_GAP_NO_CALL_GRAPH] = {"no_call_graph", TD_LACKS_CALLERS, "none were recorded in ",
                              "record with `perf record --call-graph dwarf`, or -g if the code has "
                              "frame pointers, or with hiperf's --call-stack"},
    [TD_GAP_CUT_NO_BUILD_ID] = {"cut_no_build_id", TD_LACKS_CALLERS,
                                "unwinding stopped for want of a build id for ", RECORD_BUILD_IDS},
    [TD_GAP_CUT_NO_BINARY] = {"cut_no_binary", TD_LACKS_CALLERS, "unwinding stopped for want of ",
                              "after `tracedock symbols add` on those files, run `tracedock "
                              "reload`"},
    [TD_GAP_CUT_IN_JIT] = {"cut_in_jit", TD_LACKS_CALLERS, "unwinding stopped in the JIT code of ",
                           "record with `perf record -g`, which follows frame pointers"},
    [TD_GAP_CUT_ON_DEVICE] = {"cut_on_device", TD_LACKS_CALLERS,
                              "the device's unwinding stopped in ",
                              "it needs the unwind tables of that code on the device"},
    [TD_GAP_CUT_SHORT] = {"cut_short", TD_LACKS_CALLERS, "their stacks were cut short in ",
                          "cut_stacks in the view quality says why, and `perf record --call-graph "
                          "dwarf,65528` copies more of each stack"},
};

/* In place of advice that is about another recorder. */
static const char *const advice_for_perfetto[TD_GAP_CAUSES] = {
    [TD_GAP_NO_BUILD_ID] = "link with -Wl,--build-id, or leave the symbols in the files on the "
                           "device; the kernel's names need a debug build of Android, or root",
    [TD_GAP_NO_JIT_MAP] = "Perfetto takes no map, and names only what the JIT of Android's runtime "
                          "registers on the device, so compile that code ahead of time",
    [TD_GAP_NO_MAPPING] = "Perfetto found none in /proc/PID/maps, unless the view quality has "
                          "lost_events; then give linux.perf a larger buffer",
    [TD_GAP_NO_CALL_GRAPH] = "set callstack_sampling.user_frames of linux.perf to UNWIND_DWARF",
};

struct td_gaps {
    bool has_perfetto, has_other_formats;
    double samples, by_cause[TD_GAP_CAUSES];
    GHashTable *subjects[TD_GAP_CAUSES]; /* a file or process to its samples, a double */
};

const char *td_gap_cause_name(enum td_gap_cause cause)
{
    return causes[cause].name;
}

enum td_gap_kind td_gap_kind_of(enum td_gap_cause cause)
{
    return causes[cause].kind;
}

const char *td_gap_kind_name(enum td_gap_kind kind)
{
    return kind == TD_LACKS_NAME ? "name" : "callers";
}

td_gaps *td_gaps_new(void)
{
    td_gaps *gaps = g_new0(td_gaps, 1);
    for (int cause = 0; cause < TD_GAP_CAUSES; cause++)
        gaps->subjects[cause] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return gaps;
}

void td_gaps_free(td_gaps *gaps)
{
    for (int cause = 0; cause < TD_GAP_CAUSES; cause++)
        g_hash_table_unref(gaps->subjects[cause]);
    g_free(gaps);
}

static void add_subject(td_gaps *gaps, int cause, const char *subject, double samples)
{
    double *sum = g_hash_table_lookup(gaps->subjects[cause], subject);
    if (!sum) {
        sum = g_new0(double, 1);
        g_hash_table_insert(gaps->subjects[cause], g_strdup(subject), sum);
    }
    *sum += samples;
    gaps->by_cause[cause] += samples;
}

static const char *subject_of(const struct td_gap *gap)
{
    struct td_bytes path = td_str(gap->path);
    bool is_file = path.size && !td_is_anonymous_memory(path) && !td_is_jit_library(path);
    return is_file ? gap->path : gap->process;
}

void td_gaps_add(td_gaps *gaps, const struct td_gap *gap)
{
    if (g_str_equal(gap->process, IDLE_PROCESS))
        return;
    if (!gap->cause)
        gaps->samples += (double)gap->samples;
    for (int cause = 0; cause < TD_GAP_CAUSES; cause++)
        if (g_strcmp0(gap->cause, causes[cause].name) == 0)
            add_subject(gaps, cause, subject_of(gap), (double)gap->samples);
}

void td_gaps_add_format(td_gaps *gaps, const char *format)
{
    *(g_strcmp0(format, "perfetto") == 0 ? &gaps->has_perfetto : &gaps->has_other_formats) = true;
}

void td_gaps_merge(td_gaps *to, const td_gaps *from)
{
    to->has_perfetto |= from->has_perfetto;
    to->has_other_formats |= from->has_other_formats;
    to->samples += from->samples;
    for (int cause = 0; cause < TD_GAP_CAUSES; cause++) {
        GHashTableIter each;
        g_hash_table_iter_init(&each, from->subjects[cause]);
        for (void *subject, *samples; g_hash_table_iter_next(&each, &subject, &samples);)
            add_subject(to, cause, subject, *(double *)samples);
    }
}

void td_gaps_excuse(td_gaps *gaps, enum td_gap_cause cause)
{
    gaps->by_cause[cause] = 0;
    g_hash_table_remove_all(gaps->subjects[cause]);
}

double td_gaps_percent(const td_gaps *gaps, enum td_gap_kind kind)
{
    double lacking = 0;
    for (int cause = 0; cause < TD_GAP_CAUSES; cause++)
        lacking += causes[cause].kind == kind ? gaps->by_cause[cause] : 0;
    return gaps->samples > 0 ? 100 * lacking / gaps->samples : NAN;
}

static bool is_large(const td_gaps *gaps, enum td_gap_kind kind)
{
    return td_gaps_percent(gaps, kind) >= LARGE_PERCENT;
}

bool td_gaps_are_large(const td_gaps *gaps)
{
    return is_large(gaps, TD_LACKS_NAME) || is_large(gaps, TD_LACKS_CALLERS);
}

static int most_samples_first(const void *a, const void *b, void *subjects)
{
    const double *of_a = g_hash_table_lookup(subjects, a), *of_b = g_hash_table_lookup(subjects, b);
    return *of_a != *of_b ? TD_COMPARE(*of_b, *of_a) : strcmp(a, b);
}

static void append_subjects(GString *text, GHashTable *subjects)
{
    g_autoptr(GList) sorted =
        g_list_sort_with_data(g_hash_table_get_keys(subjects), most_samples_first, subjects);
    guint shown = 0, count = g_hash_table_size(subjects);
    for (const GList *item = sorted; item && shown < FILES_SHOWN; item = item->next)
        g_string_append_printf(text, "%s%s", shown++ ? ", " : "", (const char *)item->data);
    if (count > shown)
        g_string_append_printf(text, " and %u more", count - shown);
}

char **td_gaps_explain(const td_gaps *gaps)
{
    GPtrArray *sentences = g_ptr_array_new();
    for (int i = 0; i < TD_GAP_CAUSES; i++) {
        const struct cause *cause = &causes[i];
        double percent = 100 * gaps->by_cause[i] / MAX(gaps->samples, 1);
        if (!is_large(gaps, cause->kind) || percent < NOTABLE_PERCENT)
            continue;
        GString *text = g_string_new(NULL);
        g_string_printf(text, "%.0f%% of the samples lack %s: %s", percent,
                        cause->kind == TD_LACKS_NAME ? "a name" : "callers", cause->reason);
        append_subjects(text, gaps->subjects[i]);
        const char *for_perfetto = gaps->has_perfetto ? advice_for_perfetto[i] : NULL;
        if (!for_perfetto || gaps->has_other_formats)
            g_string_append_printf(text, "; %s", cause->advice);
        if (for_perfetto)
            g_string_append_printf(text, "; %s%s", gaps->has_other_formats ? "for Perfetto: " : "",
                                   for_perfetto);
        g_ptr_array_add(sentences, g_string_free(text, false));
    }
    g_ptr_array_add(sentences, NULL);
    return (char **)g_ptr_array_free(sentences, false);
}
