"""Blobs in S3: on SeaweedFS with signatures required, and on a scripted server for the faults."""

import base64
import hashlib
import json
import random
import ssl
from urllib.parse import parse_qs, urlsplit

import pytest
from confluent_kafka import TopicPartition

from support import recordings
from support.kafka import MANIFEST_HEADERS, eventually, small_trace
from support.s3 import ACCESS_KEY, SECRET_KEY, ScriptedS3, reply, seaweed
from support.tls import certificate

TRACE = small_trace("a")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture
def scripted():
    with ScriptedS3() as server:
        yield server


@pytest.fixture
def use(pipeline, tmp_path):
    """Points the pipeline's commands at a server."""

    def configure(server, secret=SECRET_KEY):
        (tmp_path / "secret").write_text(secret + "\n")
        pipeline.run.settings |= {
            "TRACEDOCK_S3_ENDPOINT": server.endpoint,
            "TRACEDOCK_S3_BUCKET": "traces, second",
            "TRACEDOCK_S3_ACCESS_KEY_ID": ACCESS_KEY,
            "TRACEDOCK_S3_SECRET_ACCESS_KEY_FILE": str(tmp_path / "secret"),
        }

    return configure


def manifest(blob, key="key", bucket="traces", **changes):
    fields = {"version": 1, "sha256": hashlib.sha256(blob).hexdigest(), "size": len(blob)}
    return json.dumps(fields | {"s3": {"bucket": bucket, "key": key}} | changes).encode(), MANIFEST_HEADERS


def results(pipeline, *manifests):
    """For each, its status or else its error's code."""
    before = len(pipeline.outcomes())
    pipeline.send("uploads", *manifests)
    outcomes = pipeline.outcomes(before + len(manifests))[before:]
    return [outcome["error"]["code"] if "error" in outcome else outcome["status"] for outcome in outcomes]


def error(status, code, message="hunter2"):
    return reply(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())


def md5(body):
    return base64.b64encode(hashlib.md5(body).digest()).decode()


@pytest.mark.plain_only
def test_upload_puts_the_blob_in_s3_and_a_worker_loads_it(pipeline, real, use, db):
    use(real)
    blob = recordings.perf_recording(30_000)
    assert len(blob) > 2**20
    receipt = pipeline.upload(blob, "--build", "42")
    path = f"traces/{pipeline.prefix}/{hashlib.sha256(blob).hexdigest()}"
    assert (receipt["object"], receipt["chunks"]) == (f"s3://{path}", 0)
    assert real.get(path) == blob

    pipeline.worker()
    [outcome] = pipeline.outcomes(1)
    assert (outcome["status"], outcome["size"], outcome["labels"]) == ("loaded", len(blob), {"build": "42"})
    assert db.value("SELECT count(*) FROM perf_sample") == 30_000
    assert pipeline.upload(blob, "--wait")["status"] == "duplicate"

    keys = ["a b+c.htrace", "build=42/x&y?z#w", "%2e%2e/%41%", "轨迹/é", "..a/b../...", "~!$'()*,;:@[]{}\"<>|^`"]
    blobs = [small_trace(key) for key in keys]
    for key, content in zip(keys, blobs, strict=True):
        real.put(f"second/{key}", content)
    named = [manifest(content, key, "second") for key, content in zip(keys, blobs, strict=True)]
    assert results(pipeline, *named) == ["loaded"] * len(keys)

    real.put("traces/key", TRACE)
    cases = [
        (manifest(TRACE, "absent"), "object_missing"),
        (manifest(TRACE, sha256="0" * 64), "sha256_mismatch"),
        (manifest(TRACE, size=len(TRACE) - 1), "bad_message"),
        (manifest(TRACE, size=len(TRACE) + 1), "bad_message"),
        (manifest(TRACE), "loaded"),
    ]
    assert results(pipeline, *[sent for sent, _ in cases]) == [expected for _, expected in cases]
    assert [letter["code"] for letter in pipeline.dead_letters()] == [expected for _, expected in cases[:-1]]


