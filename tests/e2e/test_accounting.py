"""Nothing is dropped in silence: each event of each sample is in a table or counted by name in `quality`.

The counts by kind come from the samples' independent decoders. DESTINATIONS says where each kind goes.
"""

import json
from collections import Counter

import pytest

from support.expected import expected, quality
from support.samples import FTRACE_TEXT, HTRACE, PERF


def rows(source):
    return f"(SELECT count(*) FROM {source})"


def polls(view):
    return f"(SELECT count(DISTINCT ts) FROM {view})"


def counted(kind, *subjects):
    names = ", ".join(f"'{subject}'" for subject in subjects)
    return f"(SELECT coalesce(sum(count), 0) FROM quality WHERE kind = '{kind}' AND subject IN ({names}))"


def begins(category):
    return [rows(f"slice WHERE category = '{category}'"), counted("unmatched_slices", f"{category} begin repeated")]


def ends(category):
    closed = rows(f"slice WHERE category = '{category}' AND dur IS NOT NULL")
    return [closed, counted("unmatched_slices", f"{category} end without begin")]


def releases(kind):
    return [
        rows(f"native_hook WHERE kind = '{kind}' AND dur IS NOT NULL"),
        rows(f"native_hook_unmatched WHERE kind = '{kind}'"),
    ]


# Kinds that no table can tell apart share a key. A kind that is not here must be skipped, whole, under its own name.
DESTINATIONS = {
    "sched_switch": [rows("sched_slice")],
    "sched_wakeup": [rows("wakeup WHERE name = 'sched_wakeup'")],
    "sched_waking": [rows("wakeup WHERE name = 'sched_waking'")],
    "sched_blocked_reason": [
        rows("thread_state WHERE blocked_function IS NOT NULL"),
        counted("unmatched_slices", "sched_blocked_reason"),
    ],
    "cpu_frequency": [rows("counter WHERE name = 'cpu_frequency'")],
    "cpu_idle": [rows("counter WHERE name = 'cpu_idle'")],
    "clock_set_rate": [rows("counter WHERE kind = 'clock_rate'")],
    "softirq_entry": begins("softirq"),
    "softirq_exit": ends("softirq"),
    "ipi_entry": begins("ipi"),
    "ipi_exit": ends("ipi"),
    "block_rq_issue": [rows("block_request")],
    "block_rq_complete": [
        rows("block_request WHERE dur IS NOT NULL"),
        counted("unmatched_slices", "block completion without issue"),
    ],
    "workqueue_execute_start": begins("workqueue"),
    "workqueue_execute_end": ends("workqueue"),
    # Each side of a one-way call is one event and one slice.
    "binder_transaction + binder_transaction_received": [
        *begins("binder"),
        rows("slice WHERE name IN ('binder transaction', 'binder reply') AND dur IS NOT NULL"),
        counted("unmatched_slices", "binder end without begin"),
    ],
    "marker B": begins("marker"),
    "marker E": ends("marker"),
    "marker S": begins("async"),
    "marker F": [
        *ends("async"),
        # FFRT's notices. A run's slice begins a state too.
        f"""(SELECT {rows("ffrt_state")} - {rows("slice WHERE name ~ '^H:FFRT'")}
             + {counted("skipped_events", "ffrt notice of no change")})""",
    ],
    "marker C": [rows("counter WHERE kind = 'marker'")],
    "marker other": [counted("skipped_events", "trace_event_clock_sync", "unreadable marker")],
    "ffrt-profiler trace": [rows("ffrt_event")],
    "ffrt-profiler names_only": [rows("thread WHERE name IS NOT NULL")],
    "nativehook alloc_event": [rows("native_hook WHERE kind = 'malloc'")],
    "nativehook free_event": releases("malloc"),
    "nativehook mmap_event": [rows("native_hook WHERE kind = 'mmap'")],
    "nativehook munmap_event": releases("mmap"),
    "cpu-plugin": [polls("cpu_usage")],
    "diskio-plugin": [polls("disk_usage")],
    "network-plugin": [polls("network_usage")],
    "process-plugin": [polls("process_usage")],
    "memory-plugin": [polls("process_memory")],
    "configuration": [rows("recording_config")],
    "perf SAMPLE": [rows("perf_sample")],
}

