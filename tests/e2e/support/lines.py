"""Builds programs with debug information, and asks other tools for their lines."""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

PROGRAMS = Path(__file__).parents[1] / "programs"

# Outermost first: each function's file and line.
Lines = list[tuple[str | None, int | None]]


def run(*command: object, stdin: str | None = None) -> str:
    done = subprocess.run([str(part) for part in command], input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(source: str, program: Path, *flags: str, compiler: str = "g++") -> Path:
    """At -O2 and without frame pointers, which Go always keeps."""
    if source.endswith(".go"):
        # Before Go 1.24 a program has a build id only if it is given one.
        command = ["go", "build", f"-ldflags=-B=0x{str(program).encode().hex()[-40:]:0>40}"]
    elif source.endswith(".rs"):
        command = ["rustc", "-g", "-Copt-level=2", "-Cforce-frame-pointers=no", "-Clink-arg=-Wl,--build-id"]
    else:
        command = [compiler, "-g", "-O2", "-fomit-frame-pointer", "-Wl,--build-id"]
    run(*command, *flags, "-o", program, PROGRAMS / source)
    return program


def build_id(path: Path) -> str:
    return str(re.findall(r"Build ID: (\w+)", run("readelf", "-n", path))[0])


def code_segment(path: Path) -> tuple[int, int, int]:
    """Its offset, address and size."""
    [found] = re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", run("readelf", "-lW", path))
    return int(found[0], 16), int(found[1], 16), int(found[2], 16)


def addr2line(path: Path, addresses: Iterable[int], tool: str = "addr2line") -> dict[int, Lines]:
    answers = {}
    text = run(tool, "-a", "-i", "-e", path, stdin="".join(f"{address:#x}\n" for address in addresses))
    for answer in re.split(r"^0x", text, flags=re.M)[1:]:
        address, *places = answer.splitlines()
        split = [place.split(" (discriminator")[0].rsplit(":", 1) for place in reversed(places)]
        answers[int(address, 16)] = [place_of(file, int(line.replace("?", "0"))) for file, line in split]
    return answers


def place_of(file: str | None, line: int | None) -> tuple[str | None, int | None]:
    """Without a line, addr2line takes a file from the symbol table. Tools join relative folders differently."""
    if not (file and line):
        return None, None
    return str(Path(file).resolve()) if file.startswith("/") else Path(file).name, line