@pytest.mark.plain_only
def test_a_wrong_secret_loses_nothing_and_is_not_logged(pipeline, real, use):
    use(real, "hunter2-wrong")
    refused = pipeline.run("upload", pipeline.file(TRACE), check=False)
    assert refused.returncode == 3
    assert "HTTP 403 (SignatureDoesNotMatch)" in refused.stderr

    use(real)
    pipeline.upload(TRACE)
    use(real, "hunter2-wrong")
    worker = pipeline.worker("--log-level", "debug")
    worker.await_log("s3_misconfigured")
    assert worker.stop() == 0
    assert "hunter2" not in worker.log + refused.stderr

    use(real)
    pipeline.worker()
    assert [outcome["status"] for outcome in pipeline.outcomes(1)] == ["loaded"]


def test_what_a_manifest_may_not_name_is_never_requested(pipeline, scripted, use):
    use(scripted)
    pipeline.worker("--max-blob-size", "1MiB")
    keys = [
        "",
        "..",
        "../other/key",
        "a/../b",
        "a/./b",
        "a/..",
        "a\\..\\b",
        "/a",
        "a//b",
        "a/",
        "a\r\nb",
        "k" * 1025,
        7,
    ]
    malformed = [
        *[manifest(TRACE, key) for key in keys],
        *[manifest(TRACE, bucket=bucket) for bucket in ["", "..", "traces/../other", "traces?", None]],
        manifest(TRACE, chunks={}),
        manifest(TRACE, s3="s3://traces/key"),
        manifest(TRACE, size=0),
    ]
    assert results(pipeline, *malformed) == ["bad_message"] * len(malformed)
    forbidden = [manifest(TRACE, bucket="other"), manifest(TRACE, bucket="TRACES"), manifest(TRACE, size=2**20 + 1)]
    assert results(pipeline, *forbidden) == ["bucket_not_allowed", "bucket_not_allowed", "too_large"]
    assert scripted.requests == []


@pytest.mark.plain_only
def test_a_worker_without_s3_moves_on(pipeline):
    pipeline.worker()
    assert results(pipeline, manifest(TRACE), (TRACE, [])) == ["bucket_not_allowed", "loaded"]


def endless(status):
    def send(request):
        request.send_response(status)
        request.end_headers()
        while True:
            request.wfile.write(bytes(2**16))

    return send


def stall(request):
    reply(200, Content_Length=str(len(TRACE)))(request)
    request.rfile.read()  # until the client hangs up


def test_faults_are_retried_and_nothing_goes_elsewhere(pipeline, scripted, use):
    use(scripted)
    with ScriptedS3() as elsewhere:
        pipeline.run.settings |= {"http_proxy": elsewhere.endpoint, "no_proxy": "", "NO_PROXY": ""}
        worker = pipeline.worker("--s3-timeout", "1s", "--s3-region", "eu-west-1")
        faults = [
            (error(400, "ExpiredToken"), "s3_misconfigured: cannot get s3://traces/key: HTTP 400 (ExpiredToken)"),
            (error(503, "SlowDown"), "s3_unavailable: cannot get s3://traces/key: HTTP 503 (SlowDown)"),
            (error(400, "AuthorizationHeaderMalformed"), "HTTP 400 (AuthorizationHeaderMalformed)"),
            (reply(307, Location=f"{elsewhere.endpoint}/traces/key"), "redirects are not followed"),
            (error(404, "NoSuchBucket"), "HTTP 404 (NoSuchBucket)"),
            (lambda _: None, "s3_unavailable: cannot get s3://traces/key: Empty reply"),
            (endless(500), "HTTP 500"),
            (reply(200, b"cut", Content_Length="100"), "remaining"),
            (stall, "too slow"),
        ]
        for number, (fault, logged) in enumerate(faults):
            blob = small_trace(str(number))
            scripted.script = [fault, reply(200, blob)]
            assert results(pipeline, manifest(blob)) == ["loaded"]
            assert logged in worker.log
        assert elsewhere.requests == []
    assert "hunter2" not in worker.log
    assert "/eu-west-1/s3/aws4_request" in scripted.requests[0].headers["Authorization"]

    scripted.script = [endless(200), reply(200, b"x", Content_Length=str(2**50)), error(400, "KeyTooLongError")]
    assert results(pipeline, *[manifest(TRACE)] * 3) == ["bad_message"] * 3
    scripted.script = [error(403, "InvalidObjectState")]
    assert results(pipeline, manifest(TRACE)) == ["object_missing"]


