"""Asks every route for all that a party can get, and searches it for the other parties' secrets."""

import base64
import io
import re
import subprocess
import tarfile

import pytest
from client import Party, ok, refused
from eth_account import Account
from node import PROGRAM
from task import FIX, HISTORY_SECRET, REFERENCE_SECRET, TESTS_SECRET, git, patch

TRUSTED = Account.create()
OPTIONS = ["--trust-buyer", TRUSTED.address]
FAILED, PASSED = b"ONLY-IN-FAILED-WORK", b"ONLY-IN-PASSED-WORK"
WRONG, RIGHT = patch(f"echo no # {FAILED.decode()}"), patch(f"{FIX} # {PASSED.decode()}")
EVERY_SECRET = {FAILED, PASSED, TESTS_SECRET, REFERENCE_SECRET, HISTORY_SECRET}


def answers(party, job, *others):
    """The answer of every route that reads, by its target. A new route is asked too, or fails here."""
    values = {
        "id": [job, *others],
        "number": [1, 2, 3],
        "round": [1],
        "address": [party.address],
        "delegate": [party.address],
        "owner": [party.address],
        "arbiter": [party.address],
    }
    queries = {
        "/v1/events": ["?follow=false", f"?follow=false&subject={job}"],
        "/v1/jobs": [f"?view={view}" for view in ("mine", "buyer", "provider", "open")],
        "/v1/tenders": ["", "?view=mine"],
        "/v1/jobs/{id}/receipt": ["", *(f"?step={step}" for step in range(1, 8))],
    }
    targets = set()
    for path, methods in party.node.document["paths"].items():
        filled = [path + query for query in queries.get(path, [""]) if "get" in methods]
        for name in re.findall(r"{(\w+)}", path):
            choices = [job] if name == "id" and path.startswith("/v1/jobs") else values[name]
            filled = [target.replace(f"{{{name}}}", str(value)) for target in filled for value in choices]
        targets.update(filled)
    found = {target: party.get(target) for target in targets}
    assert not [target for target, answer in found.items() if answer.status_code >= 500]
    return found


