"""GitHub's push webhook, for commits on a git server on loopback."""

import base64
import gzip
import hmac
import json
import os
import signal
import subprocess
from urllib.parse import urlencode

import pytest
import rfc8785
from client import ok, refused, until
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from node import PROGRAM, serving, wait_for_the_end_of
from task import FIX, SLOW_FIX, patch

OPTIONS = ["--allow-urls", "--allow-private-addresses"]


@pytest.fixture(scope="module")
def remote(repository):
    def answer(request, body):
        path, _, query = request.path.partition("?")
        printed = repository.git(
            "http-backend",
            input=gzip.decompress(body) if request.headers["content-encoding"] else body,
            GIT_PROJECT_ROOT=str(repository.folder),
            GIT_HTTP_EXPORT_ALL="1",
            GIT_PROTOCOL=request.headers.get("git-protocol", ""),
            CONTENT_TYPE=request.headers.get("content-type", ""),
            REQUEST_METHOD=request.command,
            PATH_INFO=path,
            QUERY_STRING=query,
        )
        head, _, body = printed.partition(b"\r\n\r\n")
        return 200, [line.split(": ", 1) for line in head.decode().splitlines()], body

    with serving(answer) as url:
        yield f"{url}/.git"


class Hook:
    """A linked job, and the forge's side of its webhook."""

    def __init__(self, job, provider, remote):
        self.job, self.node, self.link = job, provider.node, ok(provider.link(job, remote))

    def send(self, payload, form=False, secret=None):
        body = (urlencode({"payload": json.dumps(payload)}) if form else json.dumps(payload)).encode()
        signature = "sha256=" + hmac.new((secret or self.link["secret"]).encode(), body, "sha256").hexdigest()
        return self.node.unsigned(
            "POST", self.link["path"], data=body, headers={"X-Hub-Signature-256": signature}
        )


@pytest.fixture
def hook(buyer, task, provider, remote):
    return Hook(buyer.hire(task, provider), provider, remote)


def push(before, after, time=1):
    return {"ref": "refs/heads/main", "before": before, "after": after, "repository": {"pushed_at": time}}


def states(job):
    return [submission["state"] for submission in job["submissions"]]


def verify(envelope, folder):
    (folder / "receipt.json").write_text(json.dumps(envelope))
    done = subprocess.run(
        [PROGRAM, "verify", "--json", folder / "receipt.json"], capture_output=True, check=False
    )
    return json.loads(done.stdout)


def resigned(envelope, statement):
    """As a holder of a receipt key would forge it."""
    key, kind = Ed25519PrivateKey.generate(), envelope["payloadType"].encode()
    statement["predicate"]["issuer"]["key"] = key.public_key().public_bytes_raw().hex()
    payload = rfc8785.dumps(statement)
    signature = key.sign(b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload))
    signatures = [
        {"keyid": statement["predicate"]["issuer"]["key"], "sig": base64.b64encode(signature).decode()}
    ]
    return {**envelope, "payload": base64.b64encode(payload).decode(), "signatures": signatures}


def test_a_push_is_paid_and_its_receipt_binds_the_branch(hook, buyer, repository, remote, tmp_path):
    commit = repository.commit(f"{FIX} # pushed")
    assert ok(hook.send(push(repository.base, commit), form=True))["commit"] == commit
    assert buyer.rested(hook.job)["state"] == "paid"
    assert b"+echo hello # pushed".hex() in ok(buyer.get(f"/v1/jobs/{hook.job}/work"))["patch"]

    envelope = ok(buyer.get(f"/v1/jobs/{hook.job}/receipt"))
    statement = json.loads(base64.b64decode(envelope["payload"]))
    assert statement["predicate"]["attempt"]["source"] == f"{remote}#main"
    assert verify(envelope, tmp_path)["status"] == "verified"
    of_the_key_alone = verify(resigned(envelope, statement), tmp_path)["faults"]
    statement["predicate"]["attempt"]["source"] = f"{remote}#other"
    faults = verify(resigned(envelope, statement), tmp_path)["faults"]
    assert "mandate" in str([fault for fault in faults if fault not in of_the_key_alone]), faults

    assert ok(hook.send(push(repository.base, commit)))["state"] == "settled"
    refused(hook.send(push(commit, repository.commit(FIX), 2)), 409, "wrong_state")


