"""The systemd units. No test runs under systemd, so their command lines run directly."""

import re
import shlex
import shutil
from string import Template

import pytest

from support.deployment import PUBLIC_URL, Launch, Ports, Site, run
from support.program import BINARY
from support.stack import ROOT
from support.tools import tool

pytestmark = pytest.mark.plain_only

UNITS = ROOT / "deploy/systemd"
ARCHIVE = ROOT / "deploy/archive.conf"
WITH_ARCHIVE = ("tracedock-worker@.service", "tracedock-server.service", "tracedock-maintain.service")


def values(unit, key):
    return re.findall(rf"^{key}=(.*)", unit.read_text().replace("\\\n", " "), re.MULTILINE)


def test_systemd_accepts_the_units_and_rates_them_confined(tmp_path):
    """systemd finds the program only in the system's folders, so the copies name it in full."""
    shutil.copytree(UNITS, tmp_path, dirs_exist_ok=True)
    for unit in tmp_path.glob("*.service"):
        unit.write_text(unit.read_text().replace("ExecStart=tracedock ", f"ExecStart={BINARY} "))
    for name in WITH_ARCHIVE:
        (tmp_path / f"{name}.d").mkdir()
        shutil.copy(ARCHIVE, tmp_path / f"{name}.d")
    units = [*tmp_path.glob("*.service"), *tmp_path.glob("*.timer")]
    assert len(units) == 7
    # It only warns of a misspelt key.
    assert "tracedock" not in run(tool("systemd-analyze"), "verify", "--man=no", *units).stderr
    # Exposure is rated out of 100; a unit without the shared drop-in gets over 90.
    run(tool("systemd-analyze"), "security", "--offline=yes", "--threshold=20", *tmp_path.glob("*.service"))


@pytest.mark.long
def test_the_units_command_lines_work(own_stack, pipeline, tmp_path):
    site, ports = Site(own_stack), Ports.free()
    environment_file = {name: value for name, value in pipeline.run.settings.items() if "DATABASE" not in name}
    environment_file |= {
        "TRACEDOCK_PUBLIC_URL": PUBLIC_URL,
        "SERVER_LISTEN": f"127.0.0.1:{ports.server}",
        "SERVER_MONITOR_PORT": str(ports.monitor),
    }
    (folder,) = values(ARCHIVE, "ReadWritePaths")
    archive = dict(line.replace(folder, str(tmp_path)).split("=", 1) for line in values(ARCHIVE, "Environment"))

    def launch(unit):
        credentials = tmp_path / unit.stem
        credentials.mkdir()
        for name, text in (line.split(":", 1) for line in values(unit, "SetCredential")):
            (credentials / name).write_text(text)
        for login in re.findall(r"^LoadCredential=url:/etc/tracedock/(\w+)\.url$", unit.read_text(), re.MULTILINE):
            (credentials / "url").write_text(site.url(login) + "\n")
        variables = dict(line.split("=", 1) for line in values(unit, "Environment")) | environment_file
        (line,) = values(unit, "ExecStart")
        line = Template(line).substitute(variables, CREDENTIALS_DIRECTORY=credentials, CACHE_DIRECTORY=tmp_path)
        env = environment_file | archive if unit.name in WITH_ARCHIVE else environment_file
        return Launch(shlex.split(line.replace("%i", str(ports.worker)))[1:], env)

    site.check({each.args[0]: each for each in map(launch, UNITS.glob("*.service"))}, ports, pipeline, tmp_path)