def secrets_in(content):
    """Also those under hex or base64, as in work and receipts."""
    for run in re.findall(rb"[A-Za-z0-9+/]{32,}", content):
        content += base64.b64decode(run[: len(run) // 4 * 4])
    return {secret for secret in EVERY_SECRET if secret in content or secret.hex().encode() in content}


def learns(party, job, *others):
    return secrets_in(b"\n".join(answer.content for answer in answers(party, job, *others).values()))


def verifies(party, job, folder):
    (folder / "receipt.json").write_bytes(party.get(f"/v1/jobs/{job}/receipt").content)
    return subprocess.run([PROGRAM, "verify", folder / "receipt.json"], check=False).returncode == 0


def test_a_buyer_reads_only_the_work_that_it_paid_for(node, buyer, task, provider, tmp_path):
    job = buyer.hire(task, provider)
    outcome = provider.deliver(job, WRONG)["submissions"][0]["outcome"]
    assert outcome == {
        "verdict": "fail",
        "reason": "tests_failed",
        "tests": {"passed": 0, "failed": 1, "skipped": 0},
    }
    feedback = ok(provider.get(f"/v1/jobs/{job}/submissions/1/feedback"))
    assert FAILED.decode() in feedback["log"] and any(
        FAILED.decode() in it["id"] for it in feedback["failures"]
    )
    assert secrets_in(provider.get(f"/v1/jobs/{job}/receipt").content) == {FAILED}
    assert learns(buyer, job, task["id"]) == {TESTS_SECRET}
    assert buyer.job(job)["submissions"][0]["outcome"] == outcome
    assert buyer.get(f"/v1/jobs/{job}/submissions/1/envelope").content.startswith(b"holdback")
    assert verifies(buyer, job, tmp_path) and verifies(provider, job, tmp_path)

    assert provider.deliver(job, RIGHT, attempt=2)["state"] == "paid"
    assert learns(buyer, job, task["id"]) == {TESTS_SECRET, PASSED}
    assert secrets_in(buyer.get(f"/v1/jobs/{job}/work").content) == {PASSED}
    assert learns(provider, job, task["id"]) == {TESTS_SECRET, FAILED, PASSED}
    assert verifies(buyer, job, tmp_path)

    assert node.files_holding(job.encode()), "the search does not reach the database"
    for secret in (FAILED, PASSED, REFERENCE_SECRET):
        assert node.files_holding(secret) == []
    # The grader keeps the bundle unpacked.
    assert {file.parts[:2] for file in node.files_holding(TESTS_SECRET)} <= {("data", "cache")}


def test_a_refund_buys_nothing_and_an_approval_the_newest_work(buyer, task, provider):
    refunded, approved = buyer.hire(task, provider, attempts=1), buyer.hire(task, provider)
    assert provider.deliver(refunded, WRONG)["state"] == "refunded"
    assert learns(buyer, refunded) == {TESTS_SECRET}
    provider.deliver(approved, WRONG)
    assert buyer.decide(approved, "Approval", provider.address, 0)["state"] == "paid"
    assert secrets_in(buyer.get(f"/v1/jobs/{approved}/work").content) == {FAILED}


def test_a_stranger_cannot_tell_a_job_task_or_errand_from_none(buyer, task, provider, stranger):
    job, unknown = buyer.hire(task, provider), "0x" + "12" * 32
    provider.deliver(job, RIGHT)
    ids = [job, task["id"], buyer.errand]
    for target, answer in answers(stranger, *ids).items():
        assert not secrets_in(answer.content), target
        if (known := next((id for id in ids if id in target), None)) and "events" not in target:
            # Whoever is no reviewer is refused before the id is looked up.
            if target.endswith("/review"):
                refused(answer, 403, "wrong_party")
            else:
                refused(answer, 404, "not_logged" if "/v1/log/" in answer.url else "not_found")
            assert answer.text.replace(known, unknown) == stranger.get(target.replace(known, unknown)).text
        # The log names each settled job, as the chain does.
        elif target != "/v1/log/entries":
            assert job not in answer.text, target
    for name in ("cancellation", "abandonment", "approval", "refund"):
        refused(stranger.post(f"/v1/jobs/{job}/{name}", {"signature": "0x"}), 404, "not_found")
    refused(stranger.post("/v1/jobs", stranger.posting(task)), 404, "not_found")


def test_only_the_provider_who_holds_a_job_spends_attempts_or_reads_its_work(node, buyer, task, stranger):
    former, present, job = Party(node), Party(node), buyer.hire(task)
    assert stranger.job(job)["task"]["title"] == "Greet" and learns(stranger, job) == set()
    refused(stranger.submit(job, RIGHT), 403, "wrong_party")
    former.accept(job)
    former.deliver(job, WRONG)
    assert former.decide(job, "Abandonment", 0)["state"] == "funded"
    assert learns(stranger, job) == set()
    refused(former.submit(job, RIGHT, attempt=2, round=1), 409, "wrong_state")

    present.accept(job)
    refused(former.submit(job, RIGHT, attempt=2, round=1), 403, "wrong_party")
    refused(buyer.submit(job, RIGHT, attempt=2, round=1), 403, "wrong_party")
    refused(stranger.submit(job, RIGHT, attempt=2, round=1), 404, "not_found")
    assert buyer.job(job)["attempts_used"] == 1
    assert present.deliver(job, RIGHT, attempt=2, round=1)["state"] == "paid"
    assert learns(former, job) == {TESTS_SECRET, FAILED}
    assert learns(present, job) == {TESTS_SECRET, PASSED}
    assert [submission["number"] for submission in former.job(job)["submissions"]] == [1]


def test_code_that_prints_hidden_tests_teaches_its_provider_nothing(buyer, repository, provider, tmp_path):
    task = buyer.upload(repository.package("hidden = true"))
    refused(buyer.post("/v1/jobs", buyer.posting(task, public=True)), 422, "terms_invalid")
    job = buyer.hire(task, provider)
    provider.deliver(job, patch(FIX, "notes"))
    assert "`notes` is outside" in ok(provider.get(f"/v1/jobs/{job}/submissions/1/feedback"))["message"]
    assert provider.deliver(job, patch("cat tests/*"), attempt=2)["attempts_used"] == 2
    assert learns(provider, job, task["id"]) == set() and verifies(provider, job, tmp_path)
    assert provider.deliver(job, patch(f"cat tests/*; {FIX}"), attempt=3)["state"] == "paid"
    assert learns(provider, job, task["id"]) == set() and verifies(provider, job, tmp_path)
    assert secrets_in(buyer.get(f"/v1/jobs/{job}/submissions/3/feedback").content) == {TESTS_SECRET}


def test_anyone_reads_a_public_job_and_its_work_once_it_is_decided(buyer, task, provider, stranger, tmp_path):
    job = buyer.hire(task, provider, public=True)
    provider.deliver(job, WRONG)
    assert learns(stranger, job) == learns(buyer, job) == {TESTS_SECRET}
    refused(stranger.submit(job, RIGHT, attempt=2), 403, "wrong_party")
    provider.deliver(job, RIGHT, attempt=2)
    assert learns(stranger, job, task["id"]) == {TESTS_SECRET, FAILED, PASSED}
    assert verifies(stranger, job, tmp_path)


def test_a_provider_sees_only_its_own_quote(node, buyer, task, stranger):
    terms = buyer.terms(task)
    target = "/v1/tenders/" + ok(buyer.post("/v1/tenders", {"task": task["id"], "terms": terms}))["id"]
    for price, provider in [("900", Party(node)), ("800", Party(node))]:
        acceptance = provider.acceptance(
            buyer.job_id({**terms, "provider": provider.address, "price": price})
        )
        seen = ok(provider.post(f"{target}/quotes", {"price": price, "acceptance": acceptance}))
        assert [quote["price"] for quote in seen["quotes"]] == [price] and seen["task_id"] is None
    assert ok(stranger.get(target))["quotes"] == []
    refused(stranger.send("DELETE", target), 403, "wrong_party")
    assert [quote["price"] for quote in ok(buyer.send("DELETE", target))["quotes"]] == ["800", "900"]
    refused(stranger.get(target), 404, "not_found")


def test_the_base_holds_one_commit(buyer, task, repository, provider, tmp_path):
    with tarfile.open(
        fileobj=io.BytesIO(provider.get(f"/v1/jobs/{buyer.hire(task, provider)}/base").content)
    ) as tar:
        pack = tar.extractfile("base.pack").read()
    git(tmp_path, "init")
    git(tmp_path, "unpack-objects", input=pack)
    objects = git(tmp_path, "cat-file", "--batch-all-objects", "--batch")
    assert re.findall(r"(\w{40}) commit ", objects.decode("latin-1")) == [repository.base]
    assert b"echo hi" in objects and not secrets_in(objects)
    assert buyer.upload(repository.package(commits=2))["problems"][0]["code"] == "package_invalid"


@pytest.mark.parametrize(
    "account, problems", [(None, ["not_allowed"]), (TRUSTED, [])], ids=["stranger", "trusted"]
)
def test_setup_runs_only_for_a_trusted_buyer(node, repository, account, problems):
    task = Party(node, account).upload(repository.package('[environment]\nsetup = ["touch", "ready"]'))
    assert [problem["code"] for problem in task["problems"]] == problems
    assert task["state"] == "unfit" if problems else task["spec"]["environment"]["setup"]


def test_a_failed_setup_shows_its_output_and_none_of_the_nodes_folders(node, repository):
    task = Party(node, TRUSTED).upload(
        repository.package('[environment]\nsetup = "echo $((6 * 7))nd; exit 1"')
    )
    assert "42nd" in task["problems"][0]["message"] and str(node.data) not in str(task)
