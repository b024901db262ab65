"""What every request passes: its signature, its idempotency key, and the limits of size and rate."""

import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from select import select

import pytest
from client import Party, ok, read_events, refused
from node import Node

JOB = "/v1/jobs/0x" + "12" * 32


def test_the_example_in_the_docs_runs(node):
    page = (Path(__file__).parents[4] / "docs/api.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1].replace("http://127.0.0.1:8402", node.url)
    printed = subprocess.run(
        [sys.executable, "-c", example], env={}, capture_output=True, text=True, check=False
    )
    assert "'state': 'done'" in printed.stdout, printed


def test_a_signature_works_once_even_in_a_race(node, stranger):
    headers = {"Authorization": stranger.authorization("GET", "/v1/jobs")}
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: node.unsigned("GET", "/v1/jobs", headers=headers), range(8)))
    assert sum(answer.ok for answer in answers) == 1
    for answer in answers:
        assert answer.ok or refused(answer, 401, "replayed")


@pytest.mark.parametrize("seconds", [-2, 700])
def test_a_signature_expires_within_ten_minutes(node, stranger, seconds):
    headers = {"Authorization": stranger.authorization("GET", "/v1/jobs", seconds=seconds)}
    assert (
        "check your clock"
        in refused(node.unsigned("GET", "/v1/jobs", headers=headers), 401, "expired")["detail"]
    )


@pytest.mark.parametrize(
    "change",
    [
        {"method": "GET"},
        {"target": "/v1/jobs"},
        {"target": "/v1/tasks?a"},
        {"key": "other"},
        {"key": ""},
        {"verifier": "0x" + "34" * 20},
    ],
    ids=str,
)
def test_a_signature_serves_no_other_request_or_node(stranger, change):
    signed = stranger.authorization(
        **{"method": "POST", "target": "/v1/tasks", "body": b"a", "key": "k", **change}
    )
    refused(
        stranger.post("/v1/tasks", b"a", key="k", headers={"Authorization": signed}), 401, "signature_invalid"
    )


def test_a_signature_serves_no_other_account(buyer, stranger):
    signed = stranger.authorization("GET", "/v1/jobs").replace(stranger.address, buyer.address)
    refused(stranger.get("/v1/jobs", headers={"Authorization": signed}), 401, "signature_invalid")


@pytest.mark.parametrize("target", ["/v1/tasks", "/v1/webhooks"])
def test_a_signature_serves_no_other_body(stranger, target):
    headers = {"Authorization": stranger.authorization("POST", target, b'{"url": "a"}')}
    refused(stranger.post(target, b'{"url": "b"}', headers=headers), 401, "body_changed")


def test_only_the_routes_that_say_so_take_no_signature(node):
    unsigned = set()
    for path, methods in node.document["paths"].items():
        for method, operation in methods.items():
            if "security" not in operation:
                unsigned.add(path)
                continue
            answer = node.unsigned(method, re.sub(r"{\w+}", "1", path))
            assert refused(answer, 401, "unsigned") and answer.headers["www-authenticate"] == "Holdback"
    log = {f"/v1/log{rest}" for rest in ("", "/checkpoint", "/consistency", "/entries", "/proofs/{id}")}
    beacon = {f"/v1/beacon/{rest}" for rest in ("info", "public/latest", "public/{round}")}
    assert unsigned == {
        "/healthz",
        "/metrics",
        "/rpc",
        "/v1/node",
        "/v1/jobs/{id}/pushes",
        "/v1/verdicts",
        "/v1/verdicts/{id}",
        *(f"/v1/orders{rest}" for rest in ("", "/{id}", "/{id}/work", "/{id}/receipt")),
        *log,
        *beacon,
    }


