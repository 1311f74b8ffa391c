"""Holds the sources to the layout in docs/architecture.md. The linker cannot: static archives resolve any call.

Usage: tests/layout.py [ROOT]
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# A part may include itself and those on earlier lines. Parts on one line may not include each other.
LAYERS = [
    ["base"],
    ["proto", "schema"],
    ["codec/core"],
    ["codec/symbols"],
    ["codec/metrics"],
    ["codec/model"],
    ["codec/formats"],
    ["codec"],
    ["store"],
    ["transport"],
    ["recipe", "export"],
    ["gate"],
    ["worker"],
    ["server"],
    ["cli"],
]
RANKS = {part: rank for rank, parts in enumerate(LAYERS) for part in parts}

# What belongs to one part alone: a name for it, how it looks in C, and that part.
MONOPOLIES = [
    ("SQL text", re.compile(r'"\s*\(?(SELECT|INSERT INTO|UPDATE \S+ SET|DELETE FROM|CALL|SET LOCAL) '), "store"),
    ("libpq", re.compile(r"\bPQ[a-z]\w*\(|<libpq"), "store"),
    ("librdkafka", re.compile(r"<(librdkafka/)?rdkafka"), "transport"),
]

INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)[>"]', re.MULTILINE)


def part_of(path: PurePosixPath) -> str | None:
    """None for a file outside the layout, such as one in a new folder of the codec."""
    folders = path.parent.parts
    part = "/".join(folders[:2] if folders[:1] == ("codec",) else folders[:1])
    return part if part in RANKS else None


def sources(root: Path) -> Iterator[PurePosixPath]:
    """The C and C++ files of every folder that CMake builds into the product."""
    for folder in sorted(path.parent for path in root.glob("*/CMakeLists.txt")):
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".c", ".cpp", ".h"):
                yield PurePosixPath(path.relative_to(root))


def includes(root: Path, text: str) -> Iterator[PurePosixPath]:
    """The project's own headers, whichever brackets they stand in."""
    for bracket, name in INCLUDE.findall(text):
        if name.endswith(".pb-c.h"):
            yield PurePosixPath("proto", name)
        elif bracket == '"' or (root / name).is_file():
            yield PurePosixPath(name)


def include_fault(part: str, header: PurePosixPath) -> str | None:
    used = part_of(header)
    if used is None or ".." in header.parts:
        return f"includes {header}; give a header's path from the top of the checkout"
    if used != part and RANKS[used] >= RANKS[part]:
        return f"{part}/ may not include {header}"
    return None


def faults(root: Path) -> Iterator[str]:
    uses: dict[str, set[str]] = defaultdict(set)
    for source in sources(root):
        part = part_of(source)
        if part is None:
            yield f"{source}: its folder has no place in the layout"
            continue
        text = (root / source).read_text()
        for header in includes(root, text):
            if fault := include_fault(part, header):
                yield f"{source}: {fault}"
            elif header.parent != source.parent:
                uses[str(source.parent)].add(str(header.parent))
        for name, pattern, owner in MONOPOLIES:
            if part != owner and pattern.search(text):
                yield f"{source}: {name} belongs in {owner}/"
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as circle:
        yield f"folders include each other in a circle: {' -> '.join(reversed(circle.args[1]))}"


def main() -> int:
    found = list(faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]))
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
