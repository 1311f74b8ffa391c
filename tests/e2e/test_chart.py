"""The Helm chart. No test has a cluster, so they read what it renders, and run its containers' settings on the host."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from support.deployment import LOGINS, PUBLIC_URL, Launch, Ports, Site, run
from support.s3 import ACCESS_KEY, SECRET_KEY, seaweed
from support.stack import ROOT
from support.tools import tool

pytestmark = pytest.mark.plain_only

CHART = ROOT / "helm"
SERVER = {"enabled": True, "ingress": {"enabled": True, "host": "farm.invalid", "tlsSecret": "farm-tls"}}
EVERYTHING = {
    "server": SERVER | {"publicUrl": PUBLIC_URL, "webhookSecret": "webhook", "anonymousRead": ["one", "two"]},
    "image": {"pullSecrets": ["registry"]},
    "database": {"caSecret": "database-ca"},
    "kafka": {
        "properties": {"security.protocol": "SASL_SSL", "fetch.max.bytes": 52428800},
        "existingSecret": "kafka",
        "configKey": "client.properties",
        "passwordKey": "password",
    },
    "s3": {"endpoint": "https://s3.invalid", "buckets": ["one", "two"], "accessKeyId": "id", "existingSecret": "s3"},
    "archive": {"url": "s3://three/originals"},
    "detect": {"policyConfigMap": "policy"},
    "keda": {"enabled": True, "authentication": "kafka"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
    "dashboards": {"enabled": True},
    "tolerations": [{"operator": "Exists"}],
}


def helm(*args, values=None):
    command = [tool("helm"), *args, "--kube-version", "1.30.0", "--values", "-"]
    return subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True, check=False)


def render(values=None, chart=CHART, release="farm"):
    """The objects by "Kind/component"."""
    done = helm("template", release, chart, values=values)
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.safe_load_all(done.stdout))
    return {f"{each['kind']}/{each['metadata']['labels']['app.kubernetes.io/component']}": each for each in objects}


def pods(objects):
    """The pod templates by their command."""
    specs = [each["spec"] for each in objects.values() if each["kind"] in ("Deployment", "Job", "CronJob")]
    templates = [(spec["jobTemplate"]["spec"] if "jobTemplate" in spec else spec)["template"] for spec in specs]
    return {template["spec"]["containers"][0]["args"][0]: template for template in templates}


def having(objects, text):
    return {command for command, pod in pods(objects).items() if text in json.dumps(pod)}


def launch(pod, stored, root):
    """Does the kubelet's part below `root`. `stored` has the keys of each Secret and ConfigMap."""
    (container,) = pod["spec"]["containers"]
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    for mount in container["volumeMounts"]:
        volume, folder = volumes[mount["name"]], root / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        for source in volume["projected"]["sources"] if "projected" in volume else [volume]:
            if reference := source.get("secret") or source.get("configMap"):
                content = stored[reference.get("secretName") or reference["name"]]
                for item in reference.get("items") or [{"key": key, "path": key} for key in content]:
                    (folder / item["path"]).write_text(content[item["key"]])

    def moved(text):
        return re.sub(r"(^|=)(?=/(etc|var)/)", rf"\1{root}", text)

    def value_of(variable):
        reference = variable.get("valueFrom", {}).get("secretKeyRef")
        return stored[reference["name"]][reference["key"]] if reference else moved(variable["value"])

    return Launch([*map(moved, container["args"])], {each["name"]: value_of(each) for each in container["env"]})


@pytest.fixture(scope="module")
def default():
    return render()


@pytest.fixture(scope="module")
def everything():
    return render(EVERYTHING)


@pytest.fixture
def s3_server(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["default", "everything"])
def test_lint(values):
    done = helm("lint", "--strict", CHART, values=values)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_defaults_need_no_operator(default):
    assert set(default) == {
        "Deployment/worker",
        "Service/worker",
        "PodDisruptionBudget/worker",
        "Job/migrate",
        "CronJob/maintain",
        "CronJob/detect",
    }
    assert default["Job/migrate"]["metadata"]["annotations"]["helm.sh/hook"] == "pre-install,pre-upgrade"
    assert default["CronJob/maintain"]["spec"]["concurrencyPolicy"] == "Forbid"
    assert default["Deployment/worker"]["spec"]["replicas"] == 2


def test_every_pod_is_restricted_and_sees_only_its_own_url(everything):
    keys = {}
    for command, pod in pods(everything).items():
        spec = pod["spec"]
        (container,) = spec["containers"]
        assert spec["securityContext"]["runAsNonRoot"] and not spec["automountServiceAccountToken"]
        assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }
        assert container["resources"]["limits"]["memory"]
        assert {"name": "PGSSLMODE", "value": "verify-full"} in container["env"]
        assert (spec["imagePullSecrets"], spec["tolerations"]) == ([{"name": "registry"}], [{"operator": "Exists"}])
        keys[command] = re.findall(r"\w+-url(?=')", str(spec["volumes"]))
    assert keys == {
        "migrate": ["owner-url"],
        "worker": ["worker-url"],
        "serve": ["server-url"],
        "maintain": ["maintainer-url"],
        "detect": ["gate-url"],
    }