def test_a_stalled_fetch_does_not_hold_up_a_stop(pipeline, scripted, use):
    use(scripted)
    scripted.script = [stall]
    worker = pipeline.worker("--s3-timeout", "1h", "--stop-grace", "0")
    pipeline.send("uploads", manifest(TRACE))
    eventually(lambda: scripted.requests, "the request")
    assert worker.stop() == 0
    assert (pipeline.committed(), pipeline.outcomes()) == (0, [])


def test_upload_retries_and_sends_no_manifest_without_its_object(pipeline, scripted, use):
    use(scripted)
    blob = random.Random(1).randbytes(2**21)
    scripted.script = [error(503, "SlowDown"), reply(200)]
    pipeline.run("topics", "--partitions", "1")
    assert pipeline.upload(blob)["status"] == "queued"
    assert [request.body for request in scripted.requests] == [blob, blob]
    assert scripted.requests[1].headers["x-amz-content-sha256"] == hashlib.sha256(blob).hexdigest()
    assert scripted.requests[1].headers["Content-MD5"] == md5(blob)

    scripted.script = [error(404, "NoSuchBucket")]
    assert pipeline.upload(TRACE)["error"]["code"] == "s3_misconfigured"
    assert len(pipeline.records("uploads")) == 1


def test_parts_reach_a_virtual_host(pipeline, real, use):
    use(real)
    endpoint = real.endpoint.replace("127.0.0.1", "localhost")
    pipeline.run.settings |= {"TRACEDOCK_S3_ENDPOINT": endpoint, "TRACEDOCK_S3_ADDRESSING": "virtual"}
    blob = random.Random(2).randbytes(11 * 2**20)
    receipt = pipeline.upload(blob, "--s3-part-size", "5MiB")
    assert real.get(receipt["object"].removeprefix("s3://")) == blob

    real.put("second/a b/轨迹", TRACE)
    pipeline.worker()
    assert pipeline.outcomes(1)[0]["error"]["code"] == "unknown_format"  # so its digest was right
    assert results(pipeline, manifest(TRACE, "a b/轨迹", "second")) == ["loaded"]


