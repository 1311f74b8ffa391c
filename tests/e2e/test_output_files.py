"""Every command that writes a named file treats links, pipes, devices and failures alike."""

import os
import resource
import stat
import tty
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.recordings import perf_recording


@pytest.fixture(params=["gate", "export"])
def write(request, tracedock, ingest, tmp_path):
    """`write(path)` has the command write a page there."""
    if request.param == "gate":
        rows = [f"{build},time,{value}\n" for build in "ab" for value in (100, 101, 102)]
        (tmp_path / "runs.csv").write_text("build,metric,value\n" + "".join(rows))
        command = ("gate", "--csv", tmp_path / "runs.csv", "--baseline", "a", "--candidate", "b", "--report")
    else:
        command = ("export", ingest(perf_recording()), "--format", "html", "--output")
    return lambda path, **options: tracedock(*command, str(path), **options)


@pytest.fixture
def page(write, tmp_path):
    write(tmp_path / "plain.html")
    content = (tmp_path / "plain.html").read_bytes()
    assert b"</html>" in content
    return content


def test_a_symlink_stays_and_its_target_is_written(write, page, tmp_path):
    (tmp_path / "pages").mkdir()
    link, target = tmp_path / "link", tmp_path / "pages/target"
    link.symlink_to("pages/hop")
    (tmp_path / "pages/hop").symlink_to("target")
    write(link)
    assert target.read_bytes() == page
    target.write_text("old")
    write(link)
    assert (link.readlink(), target.read_bytes()) == (Path("pages/hop"), page)

    (tmp_path / "loop").symlink_to("loop")
    assert write(tmp_path / "loop", check=False).returncode == 2
    assert (tmp_path / "loop").is_symlink()


def test_a_fifo_is_written_into(write, page, tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with ThreadPoolExecutor() as threads:
        # While our own writing end is open, the reader neither waits to open nor ends early.
        with fifo.open("r+b", buffering=0):
            reader = fifo.open("rb")
            received = threads.submit(reader.read)
            write(fifo)
        with reader:
            assert received.result() == page
    assert stat.S_ISFIFO(fifo.lstat().st_mode)


def test_a_device_is_written_into(write, page):
    controller, terminal = os.openpty()
    tty.setraw(terminal)
    with open(controller, "rb") as reader, ThreadPoolExecutor() as threads, open(terminal, "wb"):
        received = threads.submit(reader.read, len(page))
        write(os.ttyname(terminal))
        assert received.result(timeout=60) == page


def test_an_open_descriptor_keeps_what_it_has(write, page, tmp_path):
    with (tmp_path / "log").open("wb", buffering=0) as log:
        log.write(b"earlier\n")
        write(f"/dev/fd/{log.fileno()}", pass_fds=[log.fileno()])
    assert (tmp_path / "log").read_bytes() == b"earlier\n" + page


def test_a_regular_file_is_replaced_whole_or_not_at_all(write, page, tmp_path):
    (tmp_path / "pages").mkdir()
    path = tmp_path / "pages/page.html"
    path.write_text("old")
    path.chmod(0o640)

    def allow_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    # Python ignores SIGXFSZ. If the command inherits that, its write fails as on a full disk.
    failed = write(path, check=False, preexec_fn=allow_small_files, restore_signals=False)
    assert failed.returncode != 0
    assert f"cannot write {path}: File too large" in failed.stderr
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])

    with path.open() as earlier_reader:
        write(path)
        assert earlier_reader.read() == "old"
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (page, 0o640)
