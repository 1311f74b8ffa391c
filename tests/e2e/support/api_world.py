"""One of everything that a route can name, in one project of a server."""

from pathlib import Path
from urllib.parse import quote

from support.history import trace
from support.openapi import Operation
from support.server import Server

PROJECT = "gallery"
BASELINE, CANDIDATE = "gallery-41", "gallery-42"


def measure(server: Server, folder: Path, build: str, draw_ms: float, *flags: object) -> list[Path]:
    """Loads three new synthetic runs."""
    first = server.db.value("SELECT count(*) FROM upload")
    paths = [folder / f"{serial}.txt" for serial in range(first, first + 3)]
    for serial, path in enumerate(paths, first):
        path.write_bytes(trace(serial, {"draw": draw_ms}))
    server.run("ingest", *paths, "--build", build, "--scenario", "scroll", *flags)
    return paths


def populate(server: Server, folder: Path, archive: Path) -> dict[str, str]:
    """Gives a value for each parameter of a path."""
    for build, draw_ms in (BASELINE, 100), (CANDIDATE, 150):
        measure(server, folder, build, draw_ms, "--project", PROJECT, "--branch", "main", "--archive", archive)
    server.db.execute("ALTER TABLE store.verdict ALTER verdict_id RESTART WITH 70001")  # on no page by chance
    verdict = server.run.json("gate", "--baseline", BASELINE, "--candidate", CANDIDATE, check=False)
    upload_id, trace_id = server.db.one("SELECT upload_id, trace_id FROM upload ORDER BY trace_id LIMIT 1")
    return {
        "upload_id": upload_id,
        "trace_id": str(trace_id),
        "verdict_id": str(verdict["verdict_id"]),
        "metric": verdict["metrics"][0]["name"],
    }


def address(operation: Operation, subjects: dict[str, str]) -> str:
    return operation.path.format(**{name: quote(value, safe="") for name, value in subjects.items()})