def test_parts_are_retried_singly_and_aborted_on_failure(pipeline, scripted, use):
    use(scripted)
    blob = random.Random(3).randbytes(5 * 2**20 + 7)
    first, second = blob[:-7], blob[-7:]
    path = pipeline.file(blob)
    begun = reply(200, b"<InitiateMultipartUploadResult><UploadId>a+b/c=</UploadId></InitiateMultipartUploadResult>")
    parts = [reply(200, ETag='"one"'), reply(200, etag='"two"')]
    joined = reply(200, b" " * 20_000 + b"<CompleteMultipartUploadResult/>")
    upload_id = "uploadId=a%2Bb%2Fc%3D"

    def upload(*script):
        scripted.script, scripted.requests = list(script), []
        virtual = ["--s3-endpoint", f"http://localhost:{scripted.server_port}", "--s3-addressing", "virtual"]
        receipt = pipeline.upload(path, "--s3-part-size", "5MiB", *virtual)
        return receipt, [f"{request.command} {urlsplit(request.path).query}" for request in scripted.requests]

    receipt, asked = upload(begun, parts[0], error(503, "SlowDown"), parts[1], error(200, "InternalError"), joined)
    assert receipt["status"] == "queued"
    puts = [f"PUT partNumber={number}&{upload_id}" for number in (1, 2, 2)]
    assert asked == ["POST uploads=", *puts, f"POST {upload_id}", f"POST {upload_id}"]
    sent = [(request.body, request.headers["Content-MD5"]) for request in scripted.requests[1:4]]
    assert sent == [(part, md5(part)) for part in (first, second, second)]
    last = scripted.requests[-1]
    assert b"<PartNumber>2</PartNumber><ETag>&quot;two&quot;</ETag>" in last.body
    assert last.headers["Host"] == f"traces.localhost:{scripted.server_port}"
    assert urlsplit(last.path).path == f"/{pipeline.prefix}/{hashlib.sha256(blob).hexdigest()}"

    for script, words in [
        ([parts[0], error(403, "AccessDenied"), reply(204)], "part 2: HTTP 403 (AccessDenied)"),
        ([*parts, error(200, "InvalidPart"), reply(204)], "HTTP 200 (InvalidPart)"),
        ([reply(200), error(403, "AccessDenied")], "its parts stay in the bucket"),
    ]:
        receipt, asked = upload(begun, *script)
        assert words in receipt["error"]["message"]
        assert (len(asked), asked[-1]) == (1 + len(script), f"DELETE {upload_id}")
    with pipeline.consumer() as consumer:
        partitions = (TopicPartition(pipeline.topic("uploads"), number) for number in range(2))
        assert sum(consumer.get_watermark_offsets(partition, 30)[1] for partition in partitions) == 1


def bucket_of(objects, listing=None, absent=None):
    """Serves `objects`, a reply for each key. `listing` and `absent` replace the usual replies."""

    def send(request):
        url = urlsplit(request.path)
        if "list-type=2" not in url.query:
            return objects.get(url.path.removeprefix("/traces/"), absent or error(404, "NoSuchKey"))(request)
        [prefix] = parse_qs(url.query).get("prefix", [""])
        keys = "".join(f"<Contents><Key>{key}</Key></Contents>" for key in objects if key.startswith(prefix))
        return (listing or reply(200, f"<ListBucketResult>{keys}</ListBucketResult>".encode()))(request)

    return send


DENIED = error(403, "AccessDenied")


@pytest.mark.parametrize(
    "bucket",
    [
        bucket_of({"theirs/key": DENIED, "theirs/more": DENIED, "ours/key": reply(206, b"x")}),
        bucket_of({"theirs/key": error(400, "InvalidRequest")}, listing=DENIED),
    ],
    ids=["listed", "not listed"],
)
def test_a_new_worker_gives_up_on_the_one_object_that_it_may_not_read(pipeline, scripted, use, bucket):
    use(scripted)
    scripted.script = [bucket]
    pipeline.worker()
    assert results(pipeline, manifest(TRACE, "theirs/key")) == ["object_unreadable"]


def test_a_refusal_counts_against_an_upload_only_while_other_objects_are_readable(pipeline, scripted, use):
    use(scripted)
    worker = pipeline.worker()
    objects = {"good": reply(200, TRACE), "denied": DENIED, "locked": error(400, "KMS.DisabledException")}
    without_listing = bucket_of(objects, listing=DENIED, absent=DENIED)
    scripted.script = [without_listing]
    other = small_trace("b")
    sent = [manifest(TRACE, "good"), manifest(other, "denied"), manifest(other, "locked")]
    assert results(pipeline, sent[0]) == ["loaded"]
    assert results(pipeline, *sent[1:]) == ["object_unreadable"] * 2
    scripted.script = [error(400, "InvalidRequest", "The object was stored using a form of Server Side Encryption.")]
    assert results(pipeline, manifest(other)) == ["object_unreadable"]
    assert "s3_misconfigured" not in worker.log

    # Every object is refused, in four ways: more than an upload's tries.
    faults = [DENIED, reply(404, b"<html>"), bucket_of({"new": DENIED, "good": DENIED}), error(403, "AccountProblem")]

    def refuse_all(request):
        if request.path == "/traces/new":
            tries.append(request)
        [*faults, reply(200, other)][len(tries) - 1](request)

    tries = []
    scripted.script = [refuse_all]
    blamed = worker.log.count("object_unreadable")
    assert results(pipeline, manifest(other, "new")) == ["loaded"]
    assert (len(tries), worker.log.count("object_unreadable")) == (5, blamed)
    assert "s3_misconfigured: cannot get s3://traces/new: HTTP 403 (AccessDenied)" in worker.log


