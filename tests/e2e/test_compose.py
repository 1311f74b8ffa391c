"""The Compose file and the Dockerfile. No test has a Docker engine, so the services' settings run on the host."""

import json
import os
import re
import subprocess

import pytest

from support.database import Database
from support.deployment import PASSWORDS, PUBLIC_URL, Launch, Ports, Site, run
from support.stack import ROOT
from support.tools import tool

pytestmark = pytest.mark.plain_only

FOR_THE_SERVER = {
    "COMPOSE_PROFILES": "server",
    "SERVER_PASSWORD": PASSWORDS["SERVER_PASSWORD"],
    "PUBLIC_URL": PUBLIC_URL,
}
VARIABLES = {**PASSWORDS, "POSTGRES_PASSWORD": "superuser", "GRAFANA_PASSWORD": "admin", "DETAIL_DAYS": "14"}
VARIABLES |= FOR_THE_SERVER
OURS = ("migrate", "worker", "server", "maintain", "detect")


def config_command():
    file = ROOT / "deploy/compose.yaml"
    return [tool("docker-compose"), "--file", file, "--env-file", os.devnull, "config", "--format", "json"]


@pytest.fixture(scope="module")
def services():
    done = run(*config_command(), env=VARIABLES)
    assert done.stderr == ""
    return json.loads(done.stdout)["services"]


def test_no_password_has_a_default():
    for name in (name for name in VARIABLES if name.endswith("_PASSWORD") and name not in FOR_THE_SERVER):
        done = subprocess.run(config_command(), env={**VARIABLES, name: ""}, capture_output=True, text=True)
        assert done.returncode != 0 and name in done.stderr


def test_an_env_file_from_before_the_server_starts_all_the_rest(services):
    done = run(*config_command(), env={name: VARIABLES[name] for name in VARIABLES.keys() - FOR_THE_SERVER.keys()})
    earlier = json.loads(done.stdout)["services"]
    assert (done.stderr, set(earlier)) == ("", set(services) - {"server"})
    assert earlier["postgres"]["environment"]["SERVER_PASSWORD"] == ""  # so there is no such login


def test_the_server_finds_a_webhooks_secret_where_it_is_mounted(services):
    assert services["server"]["environment"]["TRACEDOCK_WEBHOOK_SECRET_FILE"] == ""
    webhook = {"WEBHOOK_URL": "https://bot.example/hook", "WEBHOOK_SECRET_FILE": "/etc/hook.secret"}
    server = json.loads(run(*config_command(), env=VARIABLES | webhook).stdout)["services"]["server"]
    mounted = {volume["target"]: volume.get("source") for volume in server["volumes"]}
    assert mounted[server["environment"]["TRACEDOCK_WEBHOOK_SECRET_FILE"]] == webhook["WEBHOOK_SECRET_FILE"]
    assert server["environment"]["TRACEDOCK_WEBHOOK_URL"] == webhook["WEBHOOK_URL"]


def test_ports_stay_on_loopback_and_mounted_files_exist(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    volumes = [volume for service in services.values() for volume in service.get("volumes", [])]
    sources = [volume["source"] for volume in volumes if volume["type"] == "bind"]
    assert sources and all(map(os.path.exists, sources))


def test_grafana_gets_each_variable_that_its_provisioning_reads(services):
    source = (ROOT / "deploy/grafana/provisioning/datasources/tracedock.yaml").read_text()
    given = {name for name in services["grafana"]["environment"] if name.startswith("TRACEDOCK_")}
    assert given == set(re.findall(r"\$(TRACEDOCK_\w+)", source))


def test_the_image_spools_and_archives_on_volumes_as_the_charts_user(services):
    final_stage = (ROOT / "deploy/Dockerfile").read_text().rpartition("\nFROM ")[2]
    for service in (services["worker"], services["server"], services["maintain"]):
        spool, archive, *_ = service["volumes"]
        assert f"ENV TRACEDOCK_SPOOL_DIR={spool['target']}\n" in final_stage
        assert (archive["source"], archive["target"]) == ("archive", service["environment"]["TRACEDOCK_ARCHIVE"])
        assert f"-o tracedock -g tracedock {spool['target']} {archive['target']}\n" in final_stage
    user = re.search(r"^USER (\d+):", final_stage, re.MULTILINE)[1]
    assert f"runAsUser: {user}\n" in (ROOT / "helm/values.yaml").read_text()
    assert all(services[name]["read_only"] and services[name]["cap_drop"] == ["ALL"] for name in OURS)


def test_the_services_settings_and_roles_work(services, own_stack, pipeline, tmp_path):
    site, ports = Site(own_stack, services["postgres"]["environment"]), Ports.free()
    assert "INSIDE://kafka:19092," in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    own_topics = {"TRACEDOCK_TOPIC_PREFIX": pipeline.prefix, "TRACEDOCK_GROUP": pipeline.prefix}
    on_this_host = {
        "@postgres/": f"@{site.address}/",
        "kafka:19092": pipeline.brokers,
        'MONITOR_LISTEN": "0.0.0.0:9464': f'MONITOR_LISTEN": "127.0.0.1:{ports.monitor}',
        "0.0.0.0:9464": f"127.0.0.1:{ports.worker}",
        f"0.0.0.0:{services['server']['ports'][0]['target']}": f"127.0.0.1:{ports.server}",
        "/var/lib/tracedock-archive": str(tmp_path),
    }

    def launch(service):
        args = service["command"] or re.search(r"while tracedock ([^;]+);", service["entrypoint"][-1])[1].split()
        env = json.dumps(service["environment"])
        for inside, outside in on_this_host.items():
            env = env.replace(inside, outside)
        return Launch(args, {**json.loads(env), **own_topics})

    site.check({each.args[0]: each for each in (launch(services[name]) for name in OURS)}, ports, pipeline, tmp_path)

    login = "{TRACEDOCK_GRAFANA_USER}:{TRACEDOCK_GRAFANA_PASSWORD}@{0}/{TRACEDOCK_GRAFANA_DATABASE}"
    grafana = Database("postgresql://" + login.format(site.address, **services["grafana"]["environment"]))
    assert grafana.value("SELECT count(*) FROM trace") == 2
    grafana.close()