def test_a_repeat_gets_the_first_answer_and_a_changed_request_is_named(node, stranger):
    with ThreadPoolExecutor(4) as pool:
        twins = pool.map(
            lambda _: ok(Party(node, stranger.account).post("/v1/faucet", key="k"))["id"], range(4)
        )
        (errand,) = set(twins)
    first = stranger.post("/v1/faucet", key="k")
    assert ok(stranger.get(f"/v1/errands/{errand}?wait=30"))["state"] == "done"
    again = stranger.post("/v1/faucet", key="k")
    assert (again.status_code, again.text, again.headers["idempotent-replayed"]) == (202, first.text, "true")
    assert ok(stranger.funded().get(f"/v1/accounts/{stranger.address}"))["wallet"] == "200000000"

    assert "another body" in refused(stranger.post("/v1/faucet", b"a", key="k"), 422, "key_reused")["detail"]
    assert "/v1/faucet" in refused(stranger.post("/v1/tasks", key="k"), 422, "key_reused")["detail"]
    assert ok(Party(node).post("/v1/faucet", key="k"))["id"] != errand
    refused(stranger.post("/v1/faucet", key="k" * 201), 400, "malformed")


def test_a_refusal_is_not_kept_for_its_key(node, repository):
    buyer = Party(node)
    posting = buyer.posting(buyer.upload(repository.package()))
    refused(buyer.post("/v1/jobs", posting, key="k"), 409, "chain_refused")
    assert buyer.funded().post("/v1/jobs", posting, key="k").status_code == 202


def test_a_whole_number_may_have_a_point(buyer, task):
    posting = buyer.posting(task)
    job, posting["terms"]["attempts"] = buyer.job_id(posting["terms"]), 3.0
    assert ok(buyer.post("/v1/jobs", posting))["id"] == job
    posting["terms"]["attempts"] = 3.5
    refused(buyer.post("/v1/jobs", posting), 400, "malformed")


def test_pages_hold_each_job_once_while_more_are_posted(buyer, task, provider):
    jobs, seen, after = [buyer.hire(task, provider) for _ in range(5)], [], ""
    while after is not None:
        page = ok(provider.get(f"/v1/jobs?limit=2{after}"))
        seen.append([job["id"] for job in page["items"]])
        after = page["next"] and "&after=" + page["next"]
        buyer.hire(task, provider)
    assert seen == [jobs[:2:-1], jobs[2:0:-1], jobs[:1]]
    provider.decide(jobs[1], "Abandonment", 0)
    assert [job["id"] for job in ok(provider.get("/v1/jobs?state=refunded&limit=1"))["items"]] == [jobs[1]]


def test_the_event_stream_follows_and_resumes(buyer, task, provider):
    with provider.get("/v1/events", stream=True) as stream:
        first, second = buyer.hire(task, provider), buyer.hire(task, provider)
        heard = list(islice(read_events(stream), 2))
    assert [(event["kind"], event["subject"]) for event in heard] == [
        ("accepted", first),
        ("accepted", second),
    ]
    third = buyer.hire(task, provider)
    provider.decide(first, "Abandonment", 0)
    missed = provider.events(headers={"Last-Event-ID": str(heard[-1]["id"])})
    assert [event["kind"] for event in missed] == ["accepted", "refunded"]
    assert provider.events(f"&after={heard[-1]['id']}") == missed and provider.events() == heard + missed
    assert provider.events(f"&subject={third}") == missed[:1]
    assert provider.events(f"&after={2**64 - 1}") == []


