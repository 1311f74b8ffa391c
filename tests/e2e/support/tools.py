"""Finds the programs that tests/tools.sh installs."""

import os
import shutil
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
FOLDER = CACHE / "tracedock/tools/bin"
SCHEMATHESIS = CACHE / "tracedock/schemathesis/bin/schemathesis"
POSTGRES_18 = (Path("/var/cache") if os.geteuid() == 0 else CACHE) / "tracedock/postgresql/bin"


def tool(name: str) -> str:
    """Its path. Without it the test skips."""
    return shutil.which(name, path=FOLDER) or shutil.which(name) or pytest.skip(f"{name} is absent; see tests/tools.sh")