def signer(request):
    """The key's id and the session token, which must be among what is signed."""
    authorization, token = request.headers["Authorization"], request.headers["x-amz-security-token"]
    assert ("x-amz-security-token" in authorization) == (token is not None)
    return authorization.split("Credential=")[1].split("/")[0], token


def test_a_worker_follows_rotating_keys(pipeline, scripted, tmp_path):
    keys = tmp_path / "credentials"
    profile = "[default]\naws_access_key_id = id{0}\naws_secret_access_key = hunter2\naws_session_token = hunter2-{0}\n"
    keys.write_text(profile.format(1))
    scripted.script = [
        lambda request: (reply(200, TRACE) if signer(request)[0] == "id2" else error(400, "ExpiredToken"))(request)
    ]
    flags = ["--s3-endpoint", scripted.endpoint, "--s3-bucket", "traces", "--s3-credentials-file", keys]
    worker = pipeline.worker(*flags)
    pipeline.send("uploads", manifest(TRACE))
    worker.await_log("ExpiredToken")
    keys.write_text("[default]\n")
    worker.await_log("with the earlier keys (--s3-credentials-file: profile default lacks")
    keys.write_text(profile.format(2))
    assert pipeline.outcomes(1)[0]["status"] == "loaded"
    assert {signer(request) for request in scripted.requests} == {("id1", "hunter2-1"), ("id2", "hunter2-2")}
    assert "hunter2" not in worker.log


def test_keys_come_in_the_forms_that_aws_tools_write(pipeline, real, scripted, tmp_path):
    """The scripted server shows the id and the token, and the real one checks the secret."""
    forms = {
        "ini": "\ufeff; a remark\r\n[other]\r\naws_access_key_id=no\r\n\r\n[default]\r\nAWS_ACCESS_KEY_ID = {id}\r\n"
        "# aws_access_key_id = no\r\naws_secret_access_key={secret}\r\naws_session_token = {token}\r\n"
        "[profile farm]\r\naws_access_key_id: farm\r\naws_secret_access_key = x\r\n",
        "shell": "export AWS_ACCESS_KEY_ID={id}\n"
        "export AWS_SECRET_ACCESS_KEY='{secret}'\nAWS_SESSION_TOKEN=\"{token}\"",
        "process": '{{"Version": 1, "AccessKeyId": "{id}", "SecretAccessKey": "{secret}", "SessionToken": "{token}"}}',
        "sts": '{{"Credentials": {{"AccessKeyId": "{id}", "SecretAccessKey": "{secret}", "SessionToken": "{token}"}}}}',
        "id": "{id}\n",
        "token": "{token}\n",
    }
    token = "Fwo/+" * 400 + "=="

    def write(token):
        for name, form in forms.items():
            (tmp_path / name).write_text(form.format(id=ACCESS_KEY, secret=SECRET_KEY, token=token))

    def upload(server, *flags, **options):
        flags = ["--s3-endpoint", server.endpoint, "--s3-bucket", "traces", *flags]
        pipeline.run("upload", pipeline.file(TRACE), *flags, cwd=tmp_path, **options)
        return server is scripted and signer(scripted.requests[-1])

    scripted.script = [reply(200)]
    for server, text in (real, ""), (scripted, token):
        write(text)
        for name in ("ini", "shell", "process", "sts"):
            assert upload(server, "--s3-credentials-file", name) in (False, (ACCESS_KEY, token))

    files = ["--s3-access-key-id-file", "id", "--s3-session-token-file", "token", "--s3-secret-access-key-file"]
    assert upload(scripted, *files, "/dev/stdin", input=SECRET_KEY) == (ACCESS_KEY, token)
    shared = {"AWS_SHARED_CREDENTIALS_FILE": "ini", "AWS_PROFILE": "farm", "AWS_ACCESS_KEY_ID": ""}
    variables = shared | {"AWS_ACCESS_KEY_ID": "variable", "AWS_SECRET_ACCESS_KEY": "x", "AWS_SESSION_TOKEN": "t"}
    assert upload(scripted, "--s3-aws-credentials", env=shared) == ("farm", None)
    assert upload(scripted, "--s3-aws-credentials", env=variables) == ("variable", "t")
    assert upload(scripted, "--s3-aws-credentials", "--s3-profile", "default", env=variables) == (ACCESS_KEY, token)