def test_a_new_head_ends_the_old_grading_which_spends_no_attempt(node, hook, buyer, provider, repository):
    old, new = repository.commit(f"{SLOW_FIX} # ONLY-IN-THE-OLD-HEAD"), repository.commit(FIX)
    ok(hook.send(push(repository.base, old)))
    node.sleeper()
    family = node.descendants()
    approval = {"signature": buyer.sign("Approval", hook.job, provider.address, 0)}
    assert "pay for and not get" in buyer.post(f"/v1/jobs/{hook.job}/approval", approval).json()["detail"]
    ok(hook.send(push(old, new)))
    wait_for_the_end_of(family)
    job = provider.rested(hook.job)
    assert (job["state"], job["attempts_used"], states(job)) == ("paid", 1, ["superseded", "settled"])
    assert "superseded" in [event["kind"] for event in provider.events()]
    assert node.files_holding(b"ONLY-IN-THE-OLD-HEAD") == []


def test_repeats_and_late_deliveries_spend_nothing(hook, provider, repository):
    first, second, third = (repository.commit(f"echo {number}") for number in range(3))
    ok(hook.send(push(second, third, 5)))
    provider.rested(hook.job)
    for form in (False, True):
        assert ok(hook.send(push(second, third, 5), form))["number"] == 1
    for late in (push(repository.base, first, 4), push(first, second, 5)):
        assert "newer push" in ok(hook.send(late))["ignored"]
    job = provider.rested(hook.job)
    assert (job["attempts_used"], states(job)) == (1, ["settled"])
    assert ok(hook.send(push(third, second, 5)))["number"] == 2


def test_a_push_queues_behind_work_that_was_acknowledged(node, hook, provider, repository):
    ok(provider.submit(hook.job, patch("sleep 600")))
    sleeper = node.sleeper()
    ok(hook.send(push(repository.base, repository.commit(FIX))))
    os.kill(sleeper, signal.SIGKILL)
    job = provider.rested(hook.job)
    assert (job["state"], job["attempts_used"], states(job)) == ("paid", 2, ["settled", "settled"])


def test_a_commit_that_cannot_be_fetched_spends_no_attempt(hook, provider, repository):
    ok(hook.send(push(repository.base, "1" * 40)))
    assert "could not be fetched" in until(lambda: provider.job(hook.job)["submissions"][0]["note"])
    ok(hook.send(push("1" * 40, repository.commit(FIX), 2)))
    job = provider.rested(hook.job)
    assert (job["state"], job["attempts_used"]) == ("paid", 1)


def test_other_events_are_ignored_and_other_senders_refused(hook, buyer, provider, repository, remote):
    real = push(repository.base, repository.commit(FIX))
    for other in [
        {"zen": "Keep it simple.", "hook_id": 1, "repository": {"pushed_at": "2026-01-01T00:00:00Z"}},
        {"ref": "refs/heads/main", "workflow": "ci.yml"},
        {**real, "ref": "refs/heads/other"},
        {**real, "ref": "refs/tags/main"},
        {**real, "after": "0" * 40, "deleted": True},
    ]:
        answer = hook.send(other)
        assert answer.status_code == 200 and answer.json()["ignored"]
    refused(hook.send({**real, "after": "--all"}), 422, "push_invalid")
    refused(hook.send(real, secret="guessed"), 403, "signature_invalid")
    refused(hook.node.unsigned("POST", hook.link["path"], json=real), 403, "signature_invalid")
    refused(buyer.link(hook.job, remote), 403, "wrong_party")
    refused(provider.link(hook.job, remote, "refs/heads/main"), 422, "link_invalid")
    refused(provider.link(hook.job, f"{remote}?a"), 422, "link_invalid")

    ok(provider.link(hook.job, remote, "next"))
    refused(hook.send(real), 403, "signature_invalid")
    assert provider.job(hook.job)["submissions"] == []
