"""Finds the programs that tests/tools.sh installs."""

import os
import shutil
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
SCHEMATHESIS = CACHE / "tracedock/schemathesis/bin/schemathesis"
FOLDERS = f"{CACHE}/tracedock/tools/bin:{CACHE}/tracedock/tools-powershell/bin"
POSTGRES_18 = (Path("/var/cache") if os.geteuid() == 0 else CACHE) / "tracedock/postgresql/bin"


def tool(name: str) -> str:
    """Its path. Without it the test skips."""
    found = shutil.which(name, path=FOLDERS) or shutil.which(name)
    return found or pytest.skip(f"{name} is absent; see tests/tools.sh")
