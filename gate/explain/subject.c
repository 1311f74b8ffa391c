#include "gate/explain/subject.h"

#include "codec/core/tasks.h"
#include "gate/search/growth.h"
#include "store/definitions.h"

/* What follows a family's prefix. */
enum rest {
    PROCESS,
    PROCESS_AND_MORE,
    EVENT_AND_PROCESS,
    SLICE,
};

static const struct family {
    const char *prefix;
    enum rest rest;
    struct td_subject subject; /* with only a prefix for its count */
} families[] = {
    {"cpu_time/", PROCESS, {TD_ABOUT_TIME, .is_direct = true}},
    {"thread_cpu_time/", PROCESS_AND_MORE, {TD_ABOUT_TIME, .is_running = true}},
    {"period/", EVENT_AND_PROCESS, {TD_ABOUT_EVENT, .is_direct = true}},
    {"startup/", PROCESS_AND_MORE, {.kind = TD_ABOUT_TIME}},
    {"slice_sum/", SLICE, {.kind = TD_ABOUT_TIME}},
    {"slice_self/", SLICE, {.kind = TD_ABOUT_TIME}},
    {"slice_max/", SLICE, {TD_ABOUT_TIME, .count_metric = "slice_count/"}},
    {"slice_p50/", SLICE, {TD_ABOUT_TIME, .count_metric = "slice_count/", .tail = 0.5}},
    {"slice_p90/", SLICE, {TD_ABOUT_TIME, .count_metric = "slice_count/", .tail = 0.1}},
    {"slice_p99/", SLICE, {TD_ABOUT_TIME, .count_metric = "slice_count/", .tail = 0.01}},
    {"frame_p50/", PROCESS, {TD_ABOUT_TIME, .count_metric = "frame_count/", .tail = 0.5}},
    {"frame_p90/", PROCESS, {TD_ABOUT_TIME, .count_metric = "frame_count/", .tail = 0.1}},
    {"frame_p99/", PROCESS, {TD_ABOUT_TIME, .count_metric = "frame_count/", .tail = 0.01}},
    {"heap_live/", PROCESS, {TD_ABOUT_MEMORY, .is_direct = true, .measure = "malloc"}},
    {"heap_peak/", PROCESS, {TD_ABOUT_MEMORY, .measure = "malloc", .is_peak = true}},
    {"mmap_live/", PROCESS, {TD_ABOUT_MEMORY, .is_direct = true, .measure = "mmap"}},
    {"mmap_peak/", PROCESS, {TD_ABOUT_MEMORY, .measure = "mmap", .is_peak = true}},
    {"rss_peak/", PROCESS, {TD_ABOUT_MEMORY, .measure = "malloc"}},
    {"rss_last/", PROCESS, {TD_ABOUT_MEMORY, .measure = "malloc"}},
    {"pss_peak/", PROCESS, {TD_ABOUT_MEMORY, .measure = "malloc"}},
    {"pss_last/", PROCESS, {TD_ABOUT_MEMORY, .measure = "malloc"}},
};

/* Times in which no code of the process runs, or not only. */
static const char *const waiting_times[] = {"*runnable_time*", "*blocked_time*", "*sleep*",
                                            "disk_latency_*", "syscall_time/*"};

static const struct family *family_of(const char *metric)
{
    if (g_str_equal(metric, "cpu_time"))
        return &families[0];
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (g_str_has_prefix(metric, families[i].prefix))
            return &families[i];
    return NULL;
}

bool td_is_measured_directly(const char *metric)
{
    const struct family *family = family_of(metric);
    return family && family->subject.is_direct;
}

static struct td_subject built_in_subject(const struct td_inquiry *inquiry,
                                          const struct family *family, const char *metric)
{
    struct td_subject subject = family->subject;
    const char *slash = strchr(metric, '/'), *rest = slash ? slash + 1 : NULL;
    if (family->rest == EVENT_AND_PROCESS)
        subject.measure = rest; /* both may hold a slash, so the runs' events tell them apart */
    else if (family->rest == SLICE)
        subject.slice = rest;
    else
        subject.process = rest;
    subject.process_match = family->rest == PROCESS_AND_MORE ? TD_PROCESS_BEGINS : TD_PROCESS_IS;
    if (subject.count_metric) {
        g_autofree char *name = g_strconcat(subject.count_metric, rest, NULL);
        subject.count_metric = td_inquiry_text(inquiry, name);
    }
    return subject;
}

static bool is_running_time(const char *name, const char *unit)
{
    for (size_t i = 0; i < G_N_ELEMENTS(waiting_times); i++)
        if (g_pattern_match_simple(waiting_times[i], name))
            return false;
    return g_str_equal(unit, "ns");
}

static struct td_subject defined_subject(const struct td_question *question,
                                         const struct td_metric_subject *defined)
{
    struct td_subject subject = {.process = defined->process,
                                 .process_match = TD_PROCESS_MATCHES,
                                 .function = defined->function,
                                 .library = defined->library,
                                 .is_running = g_strcmp0(defined->measure, "cpu_time") == 0};
    if (g_strcmp0(defined->kind, "profile") == 0 && g_strcmp0(defined->measure, "samples") != 0) {
        subject.kind = TD_ABOUT_EVENT;
        subject.measure = defined->event;
    } else if (is_running_time(defined->measure ? defined->measure : question->metric,
                               question->unit)) {
        subject.kind = TD_ABOUT_TIME;
    } else if (g_strcmp0(defined->kind, "memory") == 0) {
        subject.kind = TD_ABOUT_MEMORY;
        subject.measure = "malloc";
    }
    return subject;
}

bool td_find_subject(const struct td_inquiry *inquiry, const struct td_question *question,
                     const struct td_waits *waits, struct td_subject *subject)
{
    const struct family *family = family_of(question->metric);
    struct td_metric_subject defined;
    if (!family &&
        !td_select_metric_subject(inquiry->db, td_run_at(question->runs, 0)->id, question->metric,
                                  inquiry->texts, &defined, inquiry->err))
        return false;
    *subject = family ? built_in_subject(inquiry, family, question->metric)
                      : defined_subject(question, &defined);
    if (waits && waits->subject != TD_SUBJECT_NONE && waits->process) {
        subject->is_running |= waits->is_the_metric && waits->parts[TD_PART_RUNNING].stands_out;
        subject->process = waits->process;
        subject->process_match = TD_PROCESS_IS;
    }
    return true;
}

bool td_subject_has_process(const struct td_subject *subject, const char *process)
{
    const char *wanted = subject->process;
    if (!wanted || subject->process_match == TD_PROCESS_MATCHES)
        return !wanted || g_pattern_match_simple(wanted, process);
    size_t length = strlen(process);
    bool may_go_on = subject->process_match == TD_PROCESS_BEGINS;
    if (g_str_has_prefix(wanted, process) &&
        (!wanted[length] || (may_go_on && wanted[length] == '/')))
        return true;
    /* The profile and the scheduler's events may know a process by different names. */
    g_autofree char *name = g_strndup(wanted, may_go_on ? strcspn(wanted, "/") : strlen(wanted));
    return length == TD_KERNEL_NAME_LENGTH && subject->kind != TD_ABOUT_EVENT &&
           (g_str_has_prefix(name, process) || g_str_has_suffix(name, process));
}
