"""What the tests of unwinding share."""

import subprocess
from typing import Any

from support.database import Database


def run(*command: object) -> str:
    return subprocess.run([str(part) for part in command], check=True, capture_output=True, text=True).stdout


def stacks(db: Database, trace: int, column: str, condition: str = "true") -> list[list[Any]]:
    """For each sample in order, a column of its frames, outermost first."""
    chains: dict[int, list[Any]] = dict(
        db.rows(
            f"SELECT callchain_id, array_agg({column} ORDER BY depth) FROM perf_callchain"
            f" WHERE trace_id = {trace} AND {condition} GROUP BY 1"
        )
    )
    ids = db.column(f"SELECT callchain_id FROM perf_sample WHERE trace_id = {trace} ORDER BY id")
    return [chains.get(chain, []) for chain in ids]


def cut_stacks(db: Database, trace: int) -> dict[str, int]:
    return dict(db.rows(f"SELECT subject, count FROM quality WHERE trace_id = {trace} AND kind = 'cut_stacks'"))