@pytest.mark.parametrize(("component", "command"), [("worker", "worker"), ("server", "serve")])
def test_selectors_pick_their_own_pods_and_no_job(everything, component, command):
    def picks(selector, metadata):
        return selector.items() <= metadata["labels"].items()

    service = everything[f"Service/{component}"]
    for selector in (
        service["spec"]["selector"],
        everything[f"Deployment/{component}"]["spec"]["selector"]["matchLabels"],
        everything[f"PodDisruptionBudget/{component}"]["spec"]["selector"]["matchLabels"],
    ):
        assert [name for name, pod in pods(everything).items() if picks(selector, pod["metadata"])] == [command]
    monitor = everything[f"ServiceMonitor/{component}"]
    assert picks(monitor["spec"]["selector"]["matchLabels"], service["metadata"])
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    (scraped,) = (each for each in service["spec"]["ports"] if each["name"] == monitor["spec"]["endpoints"][0]["port"])
    (container,) = pods(everything)[command]["spec"]["containers"]
    assert {"name": scraped["targetPort"], "containerPort": 9464} in container["ports"]
    assert container["readinessProbe"]["httpGet"] == {"path": "/readyz", "port": scraped["targetPort"]}


def test_the_ingress_has_tls_and_lets_big_and_long_requests_reach_the_main_port(everything):
    ingress, service = everything["Ingress/server"], everything["Service/server"]
    assert ingress["spec"]["tls"] == [{"hosts": ["farm.invalid"], "secretName": "farm-tls"}]
    ((path,),) = (rule["http"]["paths"] for rule in ingress["spec"]["rules"])
    assert path["path"] == "/tracedock"
    assert path["backend"]["service"] == {"name": service["metadata"]["name"], "port": {"name": "http"}}
    assert {"name": "http", "port": 8080, "targetPort": "http"} in service["spec"]["ports"]
    nginx = {name.partition("/")[2]: value for name, value in ingress["metadata"]["annotations"].items()}
    assert (nginx["proxy-body-size"], nginx["proxy-request-buffering"]) == ("8192m", "off")
    assert int(nginx["proxy-read-timeout"]) > 3600


def test_the_ingress_gives_the_public_url_and_takes_annotations():
    own = {"nginx.ingress.kubernetes.io/proxy-body-size": "1g"}
    objects = render({"server": SERVER | {"ingress": SERVER["ingress"] | {"annotations": own}}})
    assert own.items() < objects["Ingress/server"]["metadata"]["annotations"].items()
    assert objects["Ingress/server"]["spec"]["rules"][0]["http"]["paths"][0]["path"] == "/"
    assert having(objects, '"--public-url=https://farm.invalid"') == {"migrate", "worker", "serve"}
    assert having(objects, "anonymous") == set()


def test_the_server_writes_to_a_bucket_only_if_it_is_told_to(everything):
    assert having(everything, "--s3-bucket") == {"worker"}
    objects = render({"server": SERVER | {"uploadBucket": "two"}, "s3": EVERYTHING["s3"]})
    assert (having(objects, "--s3-bucket=one"), having(objects, "--s3-bucket=two")) == ({"worker"}, {"worker", "serve"})


def test_only_the_server_gets_the_webhooks_address_and_secret(everything):
    for text in ('"secretKeyRef": {"name": "webhook", "key": "url"}', '"secretName": "webhook"'):
        assert having(everything, text) == {"serve"}


