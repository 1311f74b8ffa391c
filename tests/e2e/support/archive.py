"""An archive's objects, reached around the program."""

import hashlib
import uuid
from pathlib import Path

from support.s3 import ACCESS_KEY, SECRET_KEY, Seaweed

MARKS = ".tracedock-databases"


def name_of(original: bytes) -> str:
    digest = hashlib.sha256(original).hexdigest()
    return f"{digest[:2]}/{digest}.zst"


def s3_settings(endpoint: str, location: str, scratch: Path) -> dict[str, str]:
    (scratch / "secret").write_text(SECRET_KEY)
    return {
        "TRACEDOCK_ARCHIVE": f"s3://{location}",
        "TRACEDOCK_S3_ENDPOINT": endpoint,
        "TRACEDOCK_S3_ACCESS_KEY_ID": ACCESS_KEY,
        "TRACEDOCK_S3_SECRET_ACCESS_KEY_FILE": str(scratch / "secret"),
    }


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = {"TRACEDOCK_ARCHIVE": str(path)}

    def files(self) -> set[str]:
        """All but the databases' marks."""
        files = (file for file in self.path.rglob("*") if file.is_file() and file.parent.name != MARKS)
        return {str(file.relative_to(self.path)) for file in files}

    def get(self, name: str) -> bytes | None:
        return (self.path / name).read_bytes() if name in self.files() else None

    def put(self, name: str, content: bytes) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)

    def delete(self, name: str) -> None:
        (self.path / name).unlink()


class Bucket:
    """Under a prefix of its own, which has to be escaped in URLs and in XML."""

    def __init__(self, server: Seaweed, scratch: Path) -> None:
        self.server = server
        self._location = f"traces/a & é/{uuid.uuid4().hex}"
        self.settings = s3_settings(server.endpoint, self._location, scratch)

    def get(self, name: str) -> bytes | None:
        try:
            return self.server.get(f"{self._location}/{name}")
        except ConnectionError as error:
            if ": 404 " not in str(error):
                raise
            return None

    def put(self, name: str, content: bytes) -> None:
        self.server.put(f"{self._location}/{name}", content)

    def delete(self, name: str) -> None:
        self.server.delete(f"{self._location}/{name}")
