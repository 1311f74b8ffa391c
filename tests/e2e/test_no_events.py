"""A file that loads with no event says why."""

import pytest

from tracegen import container, hiperf, perfetto


def profile(lost=0):
    recording = hiperf.Recording()
    recording.comm(7, 7, "app")
    if lost:
        recording.lost(lost)
    return recording.encode()


EMPTY = {
    "took no sample": profile(),
    "lost every event": profile(lost=5),
    "only headers": b"# tracer: nop\n#\n# entries-in-buffer/entries-written: 0/0   #P:4\n#\n",
    "future-plugin": container.htrace(container.record("future-plugin", b"\x08\x01")),
    "nothing was recorded": perfetto.packet(89, {1: 7, 2: 7}),  # the trace's uuid
    "android_log": perfetto.packet(39, {}) * 2 + perfetto.packet(39, {}, dropped=True),
}


@pytest.mark.parametrize("reason", EMPTY)
def test_the_reason_is_shown_and_stored(reason, tracedock, db, tmp_path):
    path = tmp_path / "trace"
    path.write_bytes(EMPTY[reason])
    for command in ["inspect", "ingest"]:
        assert reason in tracedock(command, path).stdout
        assert reason in tracedock.json(command, path)["no_events"]
    assert [reason in why for why in db.column("SELECT subject FROM quality WHERE kind = 'no_events'")] == [True]


def test_upload_shows_it(pipeline):
    pipeline.worker()
    printed = pipeline.run("upload", pipeline.file(profile()), "--wait").stdout
    assert "no events: the profiler took no sample" in printed


def test_a_trace_with_events_has_none(ingest):
    recording = hiperf.Recording()
    recording.sample(1, 7, 7, [0x1000])
    outcome = ingest.result(recording.encode())
    assert "no_events" not in outcome
    assert outcome["quality"]["no_events"] == 0
