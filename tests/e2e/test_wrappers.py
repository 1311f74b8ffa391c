"""A compressed trace gives the rows of the plain one, and a damaged or hostile wrapper a named error."""

import gzip
import hashlib
import io
import subprocess
import tarfile
import zipfile
import zlib

import pytest

from support.expected import quality, stored_rows
from support.recordings import perf_recording
from tracegen import container

PLAIN = perf_recording(50)
GZIP = gzip.compress(PLAIN)


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def tarred(data, name="run/perf.data", dialect=tarfile.PAX_FORMAT):
    member = tarfile.TarInfo(name)
    member.size = len(data)
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz", format=dialect) as archive:
        archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


ZSTD, ZIP = zstd(PLAIN), zipped({"perf.data": PLAIN})

WRAPPED = {
    "gzip": GZIP,
    "gzip in two members, padded": gzip.compress(PLAIN[:100]) + gzip.compress(PLAIN[100:]) + bytes(512),
    "gzip twice": gzip.compress(GZIP),
    "gzip as a section": container.hiperf_section(GZIP),
    "zlib": zlib.compress(PLAIN),
    "zlib, fastest": zlib.compress(PLAIN, 1),
    "zlib after progress": b"capturing trace...\nTRACE:\n" + zlib.compress(PLAIN),
    "zlib through a terminal": (b"TRACE:\n" + zlib.compress(PLAIN, 0)).replace(b"\n", b"\r\n"),
    "zlib through a terminal on Windows": (b"TRACE:\n" + zlib.compress(PLAIN, 0)).replace(b"\n", b"\r\r\n"),
    "zstd": ZSTD,
    "zstd, padded": ZSTD + bytes(512),
    "zstd in two frames": zstd(PLAIN[:100]) + zstd(PLAIN[100:]),
    "zip": ZIP,
    "zip, stored": zipped({"perf.data": PLAIN}, zipfile.ZIP_STORED),
    "zip from macOS": zipped({"run/": b"", "run/性能.data": PLAIN, "__MACOSX/run/._x": b"x", ".DS_Store": b"x"}),
    "zip from macOS, in Chinese": zipped({"启动.data": PLAIN, "__MACOSX/._启动.data": b"x"}),
    "zip from Windows": zipped({"run/perf.data": PLAIN, "run/desktop.ini": b"x", "run/Thumbs.db": b"x"}),
    "tar.gz": tarred(PLAIN),
    "tar, a name of 100 bytes": tarred(PLAIN, "a" * 100, tarfile.GNU_FORMAT),
    "tar, a longer name": tarred(PLAIN, "启动" * 30),
    "tar, a name like zlib's magic": tarred(PLAIN, "x^2.data"),
}


def test_same_rows(ingest, db):
    rows = stored_rows(db, ingest(PLAIN))
    for case, data in WRAPPED.items():
        assert stored_rows(db, ingest(data, "--sha256", hashlib.sha256(data).hexdigest())) == rows, case


MARKERS = b"""# tracer: nop
app-200 [000] ...1 100.000000: tracing_mark_write: B|200|draw
app-200 [000] ...1 100.004000: tracing_mark_write: E
"""


@pytest.mark.parametrize(
    "pack",
    [lambda data: b"capturing trace... done\nTRACE:\n" + zlib.compress(data), gzip.compress, zstd],
    ids=["atrace -z", "gzip", "zstd"],
)
def test_console_text_after_the_stream_is_counted(ingest, db, pack):
    ingest(pack(MARKERS) + b"\nshell: exit status 0\n")
    assert db.value("SELECT events FROM trace") == 2
    assert quality(db, "skipped_bytes") == {"after the compressed data": 22}


def nested(data, layers):
    return nested(gzip.compress(data), layers - 1) if layers else data


DAMAGED = {
    "gzip cut": (GZIP[:-5], "truncated"),
    "gzip checksum": (GZIP[:-8] + bytes(4) + GZIP[-4:], "malformed"),
    "gzip, a second member without its magic": (GZIP + b"??" + GZIP[2:], "malformed"),
    "gzip, a second member cut": (GZIP + GZIP[:1], "truncated"),
    "zlib checksum, then text": (zlib.compress(PLAIN)[:-4] + b"exit status 0", "malformed"),
    "zstd, a second frame without its magic": (ZSTD + b"????" + ZSTD[4:], "malformed"),
    "gzip of nothing": (gzip.compress(b""), "unknown_format"),
    "zlib cut": (zlib.compress(PLAIN)[:-5], "truncated"),
    "zstd cut": (ZSTD[:-5], "truncated"),
    "zstd checksum": (ZSTD[:-4] + bytes(4), "malformed"),
    "zip cut": (ZIP[: len(ZIP) // 2], "truncated"),
    "zip checksum": (ZIP.replace(zlib.crc32(PLAIN).to_bytes(4, "little"), b"\1" * 4), "malformed"),
    "zip of two traces": (zipped({"a": PLAIN, "b": PLAIN}), "unknown_format"),
    "nested too deep": (nested(PLAIN, 5), "too_large"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_damage(offline, tmp_path, case):
    data, code = DAMAGED[case]
    (tmp_path / "trace").write_bytes(data)
    assert offline.json("inspect", tmp_path / "trace", check=False)["error"]["code"] == code


BOMBS = {
    "gzip": lambda: gzip.compress(bytes(1 << 20)) * 4096,  # 4 GiB
    "gzip twice": lambda: gzip.compress(BOMBS["gzip"]()),
    "zstd": lambda: zstd(bytes(1 << 20)) * 4096,
    "zip": lambda: zipped({"zeros": bytes(100 << 20)}),
}


@pytest.mark.parametrize("case", BOMBS)
def test_a_bomb_is_refused_before_it_is_unpacked(offline, tmp_path, case):
    (tmp_path / "bomb").write_bytes(BOMBS[case]())
    done = offline.json("inspect", tmp_path / "bomb", "--max-blob-size", "128MiB", check=False)
    assert done["error"]["code"] == "too_large"
    assert "--max-expansion" in done["error"]["message"]