PERF_NAMES = {5: "THROTTLE", 9: "SAMPLE", 14: "SWITCH", 15: "SWITCH_CPU_WIDE", 71: "AUXTRACE"}
# Records that are no events but describe the recording, by their numbers in perf_event.h and perf's event.h.
PERF_DESCRIPTIONS = {
    "mappings, which name frames": {1, 10},
    "threads": {3, 4, 7},
    "losses, whose sum test_perf_samples.py checks": {2, 13},
    "the end of a pause that THROTTLE counts": {6},
    "the header's parts": {64, 66, 67, 69, 73, 74, 78, 79, 80},
    "framing": {68, 81, 82, 83},
}


def ftrace_kinds(values):
    kinds = Counter({name.replace("unknown_id_", "event "): count for name, count in values["by_event"].items()})
    assert kinds.total() == values["events"]
    phases = values["markers"]["by_phase"]
    assert kinds.pop("print", 0) + kinds.pop("tracing_mark_write", 0) == sum(phases.values())
    return kinds + Counter({f"marker {phase}": count for phase, count in phases.items()})


def perf_kinds(path):
    records = {int(number): count for number, count in json.loads(path.read_text())["record_counts"].items()}
    events = records.keys() - set().union(*PERF_DESCRIPTIONS.values())
    kinds = {f"perf {PERF_NAMES.get(number, f'record {number}')}": records[number] for number in events}
    return Counter(kinds, configuration=1)  # from the header


def htrace_kinds(values):
    kinds = Counter(configuration=len(values["configs"]))
    for name, plugin in values["plugins"].items():
        if "by_event" in plugin:
            kinds += ftrace_kinds(plugin)
        elif "by_kind" in plugin:
            kinds.update({f"{name} {kind}": count for kind, count in plugin["by_kind"].items()})
        else:
            kinds[name] = values["records_by_name"][name]
    return kinds


def kinds_in(samples, path):
    if path.suffix == ".data":
        return perf_kinds(path.with_suffix(".expected.json"))
    if path.name == "converted_ftrace.htrace":  # the events of a text sample, re-encoded
        return ftrace_kinds(expected(samples / "text/zlib.htrace")) + Counter(configuration=1)
    values = expected(path)
    kinds = htrace_kinds(values) if "plugins" in values else ftrace_kinds(values)
    if path.name == "derived_ftrace_hiperf.htrace":  # its second section is this file
        kinds += perf_kinds(samples / "perf/hiperf-dedup196-narrow.expected.json")
    return kinds


def differences(db, kinds):
    """By kind, what the file has and what the database accounts for, where they differ."""
    skipped = "SELECT subject, count FROM quality WHERE kind IN ('skipped_events', 'skipped_records')"
    skipped = Counter(dict(db.rows(skipped)))
    found = {}
    for key, places in DESTINATIONS.items():
        names = key.split(" + ")
        if in_file := sum(kinds.pop(name, 0) for name in names):
            unread = sum(skipped[name] + skipped[f"unreadable {name}"] for name in names)
            found[key] = (in_file, db.value(f"SELECT {' + '.join(places)}") + unread)
    found |= {name: (in_file, skipped[name]) for name, in_file in kinds.items()}
    assert found
    return {key: counts for key, counts in found.items() if counts[0] != counts[1]}


SAMPLES = [
    *(f"htrace/{name}" for name in HTRACE),
    *(f"text/{name}" for name in FTRACE_TEXT),
    *(f"perf/{name}.data" for name in PERF),
]


def test_no_sample_is_left_out(samples):
    files = [path for folder in ("htrace", "text", "perf") for path in (samples / folder).iterdir()]
    assert {str(path.relative_to(samples)) for path in files if path.suffix not in {".json", ".tsv"}} == set(SAMPLES)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_event_is_stored_or_counted(samples, ingest, db, name):
    ingest(samples / name)
    assert differences(db, kinds_in(samples, samples / name)) == {}


def test_a_task_event_without_a_thread_is_counted(ingest, db):
    """No sample has one."""
    ingest(b"<idle>-0 [000] d..2 1.000000: task_rename: oldcomm=a newcomm=b oom_score_adj=0\n")
    assert quality(db, "skipped_events") == {"task event of no known thread": 1}