@pytest.mark.parametrize(
    "method, target, body, status, code",
    [
        ("GET", "/v2", b"", 404, "not_found"),
        ("PUT", "/v1/jobs", b"", 405, "wrong_method"),
        ("POST", "/healthz", b"", 405, "wrong_method"),
        ("GET", "/v1/jobs/%FF", b"", 400, "malformed"),
        ("GET", "/v1/jobs?limit=201", b"", 400, "malformed"),
        ("GET", "/v1/jobs?after=1", b"", 400, "malformed"),
        ("GET", f"{JOB}?wait=31", b"", 400, "malformed"),
        ("POST", "/v1/webhooks", b'["a"]', 400, "malformed"),
        ("POST", "/v1/webhooks", b'{"url": "a", "urls": 1}', 400, "malformed"),
        ("POST", "/v1/errands", b'{"a":' + b"[" * 60000, 400, "malformed"),
        ("POST", "/v1/jobs", b" " * (64 << 10) + b"{}", 413, "too_large"),
        ("POST", f"{JOB}/pushes", b"{}", 403, "signature_invalid"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_every_error_is_a_problem(stranger, method, target, body, status, code):
    refused(stranger.send(method, target, body), status, code)


def announce(party, target, length):
    """A connection on which the head of a POST has been sent, and none of its body."""
    connection = socket.create_connection(("127.0.0.1", int(party.node.url.rsplit(":", 1)[1])), timeout=20)
    head = f"Host: node\r\nAuthorization: {party.authorization('POST', target)}\r\nContent-Length: {length}"
    connection.sendall(f"POST {target} HTTP/1.1\r\n{head}\r\n\r\n".encode())
    return connection


def test_too_large_a_body_is_refused_before_it_is_sent(buyer, task, provider, stranger):
    submissions = f"/v1/jobs/{buyer.hire(task, provider)}/submissions?attempt=1&signature=0x"
    for party, target, length, code in [
        (buyer, "/v1/tasks", (512 << 20) + 1, "too_large"),
        (provider, submissions, 33 << 20, "too_large"),
        (stranger, "/rpc", (512 << 10) + 1, "too_large"),
        (stranger, submissions, 1 << 20, "not_found"),
        (stranger, f"{JOB}/pushes", 1 << 20, "signature_invalid"),
    ]:
        with announce(party, target, length) as connection:
            assert json.loads(connection.makefile("rb").read().split(b"\r\n\r\n")[1])["code"] == code


def test_a_caller_that_sends_it_all_the_same_hears_why(node, stranger):
    with announce(stranger, "/v1/jobs", 16 << 20) as connection:
        connection.sendall(bytes(16 << 20))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    refused(node.unsigned("POST", "/rpc", data=iter([bytes(1 << 20)] * 2)), 413, "too_large")


def test_stalled_uploads_keep_no_buyer_from_its_work(buyer, task, provider, stranger):
    job = buyer.hire(task, provider)
    provider.deliver(job, b"not a patch")
    buyer.decide(job, "Approval", provider.address, 0)
    stalled = [announce(stranger, "/v1/tasks", 1) for _ in range(9)]
    assert select(stalled, [], [], 20)[0][0].recv(100).startswith(b"HTTP/1.1 503")
    assert ok(buyer.get(f"/v1/jobs/{job}/work"))["patch"] == "0x" + b"not a patch".hex()
    assert len(select(stalled, [], [], 0)[0]) == 1
    for connection in stalled:
        connection.close()


def test_each_address_has_its_rates(tmp_path):
    with Node(tmp_path) as node:
        party = Party(node.start("--behind-proxy", rates=["--rate", "2", "--costly-rate", "1"]))
        first, second = ({"X-Forwarded-For": f"192.0.2.9, 192.0.2.{number}"} for number in (1, 2))
        assert party.post("/v1/faucet", headers=first).ok and party.post("/v1/faucet", headers=first).ok
        answer = party.post("/v1/faucet", headers=first)
        assert "1 such requests a minute" in refused(answer, 429, "too_fast")["detail"]
        assert 1 <= int(answer.headers["retry-after"]) <= 61
        assert party.post("/v1/faucet", headers=second).ok

        node.stop()
        node.start(rates=["--rate", "1"])
        answers = (node.unsigned("GET", "/", headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(200))
        answer = next(answer for answer in answers if not answer.ok)
        assert refused(answer, 429, "too_fast") and answer.headers["retry-after"] == "1"
