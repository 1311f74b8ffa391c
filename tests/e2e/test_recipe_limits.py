"""What a device would refuse or silently change. The limits are those in the recorders' sources."""

import pytest

from support.stack import ROOT
from test_hiperf import APP, Recording
from test_recipe import convert, plugin, session, system
from test_system import CLOCKS, SECOND, WALL, poll
from tracegen import container, hiperf

HONGMENG = {"kernel": "HongMeng"}


def ftrace(**fields):
    return plugin("ftrace-plugin", ftrace_events="sched/sched_switch", **fields)


def nativehook(**fields):
    return plugin("nativehook", pid=1, **fields)


def check(offline, recipe):
    return convert(offline, recipe, "hiprofiler" if "plugin_configs" in recipe else "hiperf", check=False)


def shipped(offline, name):
    return session(offline("recipe", ROOT / f"deploy/recipes/{name}.json", "--for", "hiprofiler").stdout)[1]


def test_shipped_recipes_record_what_they_are_for(offline):
    assert b"--clockid monotonic " in shipped(offline, "cpu")["hiperf-plugin"].record_args
    assert shipped(offline, "scrolling")["hidump-plugin"].sections == 10
    assert b"musl" in shipped(offline, "cold-start")["ftrace-plugin"].hitrace_categories


def test_a_monotonic_profile_lines_up_with_polls_on_a_device_that_has_slept(ingest, db):
    """The snapshot is at 50 s of boot time, 20 s of them asleep. The sample and the poll come 1 s later."""
    recording = Recording(clock=hiperf.CLOCK_MONOTONIC)
    recording.sample(31 * SECOND, APP, APP, [0x1000])
    polled = poll("process", WALL + SECOND, processesinfo=[{"pid": APP, "name": "app", "pssinfo": {"pss_info": 1}}])
    ingest(container.htrace(polled, clocks=CLOCKS) + container.hiperf_section(recording.encode()))
    assert db.rows("SELECT ts FROM perf_sample UNION ALL SELECT ts FROM process_usage") == [(51 * SECOND,)] * 2


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (system(clock="boottime"), "clock: Linux refuses boottime"),
        (system(clock="boottime", events="hw-cpu-cycles"), "use monotonic"),
        (system(clock="realtime", events=["sw-cpu-clock", "sched:sched_switch"]), "refuses realtime"),
        (system(clock="clock_tai", groups=[["sw-cpu-clock"], ["hw-instructions"]]), "refuses clock_tai"),
        (system(clock="boottime", events="sw-cpu-clock", off_cpu=True), "refuses boottime"),
        (plugin("hiperf-plugin", record_args="-a --clockid boottime"), "record_args: clock: Linux refuses"),
        (ftrace(buffer_size_kb=524288), "buffer_size_kb: on Linux the recorder cuts 524288 to 65536"),
        (ftrace(buffer_size_kb=65540), "cuts 65540 to 65536"),
    ],
)
def test_limits_of_linux_alone(offline, recipe, message):
    done = check(offline, recipe)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "hongmeng" in done.stderr
    assert check(offline, recipe | HONGMENG).returncode == 0


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (system() | {"kernel": "linx"}, 'did you mean "linux"'),
        (system(clock="realtime", backtrack=True, control="prepare"), "backtrack does not work with realtime"),
        (ftrace(buffer_size_kb=524292), "must be from 1024 to 524288"),
        (ftrace(buffer_size_kb=2050), "use 2048"),
        (ftrace(flush_threshold_kb=2**22), "flush_threshold_kb: must be from 1 to 4194303"),
        (plugin("hidump-plugin", report_fps=True), "needs sections, from 1 to 10: without it, releases from 5.0"),
        (plugin("hidump-plugin", report_fps=True, sections=0), "needs sections"),
        (plugin("hidump-plugin", report_fps=True, sections=11), "sections: must be from 1 to 10"),
        (plugin("cpu-plugin"), "needs one of: pid report_process_info"),
        (plugin("process-plugin", report_cpu=True), "needs report_process_tree"),
        (plugin("memory-plugin", sys_meminfo_counters="PMEM_CACHED"), "needs report_sysmem_mem_info"),
        (plugin("memory-plugin", sys_vmeminfo_counters=1), "needs report_sysmem_vmem_info"),
        (plugin("memory-plugin", report_smaps_mem_info=True), "needs pid"),
        (plugin("ffrt-profiler", pid=1), "without a clock_id"),
        (plugin("network-profiler", pid=1, clock_id=0), "without a clock_id"),
        (plugin("hiperf-plugin", record_args="-a", duration=10001), "duration: must be from 1 to 10000"),
        (nativehook(max_stack_depth=256), "max_stack_depth: must be from 5 to 255"),
        (nativehook(max_js_stack_depth=256), "max_js_stack_depth: must be from 1 to 255"),
        (nativehook(smb_pages=2**20), "smb_pages: must be from 1 to 1048575"),
        (nativehook(filter_napi_name="n" * 64), "filter_napi_name"),
        (nativehook(statistics_interval=5, record_accurately=False), "record_accurately cannot be false"),
        (nativehook(offline_symbolization=True, string_compressed=False), "string_compressed cannot be false"),
        (nativehook(response_library_mode=True, expand_pids=list(range(1, 10))), "at most 8"),
    ],
)
def test_limits_of_every_kernel(offline, recipe, message):
    done = check(offline, HONGMENG | recipe)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    "recipe",
    [
        system(clock="monotonic_raw"),
        system(clock="boottime", events=["sw-cpu-clock", "sw-page-faults"]),
        plugin("hiperf-plugin", record_args="-a -e sw-cpu-clock --clockid boottime"),
        ftrace(buffer_size_kb=65536),
        plugin("hidump-plugin", sections=1),
        nativehook(statistics_interval=5, max_stack_depth=255),
        nativehook(record_accurately=False),
    ],
)
def test_what_a_device_takes_is_accepted(offline, recipe):
    done = check(offline, recipe)
    assert done.returncode == 0, done.stderr
