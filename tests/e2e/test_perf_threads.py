"""The folder that `perf record --threads` writes, checked against perf itself."""

import os
import shutil
import subprocess
from collections import Counter

import pytest

from support.recordings import perf_recording


@pytest.fixture(scope="module", params=[[], ["-z"]], ids=["plain", "zstd"])
def folder(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("threads") / "perf.data"
    work = "for i in 1 2 3; do head -c 20000000 /dev/zero | cksum & done; wait"
    record = ["perf", "record", "-q", "-N", "--no-bpf-event", "--threads", *request.param, "-e", "cpu-clock"]
    if subprocess.run([*record, "-o", path, "sh", "-c", work], capture_output=True, check=False).returncode:
        pytest.skip("perf cannot record here")
    return path


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


@pytest.mark.parametrize("archive", [None, "gztar", "zip"])
def test_it_has_the_samples_of_perf_script(folder, archive, ingest, db, tmp_path):
    ingest(shutil.make_archive(tmp_path / "packed", archive, folder.parent, folder.name) if archive else folder)
    script = ["perf", "script", "-i", folder, "--ns", "-F", "comm,tid,time,period"]
    lines = [line.split() for line in subprocess.check_output(script, text=True).splitlines()]
    expected = sorted((int(ts.strip(":").replace(".", "")), int(tid), int(period)) for _, tid, ts, period in lines)
    samples = db.rows("SELECT ts, tid, event_count FROM perf_sample ORDER BY id")
    assert sorted(samples) == expected
    assert [ts for ts, _, _ in samples] == [ts for ts, _, _ in expected]
    by_name = dict(db.rows("SELECT process, samples FROM profile_process"))
    assert by_name["cksum"] == Counter(line[0] for line in lines)["cksum"] > 0


def test_a_copy_of_the_folder_is_a_duplicate(folder, copy, pipeline):
    os.utime(copy / "data.0", (1, 1))
    (copy / "data").chmod(0o644)
    (copy / ".DS_Store").write_text("a file manager's")
    pipeline.worker()
    first, second = pipeline.upload(folder, "--wait"), pipeline.upload(copy, "--wait")
    assert (first["status"], second["status"]) == ("loaded", "duplicate")
    inspected = pipeline.run.json("inspect", folder)
    assert (first["sha256"], first["events"]) == (inspected["sha256"], inspected["events"])
    assert pipeline.run("export", folder).stdout


def test_what_is_not_the_whole_folder_is_refused(copy, offline, tmp_path):
    def refusal(path, *flags):
        error = offline.json("inspect", path, *flags, check=False)["error"]
        return f"{error['code']}: {error['message']}"

    assert "`perf record --threads`" in refusal(copy / "data")
    assert "give the whole folder" in refusal(copy / "data")
    assert refusal(copy, "--max-blob-size", 1000).startswith("too_large")
    with (copy / "data.0").open("ab") as part:
        part.write(b"\x09\0\0\0\0\0\x40\0")
    assert refusal(copy).startswith("malformed: data.0")
    (copy / "data.0").rename(copy / "data.9999")
    assert "lacks data.0" in refusal(copy)
    (copy / "data").write_bytes(perf_recording(5))
    assert "several files" in refusal(copy)
    (copy / "data").unlink()
    (copy / "data.0").write_bytes(perf_recording(5))
    assert "several files" in refusal(shutil.make_archive(tmp_path / "parts", "tar", copy))
