"""Most tests of the gate load only two builds, and so get a warning that is not their subject."""

from typing import Any


def other_warnings(result: Any) -> list[str]:
    return [warning for warning in result["warnings"] if not warning.startswith("too little history")]
