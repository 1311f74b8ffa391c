"""What users are told when much of a profile has no names or no callers."""

import struct

import pytest

from support.gate_warnings import other_warnings
from test_jit import record_with_perf
from test_symbols import BASE, addresses, build_id, code_segments, compile_c, map_with_id
from tracegen import hiperf, jit

PROGRAM = """
volatile long sink;
void work(void) { for (long i = 0; i < 30000000; i++) sink += i; }
int main(void) { work(); }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c(PROGRAM, tmp_path_factory.mktemp("gaps") / "program")


def gaps(db, trace):
    return set(db.rows(f"SELECT lacks, cause, path, samples FROM profile_gap WHERE trace_id = {trace}"))


def profile(program, *, named=0, in_program=0, start=0):
    """Samples with a caller: some with an embedded name, and some that need the program's symbols."""
    recording = hiperf.Recording()
    recording.comm(7, 7, "app")
    main = recording.library([7], "/bin/app", 0x10000, ["main"])["main"]
    offset, vaddr, size = code_segments(program)[0]
    map_with_id(recording, (BASE + vaddr, size, offset), "/bin/<program>", build_id(program))
    for time, leaf in enumerate([main] * named + [BASE + addresses(program)["work"]] * in_program, start):
        recording.sample(time, 7, 7, [leaf, main], period=1000)
    return recording


def test_each_cause_is_told_with_its_files_and_its_remedy(program, ingest, tracedock, offline, db, tmp_path):
    recording = profile(program, named=40, in_program=30)
    recording.mmap(7, 0x20000, 0x1000, "/lib/libplain.so")
    recording.mmap(7, 0x30000, 0x1000, "//anon")
    for count, stack in (12, [0x20000]), (9, [0x30100, 0x30200]), (6, [0x30000, 0x30200]), (3, [0x50000, 0x30200]):
        for _ in range(count):
            recording.sample(100, 7, 7, stack)
    recording.add(hiperf.COMM, struct.pack("<II8s", 0, 0, b"swapper"))
    for _ in range(900):
        recording.sample(200, 0, 0, kernel=[2**64 - 2**31, 2**64 - 2**30])
    file = tmp_path / "profile.tar"
    file.write_bytes(jit.tar({"perf.data": recording.encode(), "perf-7.map": b"30000 10 one\n30000 10 two\n"}))

    told = offline.json("inspect", file)["profile_gaps"]
    expected = [
        ("12% of the samples lack a name", "no build id for /lib/libplain.so;", "--buildid-mmap"),
        ("30% of the samples lack a name", "needed for /bin/<program>;", "`tracedock symbols add`"),
        ("9% of the samples lack a name", "JIT code of app;", "perf-PID.map"),
        ("6% of the samples lack a name", "JIT code of app;", "-k mono"),
        ("3% of the samples lack a name", "addresses in app;", "--mmap-pages"),
        ("12% of the samples lack callers", "recorded in app;", "--call-graph"),
    ]
    for sentence, parts in zip(told, expected, strict=True):
        assert sentence.startswith(parts[0])
        assert all(part in sentence for part in parts)
    assert told[0] in offline("inspect", file).stdout
    assert tracedock("ingest", file).stderr.splitlines() == [f"{file}: warning: {sentence}" for sentence in told]

    trace = db.value("SELECT trace_id FROM trace")
    page = tracedock("export", trace, "--format", "html")
    assert all(sentence in page.stderr for sentence in told)
    assert "30% of the samples lack a name: symbols are needed for /bin/&lt;program&gt;;" in page.stdout
    assert "lack" not in tracedock("export", trace, "--process", "swapper").stderr

    before = gaps(db, trace)
    tracedock("symbols", "add", program)
    assert before - gaps(db, trace) == {("name", "no_symbols", "/bin/<program>", 30)}
    assert gaps(db, trace) < before


def test_a_small_gap_is_only_stored(program, ingest, offline, db, tmp_path):
    file = tmp_path / "perf.data"
    file.write_bytes(profile(program, named=91, in_program=9).encode())
    assert offline.json("inspect", file)["profile_gaps"] == []
    assert gaps(db, ingest(file)) == {("name", "no_symbols", "/bin/<program>", 9)}


def test_the_gate_says_what_is_missing_and_that_the_sides_differ(program, ingest, tracedock, db):
    for run in range(3):
        ingest(profile(program, named=10, start=100 * run).encode(), "--build", "1", "--scenario", "draw")
        ingest(profile(program, named=6, in_program=4, start=100 * run).encode(), "--build", "2", "--scenario", "draw")

    def warnings():
        result = tracedock.json("gate", "--baseline", "1", "--candidate", "2", check=False)
        return [warning for warning in other_warnings(result) if " lack " in warning]

    differ, missing = warnings()
    assert "0% of the baseline's samples lack a name and 40% of the candidate's" in differ
    assert missing.startswith("""in the candidate's profiles of scenario "draw", 40% of the samples lack a name""")
    assert "/bin/<program>; run `tracedock symbols add`" in missing
    tracedock("symbols", "add", program)
    assert warnings() == []
    assert db.value("SELECT count(*) FROM store.trace WHERE row_counts ? 'profile_gap'") == 0


def test_only_a_gate_that_fails_asks_for_call_graphs(ingest, tracedock):
    for build, period in (1, 10**7), (2, 10**7), (3, 10**8):
        for run in range(5):
            recording = hiperf.Recording()
            recording.comm(7, 7, "app")
            main = recording.library([7], "/bin/app", 0x10000, ["main"])["main"]
            for time in range(50):
                recording.sample(1000 * build + 100 * run + time, 7, 7, [main], period=period + 1000 * run)
            ingest(recording.encode(), "--build", build)
    for candidate, verdict in (2, "pass"), (3, "regression"):
        result = tracedock.json("gate", "--baseline", "1", "--candidate", candidate, check=False)
        assert result["verdict"] == verdict
        assert any("lack callers" in warning for warning in result["warnings"]) == (verdict != "pass")


def test_the_gate_needs_no_detail_for_it(program, ingest, tracedock, db):
    for build in 1, 2:
        trace = ingest(profile(program, in_program=4, start=100 * build).encode(), "--build", build)
        db.execute(f"CALL store.delete_rows('{{{trace}}}', '{{blocks,rows}}')")
    result = tracedock.json("gate", "--baseline", "1", "--candidate", "2", check=False)
    for side in "baseline", "candidate":
        assert any(side in line and "100% of the samples lack a name" in line for line in result["warnings"])


@pytest.mark.plain_only
def test_real_recordings_without_build_ids_or_binaries(program, ingest, tracedock, db, tmp_path):
    def load(*flags):
        record_with_perf(tmp_path, "--call-graph", "dwarf,2048", *flags, program)
        return ingest(tmp_path / "perf.data")

    def causes(trace):
        return {cause for _, cause, path, _ in gaps(db, trace) if path == str(program)}

    plain, with_ids = load("-z"), load("-z", "--buildid-mmap")
    assert causes(plain) == {"no_build_id", "cut_no_build_id"}
    assert causes(with_ids) == {"no_symbols", "cut_no_binary"}
    tracedock("symbols", "add", program)
    assert causes(plain) == {"no_build_id", "cut_no_build_id"}
    assert causes(with_ids) == {"cut_no_binary"}
    assert "`tracedock reload`" in tracedock("export", with_ids).stderr
    tracedock("reload", tmp_path / "perf.data")
    assert causes(with_ids) == set()
