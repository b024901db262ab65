"""What an operator relies on: health, metrics, logs, and how a node stops and starts."""

import json
import os
import signal
import socket
import subprocess

from client import Party, ok, read_events, refused, until
from node import PASSWORD, PROGRAM, wait_for_the_end_of
from task import FIX, SLOW_FIX, TESTS_SECRET, patch


def test_health_metrics_and_logs_tell_of_a_job_and_hold_no_secret(node, buyer, task, provider):
    job = buyer.hire(task, provider)
    provider.deliver(job, patch(f"{FIX} # ONLY-IN-WORK"))
    refused(provider.get("/v1/jobs/ONLY-IN-A-REQUEST"), 400, "malformed")
    health, counted = ok(node.unsigned("GET", "/healthz")), node.metrics()
    assert health["status"] == "ok" and health["block"] > 0 and health["backlog"] == 0
    assert counted["holdback_jobs", "paid"] == counted["holdback_passes_total",] == 1
    assert counted["holdback_http_requests_total", "GET", "/v1/jobs/{id}", "400"] == 1
    assert "0x" not in str(counted) and "ONLY-IN" not in str(counted)

    log = node.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert all({"timestamp", "level"} <= line.keys() for line in lines)
    assert [line["event"] for line in lines if line.get("subject") == job][-1] == "paid"
    for secret in (PASSWORD, TESTS_SECRET.decode(), "ONLY-IN", "signature"):
        assert secret not in log


def test_sigterm_answers_what_is_under_way_and_ends_streams(node, buyer, repository):
    port, package = int(node.url.rsplit(":", 1)[1]), repository.package("# another")
    spent = {"Authorization": buyer.authorization("GET", "/v1/jobs")}
    assert buyer.get("/v1/jobs", headers=spent).ok
    with (
        Party(node).get("/v1/events", stream=True) as stream,
        socket.create_connection(("127.0.0.1", port), 60) as upload,
    ):
        head = f"Authorization: {buyer.authorization('POST', '/v1/tasks', package)}\r\nContent-Length: {len(package)}"
        upload.sendall(
            f"POST /v1/tasks HTTP/1.1\r\nHost: node\r\nExpect: 100-continue\r\n{head}\r\n\r\n".encode()
        )
        assert upload.recv(100).startswith(b"HTTP/1.1 100")
        node.process.terminate()
        assert list(read_events(stream)) == []
        upload.sendall(package)
        head, body = upload.makefile("rb").read().split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 202") and node.process.wait(60) == 0

    node.start()
    until(lambda: ok(buyer.get("/v1/tasks/" + json.loads(body)["id"]))["state"] == "fit")
    refused(buyer.get("/v1/jobs", headers=spent), 401, "replayed")


def test_a_grading_that_is_cut_short_leaves_nothing_running_and_counts_once(node, buyer, task, provider):
    job = buyer.hire(task, provider)
    ok(provider.submit(job, patch(f"{SLOW_FIX} # ONLY-IN-SLOW-WORK")))
    for ending in (signal.SIGKILL, signal.SIGTERM):
        node.sleeper()
        family = node.descendants()
        node.process.send_signal(ending)
        node.process.wait(60)
        wait_for_the_end_of(family)
        node.start()
    os.kill(node.sleeper(), signal.SIGKILL)
    ended = provider.rested(job)
    assert [step["kind"] for step in ended["steps"]] == ["accepted", "paid"]
    assert ended["attempts_used"] == len(ended["submissions"]) == 1
    assert ok(provider.get(f"/v1/accounts/{provider.address}"))["wallet"] == "970000"
    assert node.files_holding(b"ONLY-IN-SLOW-WORK") == []


def test_a_grader_that_dies_costs_no_attempt(node, buyer, task, provider):
    job = buyer.hire(task, provider)
    ok(provider.submit(job, patch(SLOW_FIX)))
    node.sleeper()
    family = node.descendants()
    os.kill(next(iter(family)), signal.SIGKILL)
    wait_for_the_end_of(family)
    assert "will try again" in until(lambda: provider.job(job)["submissions"][0]["note"])
    os.kill(node.sleeper(), signal.SIGKILL)
    assert provider.rested(job)["state"] == "paid" and provider.job(job)["attempts_used"] == 1


def test_a_folder_serves_one_node_and_one_wallet(node, buyer, tmp_path):
    assert "another node is running" in node.refusal_to_start()
    verifier, balance = node.about["verifier"], ok(buyer.get(f"/v1/accounts/{buyer.address}"))
    node.stop()

    other, password = tmp_path / "other.json", tmp_path / "password"
    subprocess.run([PROGRAM, "wallet", "new", "--wallet", other], env=node.environment, check=True)
    assert verifier in node.refusal_to_start("--wallet", other).lower()
    password.write_text("another")
    assert "password" in node.refusal_to_start("--password-file", password)
    (node.data / "wallet.json").rename(other := tmp_path / "moved.json")
    assert "does not hold the node's wallet" in node.refusal_to_start()
    node.start("--wallet", other)
    assert (node.about["verifier"], ok(buyer.get(f"/v1/accounts/{buyer.address}"))) == (verifier, balance)
