"""Everything that the program links is listed in cmake/copyright, under a licence that keeps it out of the GPL.

Before you list something, read the heads of its source files: a package's summary can be wrong either way. Debian's
calls all of libiberty LGPL, and its C++ demangler is GPL with an exception.
"""

import re
import subprocess
from pathlib import Path

import pytest

from support.program import BINARY

pytestmark = pytest.mark.plain_only

COPYRIGHT = Path(__file__).parents[2] / "cmake/copyright"
REVIEWED = dict(re.findall(r"^  (\S+) +(.+)$", COPYRIGHT.read_text(), re.MULTILINE))

PERMISSIVE = {
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "curl",
    "ISC",
    "MIT",
    "PostgreSQL",
    "Zlib",
}
LESSER = {"LGPL-2.0-or-later", "LGPL-2.1-or-later", "LGPL-3.0-or-later"}
LINKING_EXCEPTIONS = (" WITH GCC-exception-3.1", " WITH unlimited linking")


def test_no_listed_licence_puts_the_program_under_the_gpl():
    assert "libpq" in REVIEWED
    for name, licence in REVIEWED.items():
        assert licence in PERMISSIVE | LESSER or licence.endswith(LINKING_EXCEPTIONS), name


def test_every_shared_library_is_listed():
    dynamic = subprocess.run(["readelf", "--dynamic", BINARY], check=True, capture_output=True, text=True).stdout
    needed = re.findall(r"\(NEEDED\).*\[(.+)\.so\b", dynamic)
    # The loader is named after the processor.
    libraries = {"ld-linux" if name.startswith("ld-linux") else name for name in needed}
    assert "libpq" in libraries
    assert libraries - REVIEWED.keys() == set()


def test_everything_taken_from_a_static_library_is_listed():
    link_map = (Path(BINARY).parent / "tracedock.map").read_text()
    members = set(re.findall(r"([\w.+-]+\.a)\(([^)]+)\)", link_map))
    assert ("libiberty.a", "cp-demangle.o") in members
    foreign = {f"{archive}({member})" for archive, member in members if not is_ours_or_listed_whole(archive)}
    assert foreign - REVIEWED.keys() == set()


def is_ours_or_listed_whole(archive):
    return archive.startswith("libtd_") or archive in REVIEWED
