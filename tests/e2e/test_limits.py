"""Each limit refuses hostile input by name, under a cap on memory and CPU time that the input would break."""

import functools
import gzip
import json
import resource
import struct

import pytest

from support.kafka import small_trace
from tracegen import container, ftrace, hiperf, perfetto, proto, tracedat
from tracegen.ftrace import Task
from tracegen.perfetto import packet

MIB = 1 << 20
pytestmark = pytest.mark.plain_only  # a sanitizer needs more memory than the cap


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (200 * MIB, 200 * MIB))
    resource.setrlimit(resource.RLIMIT_FSIZE, (200 * MIB, 200 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def sparse(path, head, size):
    with path.open("wb") as file:
        file.write(head)
        file.truncate(size)


def huge_blob(path):
    sparse(path, b"OHOSPROF", 1 << 40)


def huge_record(path):
    size = 300 * MIB
    sparse(
        path, container.header(length=1028 + size, segments=2, sha256=bytes(32)) + struct.pack("<I", size), 1028 + size
    )


def bomb(path):
    path.write_bytes(gzip.compress(bytes(MIB)) * 4096)


def deep_stack(path):
    recording = hiperf.Recording()
    recording.sample(1, 1, 1, range(0x1000, 0x1000 + 8000))
    path.write_bytes(recording.encode())


def many_stacks(path):
    recording = hiperf.Recording()
    for number in range(1, 2000):
        recording.sample(number, 1, 1, range(1000 * number, 1000 * (number + 1)))
    path.write_bytes(recording.encode())


def empty_messages(path):
    """Two bytes each in the file, and over a hundred once unpacked."""
    path.write_bytes(container.htrace(container.record("memory-plugin", proto.raw_field(1, b"") * 8_000_000)))


def open_slices(path):
    line = b"a-1 [000] 1.0: tracing_mark_write: B|1|" + b"x" * 1000 + b"\n"
    path.write_bytes(gzip.compress(line * 1000, 1) * 150)


def many_threads(path):
    path.write_text("".join(f"a-{tid} [000] 1.0: print: B|{tid}|x\n" for tid in range(1, 1_000_000)))


def packed_twice(path):
    """Each layer alone keeps to the limit."""
    packets = perfetto.deflated(packet("battery", bytes(4 * MIB))) + packet("battery", bytes(30_000))
    path.write_bytes(gzip.compress(packets * 100))


def deep_once_inlined(path):
    symbols = {1: "/a", 3: {1: 1, 2: [{1: "f"}] * 4000}}
    tables = {17: {1: 1, 2: "a"}, 19: {1: 1, 7: 1}, 6: {1: 1, 3: 1, 4: 1}, 7: {1: 1, 2: b"\1" * 4000}}
    path.write_bytes(packet(61, symbols) + packet("perf_sample", {2: 1, 3: 1, 4: 1}, ts=5, interned=tables))


def counters_of_one_event(path):
    """Each has its thread's name in its own."""
    uuids = range(2, 20_000)
    thread = packet("track_descriptor", {1: 1, 4: {1: 1, 2: 1, 5: "t" * 16_000}})
    tracks = b"".join(packet("track_descriptor", {1: uuid, 5: 1, 2: str(uuid), 8: b""}) for uuid in uuids)
    path.write_bytes(thread + tracks + packet("track_event", {9: 3, 31: uuids, 12: [1] * len(uuids)}, ts=5))


def open_slices_of_one_bundle(path):
    work = perfetto.fields({1: 5, 2: 1, 58: {1: 1, 2: 1}})
    path.write_bytes(packet("ftrace_events", {2: [work] * 30_000}, interned={26: {1: 1, 2: "f" * MIB}}))


CASES = {
    huge_blob: "--max-blob-size",
    huge_record: "--max-record-size",
    bomb: "--max-expansion",
    deep_stack: "--max-stack-depth",
    many_stacks: "--max-memory",
    empty_messages: "--max-memory",
    open_slices: "--max-memory",
    many_threads: "--max-memory",
    packed_twice: "--max-expansion",
    deep_once_inlined: "--max-stack-depth",
    counters_of_one_event: "--max-memory",
    open_slices_of_one_bundle: "--max-memory",
}


@pytest.mark.parametrize("write", CASES, ids=lambda write: write.__name__)
def test_refused_by_name(offline, tmp_path, write):
    write(tmp_path / "trace")
    flags = ["--max-memory", "64MiB", "--threads", "2"]
    error = offline.json("inspect", tmp_path / "trace", *flags, check=False, preexec_fn=capped)["error"]
    (tmp_path / "trace").unlink()
    assert error["code"] == "too_large"
    assert CASES[write] in error["message"]


@pytest.mark.parametrize("write", [empty_messages, many_stacks], ids=lambda write: write.__name__)
@pytest.mark.parametrize(("limit", "size"), [(resource.RLIMIT_DATA, 200), (resource.RLIMIT_AS, 400)], ids=["-d", "-v"])
def test_a_system_that_gives_less_than_the_budget_is_named(offline, tmp_path, write, limit, size):
    write(tmp_path / "trace")
    flags = ["--max-memory", "8GiB", "--threads", "2"]
    ulimit = functools.partial(resource.setrlimit, limit, (size * MIB, size * MIB))
    error = offline.json("inspect", tmp_path / "trace", *flags, check=False, preexec_fn=ulimit)["error"]
    assert error["code"] == "too_large"
    assert "ulimit" in error["message"]


def test_deep_stacks_that_share_no_caller_load_in_little_memory(offline, tmp_path):
    """Their call tree has four million nodes."""
    recording = hiperf.Recording()
    roots = recording.library([1], "/lib/roots.so", 0x10000, (f"root_{number}_of" for number in range(1000)))
    for number, root in enumerate(roots.values()):
        recording.sample(number, 1, 1, [*[0x1000] * 4000, root])
    (tmp_path / "trace").write_bytes(recording.encode())
    summary = offline.json("inspect", tmp_path / "trace", "--max-memory", "50M", preexec_fn=capped)
    assert (summary["rows"]["profile_function"], summary["rows"]["profile_node"]) == (1001, 2001)


def test_deep_nesting_is_no_danger(offline, tmp_path):
    """An unknown field is never opened, and no message of ours can hold itself."""
    nested = b""
    for _ in range(20_000):
        nested = proto.raw_field(1, nested)
    events = ftrace.record([ftrace.begin(1, Task(1, 1), "a")])
    (tmp_path / "trace").write_bytes(container.htrace(events, container.record("nativehook", nested)))
    done = offline("inspect", tmp_path / "trace", "--json", check=False, preexec_fn=capped)
    assert json.loads(done.stdout)["error"]["code"] == "malformed"


def test_a_json_event_is_a_record(offline, tmp_path):
    (tmp_path / "trace").write_text(json.dumps([{"ph": "i", "ts": 1, "name": "n" * 2000}]))
    error = offline.json("inspect", tmp_path / "trace", "--max-record-size", "1KiB", check=False)["error"]
    assert (error["code"], "--max-record-size" in error["message"]) == ("too_large", True)


def test_an_instance_has_a_folders_name(offline, tmp_path):
    """It is compared with that of each loss."""
    (tmp_path / "trace").write_bytes(
        tracedat.File().of_buffers([tracedat.Buffer({}), tracedat.Buffer({}, "n" * 256)], [])
    )
    error = offline.json("inspect", tmp_path / "trace", check=False)["error"]
    assert (error["code"], "name of 256 bytes" in error["message"]) == ("malformed", True)


def padded_symbol():
    blocked = perfetto.fields({1: 5, 2: 1, 18: {1: 1, 2: 1}})
    return packet("ftrace_events", {2: [blocked] * 20_000}, interned={26: b"\x08\1" * MIB})


def long_thread_names():
    lists = dict.fromkeys((1, 2, 4), b"\1" * 20_000) | {3: b"\1\2" * 10_000, 6: b"\0\0\1\1" * 5000}
    return packet("ftrace_events", {4: {5: ["a" * 8 * MIB, "b" * 8 * MIB], **lists}})


def padded_frame_in_many_states():
    tables = packet("profile_packet", {2: b"\x08\1" + b"\x20\1" * 200_000, 3: {1: 1, 2: 1}})
    return tables + packet("profile_packet", {5: {1: 1, 2: {1: 1, 2: 1}}}, ts=5, flags=perfetto.CLEARED) * 10_000


@pytest.mark.parametrize(
    "make",
    [padded_symbol, long_thread_names, padded_frame_in_many_states],
    ids=lambda make: make.__name__,
)
def test_what_many_events_refer_to_is_not_read_whole_for_each(offline, tmp_path, make):
    (tmp_path / "trace").write_bytes(make())
    assert offline.json("inspect", tmp_path / "trace", "--threads", "2", preexec_fn=capped)["events"] > 0


def test_labels(pipeline):
    pipeline.worker("--max-labels", "3")
    counts = (3, 4, 20_000)
    pipeline.send("uploads", *((small_trace(str(n)), [("label", f"k{i}=v") for i in range(n)]) for n in counts))
    allowed, *refused = pipeline.outcomes(len(counts))
    assert allowed["status"] == "loaded"
    assert [(o["error"]["code"], "--max-labels" in o["error"]["message"]) for o in refused] == [("too_large", True)] * 2


def test_the_most_and_longest_labels_load(pipeline):
    """JSON doubles each quotation mark, on the way to the loading process and back."""
    pipeline.worker("--max-labels", "256")
    labels = {f"{number:03}".ljust(64, '"'): '"' * 512 for number in range(256)}
    pipeline.send("uploads", (small_trace("a"), [("label", f"{name}={value}") for name, value in labels.items()]))
    [outcome] = pipeline.outcomes(1)
    assert (outcome["status"], outcome["labels"]) == ("loaded", labels)