def test_an_upgrade_that_reuses_values_from_before_the_server_changes_nothing(default, tmp_path):
    """--reuse-values takes the old chart's defaults too."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    values = yaml.safe_load((chart / "values.yaml").read_text())
    del values["server"], values["database"]["keys"]["server"]
    (chart / "values.yaml").write_text(json.dumps(values))
    assert render(chart=chart) == default


def test_the_worker_is_probed_and_has_time_to_stop(default):
    spec = pods(default)["worker"]["spec"]
    (container,) = spec["containers"]
    assert container["ports"] == [{"name": "http", "containerPort": 9464}]
    assert container["startupProbe"]["httpGet"] == {"path": "/healthz", "port": "http"}
    assert container["livenessProbe"]["httpGet"] == {"path": "/healthz", "port": "http"}
    assert container["readinessProbe"]["httpGet"] == {"path": "/readyz", "port": "http"}
    assert {"--listen=0.0.0.0:9464", "--stop-grace=60s"} < set(container["args"])
    assert spec["terminationGracePeriodSeconds"] == 90


def test_the_spool_is_sized_either_way(default):
    claim = pods(default)["worker"]["spec"]["volumes"][-1]["ephemeral"]["volumeClaimTemplate"]
    assert claim["spec"]["resources"] == {"requests": {"storage": "25Gi"}}
    spec = pods(render({"worker": {"spool": {"type": "emptyDir", "size": "30Gi"}}}))["worker"]["spec"]
    assert spec["volumes"][-1] == {"name": "spool", "emptyDir": {"sizeLimit": "30Gi"}}
    assert spec["containers"][0]["resources"]["requests"] == {"cpu": "1", "memory": "1Gi", "ephemeral-storage": "30Gi"}


def test_keda_owns_the_replicas_and_stops_at_the_partitions(everything):
    deployment, scaler = everything["Deployment/worker"], everything["ScaledObject/worker"]["spec"]
    assert "replicas" not in deployment["spec"]
    assert (scaler["scaleTargetRef"]["name"], scaler["maxReplicaCount"]) == (deployment["metadata"]["name"], 12)
    (trigger,) = scaler["triggers"]
    assert all(isinstance(value, str) for value in trigger["metadata"].values())
    assert (trigger["metadata"]["topic"], trigger["metadata"]["consumerGroup"]) == ("tracedock.uploads", "tracedock")
    assert trigger["authenticationRef"] == {"name": "kafka"}


def test_a_plain_kafka_needs_no_authentication_and_s3_keys_may_rotate():
    s3 = EVERYTHING["s3"] | {"accessKeyId": "", "credentialsKey": "keys", "addressing": "virtual"}
    objects = render({"keda": {"enabled": True}, "kafka": {"properties": {"security.protocol": "PLAINTEXT"}}, "s3": s3})
    assert "authenticationRef" not in objects["ScaledObject/worker"]["spec"]["triggers"][0]
    (container,) = pods(objects)["worker"]["spec"]["containers"]
    assert {"--s3-credentials-file=/etc/tracedock/s3/keys", "--s3-addressing=virtual"} <= set(container["args"])
    assert not any("subPath" in mount for mount in container["volumeMounts"])  # which would never be updated


def test_workers_and_maintain_share_the_archive_and_no_other_pod_reaches_it(default):
    assert having(default, "archive") == set()
    on_demand = {"settings": {"detail": "on-demand"}}
    in_s3 = render({"archive": EVERYTHING["archive"], "s3": EVERYTHING["s3"] | {"buckets": []}, "worker": on_demand})
    for text in ("--archive=s3://three/originals", "--s3-endpoint=", "--s3-access-key-id=id", '"secretName": "s3"'):
        assert having(in_s3, text) == {"worker", "maintain"}
    on_a_claim = render({"archive": {"existingClaim": "originals"}, "s3": EVERYTHING["s3"]})
    for text in ("--archive=/var/lib/tracedock-archive", '"mountPath": "/var/lib/tracedock-archive"', "originals"):
        assert having(on_a_claim, text) == {"worker", "maintain"}
    assert having(on_a_claim, "s3") == {"worker"}


def test_only_workers_get_the_debuginfod_servers():
    urls = ["https://one.invalid", "https://two.invalid"]
    secret = {"valueFrom": {"secretKeyRef": {"name": "servers", "key": "urls"}}}
    for values, source in ({"urls": urls}, {"value": ",".join(urls)}), ({"existingSecret": "servers"}, secret):
        variable = {"name": "TRACEDOCK_DEBUGINFOD_URLS", **source}
        found = pods(render({"debuginfod": values}))
        assert [name for name, pod in found.items() if variable in pod["spec"]["containers"][0]["env"]] == ["worker"]


def test_the_packaged_chart_holds_the_dashboards_and_alerts(tmp_path):
    run(tool("helm"), "package", CHART, "--destination", tmp_path)
    objects = render(EVERYTHING, chart=next(tmp_path.glob("*.tgz")))
    dashboards = {f"tracedock-{path.name}": path.read_text() for path in ROOT.glob("deploy/grafana/dashboards/*.json")}
    assert dashboards and objects["ConfigMap/dashboards"]["data"] == dashboards
    assert objects["PrometheusRule/alerts"]["spec"] == yaml.safe_load(
        (ROOT / "deploy/prometheus/alerts.yml").read_text()
    )


def test_the_chart_has_the_programs_version(default, offline):
    version = offline("--version").stdout.split()[1]
    assert {pod["spec"]["containers"][0]["image"] for pod in pods(default).values()} == {f"tracedock:{version}"}


def test_the_longest_release_name_fits_a_cronjob():
    assert max(len(each["metadata"]["name"]) for each in render(release="r" * 53).values()) <= 52


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"worker": {"replica": 3}}, "replica"),
        ({"worker": {"maxMemory": "2GB"}}, "maxMemory"),
        ({"worker": {"maxMemory": "4Gi"}}, "worker.resources.limits.memory"),
        ({"worker": {"maxMemory": "8Gi", "resources": {"limits": {"memory": "9Gi"}}}}, "at least 9984Mi"),
        ({"worker": {"settings": {"jobs": 12}}}, "at least 4352Mi"),
        ({"worker": {"spool": {"size": "23Gi"}}}, "worker.spool.size"),
        ({"worker": {"settings": {"stop-grace": "5m"}}}, "worker.stopGraceSeconds"),
        ({"server": {"enabled": True, "maxMemory": "3Gi"}}, "at least 6656Mi"),
        ({"server": {"enabled": True, "spool": {"size": "11Gi"}}}, "server.spool.size"),
        ({"server": {"enabled": True, "settings": {"webhook-url": "https://x.invalid"}}}, "server.webhookSecret"),
        ({"server": {"enabled": True, "ingress": {"enabled": True}}}, "server.ingress.host"),
        ({"server": {"enabled": True, "uploadBucket": "one"}}, "server.uploadBucket"),
        ({"kafka": {"passwordKey": "password"}}, "kafka.existingSecret"),
        ({"kafka": {"properties": {"sasl.password": "x"}}}, "sasl.password would show"),
        ({"debuginfod": {"urls": ["https://me:password@debug.invalid"]}}, "urls"),
        ({"s3": {"buckets": ["traces"]}}, "s3.endpoint"),
        ({"archive": {"url": "s3://traces"}}, "with s3.buckets or archive.url"),
        ({"archive": {"url": "s3://traces", "existingClaim": "traces"}}, "not both"),
        ({"worker": {"settings": {"archive": "/tmp"}}}, "instead of settings.archive"),
        ({"worker": {"settings": {"detail": "on-demand"}}}, "on demand needs"),
        ({"s3": {"endpoint": "https://s3.invalid", "buckets": ["one/two"]}}, "buckets"),
        ({"s3": {"endpoint": "https://s3.invalid", "buckets": ["one"], "accessKeyId": "id"}}, "s3.existingSecret"),
        ({"keda": {"enabled": True, "minReplicas": 13}}, "keda.minReplicas"),
        (
            {"keda": {"enabled": True}, "kafka": {"properties": {"security.protocol": "sasl_ssl"}}},
            "keda.authentication",
        ),
        ({"keda": {"enabled": True}, "kafka": {"existingSecret": "k", "passwordKey": "p"}}, "keda.authentication"),
        ({"s3": {"endpoint": "https://s3.invalid", "buckets": ["one"], "credentialsKey": "k"}}, "s3.existingSecret"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_values_are_refused_by_name(values, named):
    done = helm("template", CHART, values=values)
    assert done.returncode != 0 and named in done.stderr, done.stderr


@pytest.mark.long
def test_the_rendered_settings_run(own_stack, pipeline, s3_server, tmp_path):
    site, ports = Site(own_stack), Ports.free()
    values = {
        "kafka": {
            **EVERYTHING["kafka"],
            "brokers": pipeline.brokers,
            "topicPrefix": pipeline.prefix,
            "group": pipeline.prefix,
            "partitions": 2,
            "properties": {"fetch.max.bytes": 52428800},
        },
        "s3": {**EVERYTHING["s3"], "endpoint": s3_server.endpoint, "accessKeyId": ACCESS_KEY, "buckets": ["traces"]},
        "archive": {"url": "s3://traces/originals"},
        "worker": {
            "host": "127.0.0.1",
            "port": ports.worker,
            "settings": {"job-timeout": "20m", "max-record-size": 10**8, "require-header-digest": True},
        },
        "server": EVERYTHING["server"]
        | {"uploadBucket": "traces", "host": "127.0.0.1", "port": ports.server, "monitorPort": ports.monitor},
        "maintain": {"settings": {"detail-days": 14, "rollup-days": 730}},
        "detect": EVERYTHING["detect"],
    }
    stored = {
        "tracedock-database": {f"{login}-url": site.url(login) for login in LOGINS},
        "kafka": {"client.properties": "client.id=chart\n", "password": "unused"},
        "s3": {"secret-access-key": SECRET_KEY},
        "policy": {"policy.json": "{}"},
        # Nothing is sent to it, since no gate runs.
        "webhook": {"url": f"http://127.0.0.1:{ports.worker}/", "secret": f"whsec_{'c2VjcmV0' * 4}"},
    }
    launches = {command: launch(pod, stored, tmp_path / command) for command, pod in pods(render(values)).items()}
    site.check(launches, ports, pipeline, tmp_path)
