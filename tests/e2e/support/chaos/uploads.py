"""Good, repeated and damaged synthetic traces, and what should become of each."""

import hashlib
import random
from pathlib import Path

from support.kafka import Pipeline
from tracegen import container, ftrace

# A file, with the SHA-256 of a good trace or the code of a damaged one.
Upload = tuple[Path, str]


def synthetic_trace(rng: random.Random, padding: int = 0) -> bytes:
    """Switches and slices that no other trace has. Padding, which cannot be compressed, makes it go in chunks."""
    tasks = [ftrace.Task(tid=100 + i, pid=100, name=f"thread-{i}") for i in range(4)]
    events, ts, running = [], 1_000, tasks[0]
    for _ in range(rng.randrange(20, 200)):
        following = rng.choice([task for task in tasks if task is not running])
        events += [
            ftrace.begin(ts, running, f"work-{rng.getrandbits(32)}"),
            ftrace.end(ts + rng.randrange(1, 900), running),
            ftrace.switch(ts + 900, running, following),
        ]
        ts, running = ts + 1_000, following
    return container.htrace(ftrace.record(events), container.record("padding-plugin", rng.randbytes(padding)))


class Files:
    def __init__(self, rng: random.Random, pipeline: Pipeline) -> None:
        self.rng, self.pipeline = rng, pipeline
        self.good: dict[str, Path] = {}  # by SHA-256

    def good_file(self, padding: int = 0) -> Upload:
        trace = synthetic_trace(self.rng, padding)
        digest = hashlib.sha256(trace).hexdigest()
        self.good[digest] = self.pipeline.file(trace)
        return self.good[digest], digest

    def repeated_file(self) -> Upload:
        digest = self.rng.choice(list(self.good))
        return self.good[digest], digest

    def damaged_file(self) -> Upload:
        trace = synthetic_trace(self.rng, self.rng.choice([0, 0, 1_000_000]))
        content, code = self.rng.choice(
            [
                (trace[: -self.rng.randrange(1, 500)], "truncated"),
                (b"\x01" * 2000 + trace, "unknown_format"),
                (container.htrace(container.record(ftrace.PLUGIN, b"\x12\xff\x7f" + trace)), "malformed"),
            ]
        )
        return self.pipeline.file(content), code

    def batch(self, size: int) -> list[Upload]:
        """At least one of each kind, and a good one of three chunks."""
        files = [self.good_file(2_000_000), self.good_file(), self.good_file()]
        files += [self.repeated_file(), self.damaged_file()]
        while len(files) < size:
            kind = self.rng.choice([self.good_file, self.good_file, self.repeated_file, self.damaged_file])
            files.append(kind())
        self.rng.shuffle(files)
        return files
