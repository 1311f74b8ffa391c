"""Packed blocks give back what went in, and the same as the wide blocks of format 1."""

import random
import subprocess

import pytest

from support.kafka import small_trace
from support.program import BINARY
from support.samples import FTRACE_TEXT, HTRACE, PERF
from tracegen import bulk

LARGEST = 2**63 - 1  # and -LARGEST is the least, since one less is the codec's NULL
BLOCK_ROWS, GROUP_ROWS = 2000, 128
PROBE = {
    "ts": "bigint",
    "dur": "bigint",
    "big": "bigint",
    "medium": "integer",
    "small": "smallint",
    "flag": "boolean",
    "real": "double precision",
    "name": "text",
}
LIMITS = {"bigint": (-LARGEST, LARGEST), "integer": (-(2**31), 2**31 - 1), "smallint": (-(2**15), 2**15 - 1)}


def copy_blocks(*arguments, given=None):
    tool = BINARY.parent / "tests/copy_blocks/copy_blocks"
    return subprocess.run([tool, *map(str, arguments)], input=given, stdout=subprocess.PIPE, check=True).stdout


def integers(rng, count, least, greatest):
    """They fill a number of bits exactly, or need one more, and lie at either limit or between."""
    span = min(2 ** rng.choice([0, 1, 8, 31, 32, 45, 46, 56, 57, 64, rng.randrange(64)]) - rng.randrange(3), 2**64)
    span = max(0, min(span, greatest - least))
    low = rng.choice([least, greatest - span, -(span // 2) - span % 2, rng.randint(least, greatest - span)])
    shape = rng.choice(["even", "rising", "long tail", "few"])
    if shape == "long tail":
        offsets = [rng.randint(0, span) >> rng.randrange(span.bit_length() + 1) for _ in range(count)]
    elif shape == "few":
        offsets = rng.choices([rng.randint(0, span) for _ in range(rng.choice([2, 255, 256, 257]))], k=count)
    else:
        offsets = [rng.randint(0, span) for _ in range(count)]
    offsets[0], offsets[-1] = 0, span
    return [low + offset for offset in (sorted(offsets) if shape == "rising" else offsets)]


def column(rng, kind, count):
    if kind in LIMITS:
        values = integers(rng, count, *LIMITS[kind])
    else:
        distinct = range(rng.choice([1, 2, 255, 256, 257, 3 * count]))
        choices = {
            "boolean": [True, False],
            "double precision": [-0.0, 0.0, float("inf"), 5e-324, *(rng.uniform(-1e300, 1e300) for _ in distinct)],
            "text": ["", "NULL", '{"é,\\}', *(f"name {number}" * (1 + number % 3) for number in distinct)],
        }[kind]
        values = rng.choices(choices[: len(distinct)], k=count)
    nulls = rng.choice([0, 0, 0, 0.001, 0.5, 0.99, 1])
    gap = range(GROUP_ROWS, rng.choice([0, 0, 0, 2 * GROUP_ROWS]))
    return [None if row in gap or rng.random() < nulls else value for row, value in enumerate(values)]


def random_rows(rng, count):
    return list(zip(*(column(rng, kind, count) for kind in PROBE.values()), strict=True))


@pytest.fixture
def store_probe(db, ingest):
    """Packs rows into the table `probe`, in place of those it had, and gives their trace."""
    columns = [[name, kind, "A probe."] for name, kind in PROBE.items()]
    db.execute("CALL store.declare_table('probe', 'blocks', 'Probes.', %s)", columns)
    db.execute("SET jit = off")
    trace = ingest(small_trace("probe"))

    def cell(value):
        return r"\N" if value is None else str(int(value) if isinstance(value, bool) else value)

    def store(rows):
        stream = copy_blocks("packed", trace, given="".join("\t".join(map(cell, row)) + "\n" for row in rows).encode())
        db.execute("DELETE FROM store.probe")
        listed = f"trace_id, first_row, row_count, min_ts, max_end, {', '.join(PROBE)}, fields, codes"
        with db.connection.cursor().copy(f"COPY store.probe ({listed}) FROM STDIN (FORMAT binary)") as copy:
            copy.write(stream)
        return trace

    return store


def as_text(rows):
    """Sorted, and with -0.0 apart from 0.0."""
    return sorted(map(repr, rows))


def test_any_values_come_back_in_every_form(db, store_probe):
    rng, forms = random.Random(1), set()
    for last in (1, 2, GROUP_ROWS, GROUP_ROWS + 1, BLOCK_ROWS - 1):
        rows = [row for count in [BLOCK_ROWS] * 7 + [last] for row in random_rows(rng, count)]
        store_probe(rows)
        assert as_text(db.rows(f"SELECT {', '.join(PROBE)} FROM probe")) == as_text(rows)
        for place, name in enumerate(PROBE, 1):
            has = f"{name} IS NOT NULL, fields[{place}][1] IS NOT NULL, fields[{place}][3] IS NOT NULL"
            forms |= {(name, *form) for form in db.rows(f"SELECT {has} FROM store.probe")}
    # By whether there is an array, codes and a base.
    absent, wide, listed, offsets, groups = (0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 1), (1, 1, 1)
    expected = {(name, *form) for name in ("ts", "big", "real", "name") for form in (absent, wide, listed)}
    assert forms >= expected | {("ts", *groups), ("dur", *groups), ("big", *offsets), ("small", *offsets)}


def test_a_window_skips_no_group_that_it_needs(db, store_probe):
    rng, rows = random.Random(2), []
    for ts in sorted(rng.randrange(-(10**9), 10**9) for _ in range(2 * BLOCK_ROWS + GROUP_ROWS + 1)):
        dur = None if rng.random() < 0.001 else rng.getrandbits(rng.choice([0, 10, 18, 22, 26, 30]))
        rows.append((ts, dur))
    trace = store_probe([row + (None,) * (len(PROBE) - 2) for row in rows])
    for start, length in rng.sample(rows, 30):
        for low in (start, start + (length or 0) - 1):
            high = low + rng.choice([1, 10**6])
            expected = [(ts, dur) for ts, dur in rows if ts < high and (ts >= low or dur is None or ts + dur > low)]
            assert as_text(db.rows("SELECT ts, dur FROM probe_window(%s, %s, %s)", trace, low, high)) == as_text(
                expected
            )


def assert_wide_blocks_give_the_same(db, trace, path):
    blocks = [line.split(" ", 1) for line in copy_blocks("wide", path).decode().split("\n")[:-1]]
    tables = {table for table, _ in blocks}

    def digests():
        found = {}
        for table in tables:
            events = db.value("SELECT store.unpacked(%s, %s)", table, f"store.{table} WHERE trace_id = {trace}")
            row = "to_jsonb(event.*) - '{group_min_ts, group_max_end}'::text[]"
            found[table] = db.one(f"SELECT count(*), sum(jsonb_hash_extended({row}, 0)) FROM {events}")
        return found

    db.execute("SET jit = off")
    packed = digests()
    for table in tables:
        db.execute(f"DELETE FROM store.{table} WHERE trace_id = {trace}")
    for table, block in blocks:
        record = f"jsonb_populate_record(NULL::store.{table}, %s::jsonb || jsonb_build_object('trace_id', {trace}))"
        db.execute(f"INSERT INTO store.{table} SELECT * FROM {record}", block)
    assert digests() == packed
    return sum(count for count, _ in packed.values())


def test_wide_and_packed_blocks_of_a_synthetic_trace_agree(db, ingest, tmp_path):
    path = tmp_path / "bulk.htrace"
    bulk.write(path, events=8000)
    assert assert_wide_blocks_give_the_same(db, ingest(path), path) > 8000


@pytest.mark.long
@pytest.mark.plain_only
def test_wide_and_packed_blocks_of_every_sample_agree(db, ingest, samples):
    names = {*HTRACE, *FTRACE_TEXT, *(f"{name}.data" for name in PERF)}
    paths = [path for path in samples.glob("*/*") if path.name in names]
    assert len(paths) == len(names)
    assert sum(assert_wide_blocks_give_the_same(db, ingest(path), path) for path in paths) > 100_000