@pytest.mark.plain_only
def test_https_needs_a_trusted_certificate_and_no_key_means_unsigned(pipeline, tmp_path):
    cert, key = certificate(tmp_path / "s3")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    pipeline.run.settings |= {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    with ScriptedS3(tls) as server:
        server.script = [reply(200)]
        flags = ["--s3-endpoint", server.endpoint + "/", "--s3-bucket", "traces"]
        assert "certificate" in pipeline.upload(TRACE, *flags)["error"]["message"]
        assert pipeline.upload(TRACE, *flags, "--s3-ca-file", cert)["status"] == "queued"
        [request] = server.requests
    assert request.path.startswith("/traces/test-")
    assert "Authorization" not in request.headers


@pytest.mark.plain_only
@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--s3-endpoint", ""),
        ("--s3-endpoint", "127.0.0.1:{port}"),
        ("--s3-endpoint", "ftp://127.0.0.1:{port}"),
        ("--s3-endpoint", "http://me:hunter2@127.0.0.1:{port}"),
        ("--s3-endpoint", "http://127.0.0.1:{port}/traces"),
        ("--s3-bucket", "s3://traces"),
        ("--s3-region", "a:b"),
        ("--s3-access-key-id", "without-a-secret"),
        ("--s3-session-token-file", "without-a-key"),
        ("--s3-credentials-file", "/dev/null"),
        ("--s3-profile", "without-a-file"),
        ("--s3-addressing", "virtual"),
        ("--s3-part-size", "4MiB"),
        ("--s3-ca-file", "absent"),
        ("--s3-timeout", "0"),
    ],
)
def test_wrong_settings_are_named(offline, scripted, flag, value):
    good = ["--s3-endpoint", scripted.endpoint, "--s3-bucket", "traces"]
    done = offline("topics", *good, flag, value.format(port=scripted.server_port), check=False)
    assert (done.returncode, flag in done.stderr, "hunter2" in done.stderr) == (2, True, False)


@pytest.mark.plain_only
def test_an_object_serves_a_replay_and_a_reload_after_its_message_has_gone(pipeline, real, use, db):
    use(real)
    pipeline.worker()
    assert results(pipeline, manifest(TRACE, "late")) == ["object_missing"]
    pipeline.expire("uploads", 0, before=1)
    real.put("traces/late", TRACE)
    replay = pipeline.run.json("dlq", "replay", "--code", "object_missing")
    outcome = pipeline.outcomes(2)[-1]
    assert (outcome["upload_id"], outcome["status"]) == (replay["replayed_as"], "loaded")

    db.execute("UPDATE store.trace SET decoder_version = 0; DELETE FROM store.slice")
    real.put("traces/late", small_trace("b"))
    assert pipeline.run.json("reload", "--outdated", check=False)["error"]["code"] == "sha256_mismatch"
    real.put("traces/late", TRACE)
    pipeline.run("reload", "--outdated")
    assert db.rows("SELECT trace_id, name FROM slice") == [(outcome["trace_id"], "a")]
