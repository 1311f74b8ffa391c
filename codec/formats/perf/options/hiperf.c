/* The options of `hiperf record`. It needs exactly one target: -a, -p and -t, --app or a command.
 */
#include "codec/formats/perf/options/options.h"

#include <limits.h>

static const struct td_option options[] = {
    /* Whom to record */
    {"-a", NULL, "system_wide", .kind = TD_OPTION_SWITCH,
     .conflicts = "pids tids app command dedup_stack exclude_tids exclude_threads report"},
    {"-p", NULL, "pids", .kind = TD_OPTION_INTEGERS, .min = 1, .max = INT_MAX,
     .conflicts = "system_wide app command"},
    {"-t", NULL, "tids", .kind = TD_OPTION_INTEGERS, .min = 1, .max = INT_MAX,
     .conflicts = "system_wide app command"},
    {"--app", NULL, "app", .kind = TD_OPTION_TEXT, .conflicts = "system_wide pids tids command"},
    {"--restart", NULL, "restart", .kind = TD_OPTION_SWITCH, .compared = true, .needs = "app"},
    {"--chkms", NULL, "app_check_ms", .kind = TD_OPTION_INTEGER, .min = 1, .max = 200},
    {"-c", NULL, "cpus", .kind = TD_OPTION_INTEGERS, .compared = true, .min = 0, .max = INT_MAX},
    {"--no-inherit", NULL, "no_inherit", .kind = TD_OPTION_SWITCH, .compared = true},
    {"--exclude-hiperf", NULL, "exclude_recorder", .kind = TD_OPTION_SWITCH, .compared = true,
     .needs = "system_wide"},
    {"--exclude-tid", NULL, "exclude_tids", .kind = TD_OPTION_INTEGERS, .min = 1, .max = INT_MAX,
     .conflicts = "system_wide"},
    {"--exclude-thread", NULL, "exclude_threads", .kind = TD_OPTION_WORDS, .compared = true,
     .conflicts = "system_wide"},
    {"--exclude-process", NULL, "exclude_processes", .kind = TD_OPTION_WORDS, .compared = true,
     .needs = "system_wide"},
    /* What to sample. The default frequency does not apply to tracepoints, whose period is 1. */
    {"-e", NULL, "events", .kind = TD_OPTION_WORDS, .fallback = "hw-cpu-cycles",
     .fallback_unless = "groups"},
    {"-g", NULL, "groups", .kind = TD_OPTION_REPEATED},
    {"--add-counter", NULL, "counters", .kind = TD_OPTION_WORDS, .needs = "no_inherit"},
    {"-f", NULL, "frequency", .kind = TD_OPTION_INTEGER, .fallback = "4000", .min = 1,
     .max = 100000, .conflicts = "period"},
    {"--period", NULL, "period", .kind = TD_OPTION_INTEGER, .min = 1, .max = INT_MAX,
     .conflicts = "frequency"},
    {"--offcpu", NULL, "off_cpu", .kind = TD_OPTION_SWITCH, .compared = true},
    {"-j", NULL, "branch_filter", .kind = TD_OPTION_WORDS,
     .choices = "any any_call any_ret ind_call ind_jmp cond call u k"},
    {"--clockid", NULL, "clock", .kind = TD_OPTION_TEXT,
     .choices = "realtime monotonic monotonic_raw boottime clock_tai"},
    /* Stacks. The range is that of the bytes after "dwarf,", which are a multiple of 8. */
    {"--call-stack", "-s", "call_stack", .kind = TD_OPTION_TEXT, .min = 8, .max = 65528,
     .pattern = "fp|dwarf(,[0-9]+)?"},
    {"--delay-unwind", NULL, "delay_unwind", .kind = TD_OPTION_SWITCH},
    {"--disable-unwind", NULL, "disable_unwind", .kind = TD_OPTION_SWITCH, .compared = true},
    {"--disable-callstack-expand", NULL, "disable_callstack_expand", .kind = TD_OPTION_SWITCH,
     .compared = true},
    {"--dedup_stack", NULL, "dedup_stack", .kind = TD_OPTION_SWITCH, .conflicts = "system_wide"},
    {"--symbol-dir", NULL, "symbol_dir", .kind = TD_OPTION_TEXT},
    {"--parallel-symbols", "--parallel-symbolic", "parallel_symbolic", .kind = TD_OPTION_SWITCH,
     .conflicts = "cpu_limit"},
    /* Limits and output */
    {"-d", NULL, "duration", .kind = TD_OPTION_DECIMAL, .fallback = "10000", .compared = true,
     .min = 0.1, .max = 10000},
    {"--cpu-limit", NULL, "cpu_limit", .kind = TD_OPTION_INTEGER, .fallback = "25",
     .compared = true, .min = 1, .max = 100, .conflicts = "parallel_symbolic"},
    {"--data-limit", NULL, "data_limit", .kind = TD_OPTION_SIZE, .compared = true,
     .pattern = "[1-9][0-9]*[KMGkmg]"},
    {"--backtrack", NULL, "backtrack", .kind = TD_OPTION_SWITCH, .compared = true,
     .needs = "control pipe_input"},
    {"--backtrack-sec", NULL, "backtrack_seconds", .kind = TD_OPTION_INTEGER, .compared = true,
     .min = 5, .max = 30, .needs = "backtrack"},
    {"--cmdline-size", NULL, "cmdline_size", .kind = TD_OPTION_INTEGER, .min = 512, .max = 4096,
     .power_of_two = true},
    {"--report", NULL, "report", .kind = TD_OPTION_SWITCH, .conflicts = "system_wide"},
    {"-m", NULL, "mmap_pages", .kind = TD_OPTION_INTEGER, .fallback = "1024", .min = 2, .max = 1024,
     .power_of_two = true},
    {"-o", NULL, "output", .kind = TD_OPTION_TEXT, .fallback = "/data/local/tmp/perf.data"},
    {"-z", NULL, "compress", .kind = TD_OPTION_SWITCH},
    {"--verbose", NULL, "verbose", .kind = TD_OPTION_SWITCH, .global = true},
    /* How a script or hiperf's client library steers it */
    {"--control", NULL, "control", .kind = TD_OPTION_TEXT,
     .choices = "prepare start pause resume output stop"},
    {"--pipe_input", NULL, "pipe_input", .kind = TD_OPTION_INTEGER},
    {"--pipe_output", NULL, "pipe_output", .kind = TD_OPTION_INTEGER},
};

const struct td_recorder td_hiperf = {"hiperf", options, sizeof options / sizeof *options, false};
