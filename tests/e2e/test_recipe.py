"""Recipes, read back as the device does: by Google's text-format parser and by a real shell."""

import json
import re
import subprocess

import pytest
from google.protobuf import text_format

from support.stack import ROOT
from test_config import MESSAGES, example
from tracegen import proto

HOSTILE = "a} b{ \"c\" 'd' \\ $(exit 1) `x`; plugin_name config_data\n\t# é"


def convert(offline, recipe, recorder, check=True):
    return offline("recipe", "-", "--for", recorder, input=json.dumps(recipe), check=check)


def session(text):
    """As hiprofiler_cmd: cuts out each name and block by plain search, and only then parses."""
    blocks = {}

    def cut(found):
        blocks[found[1]] = text_format.Parse(found[3], proto.message(MESSAGES[found[1]]))
        return f'name: "{found[1]}"{found[2]}'

    rest = re.sub(r'plugin_name[^"]*"([^"]*)"(.*?)config_data[^{]*\{([^}]*)\}', cut, text, flags=re.DOTALL)
    return text_format.Parse(rest, proto.message("CreateSessionRequest")), blocks


def arguments(offline, settings):
    command = convert(offline, {"hiperf": settings}, "hiperf").stdout
    script = 'hiperf() { printf "%s\\0" "$@"; }\n' + command
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout.split("\0")[:-1]


def plugin(name, **fields):
    return {"plugin_configs": [{"plugin_name": name, "config_data": fields}]}


def camel(name):
    return re.sub(r"_(.)", lambda found: found[1].upper(), name)


@pytest.mark.parametrize("spell", [str, camel])
def test_every_field_of_every_plugin_can_be_written(offline, spell):
    within_limits = {"clock": "boot", "buffer_size_kb": 2048, "record_args": "-a -f 99", "sections": 10}
    for name, message in MESSAGES.items():
        fields = {f.name: within_limits.get(f.name, example(f)) for f in proto.message(message).DESCRIPTOR.fields}
        rivals = ["statistics_interval", "js_stack_report"], ["malloc_free_matching_interval", "response_library_mode"]
        for left_out in rivals if name == "nativehook" else [[]]:
            given = {key: value for key, value in fields.items() if key not in left_out}
            recipe = plugin(name, **{spell(key): value for key, value in given.items()})
            assert session(convert(offline, recipe, "hiprofiler").stdout)[1] == {name: proto.message(message, **given)}


def test_the_session_can_be_written_and_text_stays_text(offline):
    config = {"buffers": [{"pages": 256, "policy": 1}], "session_mode": 1, "split_file": True, "result_file": HOSTILE}
    config |= {"split_file_max_size_mb": 200, "split_file_max_num": 3, "result_max_size": 9, "keep_alive_time": 1000}
    entry = {"pluginName": "hisysevent-plugin", "sampleInterval": 50, "is_protobuf_serialize": True}
    recipe = {
        "requestId": 7,
        "sessionConfig": {camel(key): value for key, value in config.items()},
        "pluginConfigs": [{"configData": {"msg": HOSTILE}, **entry}],
    }
    request, blocks = session(convert(offline, recipe, "hiprofiler").stdout)
    common = {"name": "hisysevent-plugin", "sample_interval": 50, "is_protobuf_serialize": True}
    assert request == proto.message(
        "CreateSessionRequest", request_id=7, session_config=config, plugin_configs=[common]
    )
    assert blocks["hisysevent-plugin"].msg.decode() == HOSTILE


SMARTPERF_TYPES = {"FpsConfig": "HidumpConfig", "FFRTConfig": "FfrtProfilerConfig"}
SMARTPERF_TYPES |= {"NativePluginConfig": "NativeHookConfig", "HiSystemEventConfig": "HisyseventConfig"}


def seed(samples, number):
    return re.sub(r"/\*.*?\*/", "", next((samples.parent / "seeds").glob(f"{number}_*")).read_text())


def test_smartperfs_settings_are_among_those_written_above(offline, samples):
    text = seed(samples, "000")
    interfaces = re.findall(r"interface (\w+)[^{]*\{([^}]*)\}", text)
    assert len(interfaces) == 19
    for name, body in interfaces:
        if name == "ProfilerSessionConfigBufferConfig":
            known = {"pages", "policy"}
        else:
            known = set(proto.message(SMARTPERF_TYPES.get(name, name)).DESCRIPTOR.fields_by_name) | {"plugin_name"}
        assert {camel(key) for key in re.findall(r"(\w+)\??:", body)} <= set(map(camel, known)), name
    reports = {"report_sysmem_mem_info": True, "report_sysmem_vmem_info": True}
    for key, prefix in ("sys_meminfo_counters", "MEMINFO|PMEM"), ("sys_vmeminfo_counters", "VMEMINFO"):
        names, values = zip(*re.findall(rf"\b((?:{prefix})_\w+) = '(\w+)", text), strict=True)
        written = convert(offline, plugin("memory-plugin", **{key: names}, **reports), "hiprofiler").stdout
        assert session(written)[1]["memory-plugin"] == proto.message("MemoryConfig", **{key: values}, **reports)
    for level in "LOG_WARN", "Warn", 4:
        assert "log_level: WARN" in convert(offline, plugin("hilog-plugin", logLevel=level), "hiprofiler").stdout


