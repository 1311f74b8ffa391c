"""Recipes as Perfetto's TraceConfig. The names expected here are those of Perfetto's protos."""

import pytest

from support.stack import ROOT
from test_recipe import convert, plugin

pytestmark = pytest.mark.plain_only

PROCESSES = 'name: "linux.process_stats" process_stats_config { scan_all_processes_on_start: true'


def written(offline, recipe):
    """The session's text, that of each data source, and the warnings."""
    done = convert(offline, recipe, "perfetto")
    assert done.stdout.count("{") == done.stdout.count("}")
    session, *sources = " ".join(done.stdout.split()).split(" data_sources { config { ")
    warnings = [line.split("warning: ")[1].replace("left out for Perfetto: ", "") for line in done.stderr.splitlines()]
    return session, [source.rstrip("} ") for source in sources], warnings


def test_markers_frames_and_the_session(offline):
    categories = ["graphic", "ace", "animation", "ohos", "app", "am"]
    recipe = plugin(
        "ftrace-plugin", ftrace_events="sched/sched_switch", hitrace_categories=categories, buffer_size_kb=2048
    )
    recipe["plugin_configs"] += [{"plugin_name": "hilog-plugin"}]
    recipe["session_config"] = {"buffers": {"pages": 256, "policy": 1}, "sample_duration": 9000, "split_file": True}
    assert written(offline, recipe | {"hiperf": {"system_wide": True}}) == (
        "buffers { size_kb: 1024 fill_policy: DISCARD } write_into_file: true file_write_period_ms: 1000 "
        "duration_ms: 9000",
        [
            'name: "linux.ftrace" ftrace_config { ftrace_events: "sched/sched_switch" atrace_categories: "gfx" '
            'atrace_categories: "view" atrace_categories: "am" atrace_apps: "*" buffer_size_kb: 2048 '
            "compact_sched { enabled: true",
            'name: "android.surfaceflinger.frametimeline"',
            PROCESSES,
        ],
        [
            "session_config: split_file",
            "hiperf: all of it; to sample too, add a hiperf-plugin without record_args",
            'ftrace-plugin: hitrace_categories "ohos"',
            "hilog-plugin: the whole plugin",
        ],
    )


def test_memory_and_the_heap(offline):
    counters = ["PMEM_CMA_FREE", "PMEM_ACTIVE_PURG"]
    recipe = plugin(
        "memory-plugin", report_sysmem_mem_info=True, sys_meminfo_counters=counters, report_process_mem_info=True
    )
    recipe["plugin_configs"][0]["sample_interval"] = 50
    heap = plugin("nativehook", process_name='a"b', smb_pages=4, statistics_interval=2, filter_size=64)
    recipe["plugin_configs"] += heap["plugin_configs"]
    assert written(offline, recipe)[1:] == (
        [
            'name: "linux.sys_stats" sys_stats_config { meminfo_period_ms: 50 meminfo_counters: MEMINFO_CMA_FREE',
            'name: "android.heapprofd" heapprofd_config { sampling_interval_bytes: 1 process_cmdline: "a\\042b" '
            "shmem_size_bytes: 16384 continuous_dump_config { dump_interval_ms: 2000",
            f"{PROCESSES} proc_stats_poll_ms: 100",
        ],
        [
            "memory-plugin: sample_interval is raised to Perfetto's least, 100",
            'memory-plugin: sys_meminfo_counters "PMEM_ACTIVE_PURG"',
            "nativehook: filter_size",
        ],
    )


def test_each_event_is_sampled_with_the_same_target(offline):
    settings = {"pids": [7, 8], "events": ["sw-page-faults", "hw-instructions"], "period": 5, "call_stack": "fp"}
    _, sources, warnings = written(offline, {"hiperf": settings | {"off_cpu": True}})
    assert sources[:2] == [
        f'name: "linux.perf" perf_event_config {{ timebase {{ counter: {counter} period: 5 }} '
        "callstack_sampling { scope { target_pid: 7 target_pid: 8"
        for counter in ("SW_PAGE_FAULTS", "HW_INSTRUCTIONS")
    ]
    assert warnings == ["hiperf: off_cpu, call_stack"]


@pytest.mark.parametrize(
    ("recipe", "named"),
    [
        ({"hiperf": {"tids": 5}}, "tids"),
        ({"hiperf": {"command": ["ls"]}}, "command"),
        ({"hiperf": {"app": "a", "events": "hw-cpu-cycles:u"}}, "hw-cpu-cycles:u"),
        (plugin("hiperf-plugin", record_args="-a -g hw-cpu-cycles,hw-instructions"), "groups"),
        (plugin("nativehook", pid=5, malloc_disable=True), "malloc_disable"),
        (plugin("ftrace-plugin", hitrace_categories="ohos"), "hitrace_categories"),
        (plugin("hilog-plugin"), "hilog-plugin: Perfetto would measure nothing"),
    ],
)
def test_what_would_measure_something_else_is_refused(offline, recipe, named):
    done = convert(offline, recipe, "perfetto", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "bad_recipe" in done.stderr and named in done.stderr


def test_the_shipped_recipes_have_their_sources(offline):
    wanted = {"cold-start": "linux.ftrace", "scrolling": "frametimeline", "memory": "heapprofd", "cpu": "linux.perf"}
    for name, source in wanted.items():
        assert f'{source}"' in offline("recipe", ROOT / f"deploy/recipes/{name}.json", "--for", "perfetto").stdout
