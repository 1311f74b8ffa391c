"""What `cmake --install` and the Debian package hold, and that it works away from the checkout."""

import os
import re

import pytest

from support.deployment import check_main_job, run
from support.program import BINARY

pytestmark = pytest.mark.plain_only

BUILD = BINARY.parent
FILES = [
    "bin/tracedock",
    "lib/systemd/system/tracedock-.service.d/10-common.conf",
    "lib/systemd/system/tracedock-server.service",
    "lib/systemd/system/tracedock-worker@.service",
    "share/doc/tracedock/copyright",
    "share/doc/tracedock/docs/commands.md",
    "share/man/man1/tracedock.1.gz",
    "share/tracedock/archive.conf",
    "share/tracedock/grafana/dashboards/fleet.json",
    "share/tracedock/hooks/record.ps1",
    "share/tracedock/hooks/record.sh",
    "share/tracedock/logins.sql",
    "share/tracedock/prometheus/alerts.yml",
    "share/tracedock/recipes/cpu.json",
]


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_installed_man_page_has_every_command_and_flag(offline, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    assert [name for name in FILES if not (tmp_path / name).is_file()] == []
    assert os.access(tmp_path / "share/tracedock/hooks/record.sh", os.X_OK)

    environment = {**os.environ, "MANWIDTH": "250", "LC_ALL": "C"}
    page = run("man", "--warnings=w", "--local-file", tmp_path / "share/man/man1/tracedock.1.gz", env=environment)
    assert page.stderr == ""
    commands = re.findall(r"^  ([a-z]+) ", offline("--help").stdout, re.MULTILINE)
    assert {"worker", "gate"} < set(commands)
    for command in commands:
        text = offline(command, "--help").stdout
        assert re.search(r"^Usage: (.*)", text, re.MULTILINE)[1] in page.stdout
        for flag, variable in re.findall(r"^  (-\S+) .*(\$TRACEDOCK_\w+)$", text, re.MULTILINE):
            assert re.search(rf"^ +{flag} .*\({re.escape(variable)}\)", page.stdout, re.MULTILINE), flag
    assert "Largest trace (default: 8GiB)." in page.stdout


@pytest.mark.long
def test_the_debian_package_runs_the_main_job(pipeline, empty_db, tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("tracedock_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert {"libpq5", "librdkafka1"} < {entry.split()[0] for entry in depends.split(",")}
    run("dpkg-deb", "--extract", package, "root")
    assert [name for name in FILES if not (tmp_path / "root/usr" / name).is_file()] == []
    pages = (tmp_path / "root/usr/share/doc/tracedock").rglob("*.md")
    links = [page.parent / to for page in pages for to in re.findall(r"\]\(([./]*deploy/[^)#]*)", page.read_text())]
    assert links
    assert [link for link in links if not link.exists()] == []
    check_main_job(tmp_path / "root/usr/bin/tracedock", pipeline, empty_db)