SETTERS = {
    "setOutputFilename": ("x.data", "-o /data/local/tmp/x.data"),
    "setup": ("/d", "-o /d/perf.data"),
    "setTargetSystemWide": (True, "-a"),
    "setCompressData": (True, "-z"),
    "setSelectCpus": ([0, 2], "-c 0,2"),
    "setTimeStopSec": (0.5, "-d 0.5"),
    "setFrequency": (99, "-f 99"),
    "setPeriod": (2000000000, "--period 2000000000"),
    "setSelectEvents": (["a:u", "b"], "-e a:u,b"),
    "setSelectGroups": (["a", "b"], "-g a,b"),
    "setNoInherit": (True, "--no-inherit"),
    "setSelectPids": ([1, 2], "-p 1,2"),
    "setSelectTids": ([3], "-t 3"),
    "setExcludePerf": (True, "--exclude-hiperf"),
    "setCpuPercent": (100, "--cpu-limit 100"),
    "setOffCPU": (True, "--offcpu"),
    "setCallGraph": ("dwarf,8192", "--call-stack dwarf,8192"),
    "setDelayUnwind": (True, "--delay-unwind"),
    "setDisableUnwind": (True, "--disable-unwind"),
    "setDisableCallstackMerge": (True, "--disable-callstack-expand"),
    "setSymbolDir": ("/s", "--symbol-dir /s"),
    "setDataLimit": ("5M", "--data-limit 5M"),
    "setAppPackage": ("a.b", "--app a.b"),
    "setClockId": ("monotonic", "--clockid monotonic"),
    "setVecBranchSampleTypes": (["any", "u"], "-j any,u"),
    "setMmapPages": (2, "-m 2"),
}


def test_every_setter_of_hiperfs_client_can_be_written(offline, samples):
    assert set(re.findall(r"function (set\w+)", seed(samples, "001"))) == {*SETTERS, "setDebugMode"}
    for setter, (value, words) in SETTERS.items():
        target = [] if words.split()[0] in ("-a", "-p", "-t", "--app") else ["-a"]
        for key in setter, re.sub("^set(?=[A-Z])", "", setter):
            settings = {key: value} | ({"system_wide": True} if target else {})
            assert arguments(offline, settings) == ["record", *target, *words.split()]
    assert arguments(offline, {"debugMode": True, "pids": 1}) == ["--verbose", "record", "-p", "1"]


def test_hiperfs_words_survive_a_shell(offline):
    settings = {"symbol_dir": "/hiperf", "output": f"/{HOSTILE}", "groups": [["a", "b"], "c,d"], "command": ["x", ""]}
    expected = ["record", "-g", "a,b", "-g", "c,d", "-o", f"/{HOSTILE}", "--symbol-dir", "/hiperf", "x", ""]
    assert arguments(offline, settings) == expected


def system(**settings):
    return {"hiperf": {"system_wide": True, **settings}}


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (system(frequncy=1), 'unknown key "frequncy"; did you mean "frequency"?'),
        (system(frequency=0), "frequency: must be from 1 to 100000"),
        (system(frequency=1.5), "whole number"),
        (system(frequency=1, period=1), "frequency conflicts with period"),
        (system(pids=[1]), "system_wide conflicts with pids"),
        (system(mmap_pages=3), "power of two"),
        (system(call_stack="dwarf,12"), "multiple of 8"),
        (system(data_limit=100), "data_limit"),
        (system(branch_filter=["u"]), "kind of branch"),
        (system(off_cpu=True, events=["sched:sched_switch"]), "conflicts with off_cpu"),
        (system(targetSystemWide=True), "given twice"),
        (system(app="a\0b"), "u0000"),
        ({"hiperf": {"command": ["ls", "-a"]}}, "its own flag"),
        ({"hiperf": {"pids": 1, "excludePerf": True}}, "needs system_wide"),
        ({"hiperf": {}}, "no target"),
        (system(), "needs a plugin"),
        ([], "must be an object"),
        (plugin("cpu-plugn"), 'did you mean "cpu-plugin"'),
        (plugin("ftrace-plugin", bufferSizeKbs=1), 'did you mean "buffer_size_kb"'),
        (plugin("ftrace-plugin", buffer_size_kb=1), "buffer_size_kb: must be from 1024"),
        (plugin("ftrace-plugin", clock="boottime"), "not one of"),
        (plugin("ftrace-plugin"), "needs one of: ftrace_events"),
        (plugin("memory-plugin", sys_meminfo_counters=["PMEM_MEM_FRE"]), 'did you mean "PMEM_MEM_FREE"'),
        (plugin("nativehook", pid=1, startup_mode=True), "needs process_name"),
        (plugin("hiperf-plugin", record_args="-a -f 0"), "record_args: frequency"),
        (plugin("hiperf-plugin") | system(symbol_dir="a b"), "at its spaces"),
        (plugin("cpu-plugin", pid=1) | {"session_config": {"buffers": [{"pages": 1}] * 2}}, "one for each plugin"),
        ({"plugin_configs": [{"name": "diskio-plugin"}] * 2}, "given twice"),
    ],
)
def test_faults_are_named(offline, recipe, message):
    done = convert(offline, recipe, "hiprofiler", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "bad_recipe" in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize("name", ["cold-start", "scrolling", "memory", "cpu"])
def test_shipped_recipes_convert_however_they_are_saved(offline, tmp_path, name):
    path = ROOT / f"deploy/recipes/{name}.json"
    text = offline("recipe", path, "--for", "hiprofiler").stdout
    assert list(session(text)[1]) == [entry["plugin_name"] for entry in json.loads(path.read_text())["plugin_configs"]]
    assert offline("recipe", path, "--for", "hiperf").stdout.startswith("hiperf record -")
    for encoding in "utf-8-sig", "utf-16":
        (tmp_path / "saved").write_text(path.read_text(), encoding, newline="\r\n")
        assert offline("recipe", tmp_path / "saved", "--for", "hiprofiler").stdout == text
