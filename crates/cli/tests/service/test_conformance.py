"""Holds the node against its OpenAPI document. The node connects to no URL, so those that are made up stay text."""

import base64
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from claim import stake, vouch
from client import Party, digest, ok, to_hex, until
from openapi_spec_validator import validate
from task import FIX, patch

HERE = Path(__file__).parent
# This client makes none of these, so only their refusals are held against the document. The Rust client reads them.
NOT_POPULATED = r"^/v1/(tickets|channels|choices)/|/(parts|reviews?|brief)$"
OPTIONS = ("--listing-stake", "0")


def test_the_document_is_valid(node):
    validate(node.document)


def populate(buyer, task, repository):
    """The ids of a job in each state, and of whatever else a path can name, by the path's start."""
    other = Party(buyer.node)
    paid, failed, cancelled = buyer.hire(task, other), buyer.hire(task, buyer), buyer.hire(task)
    other.deliver(paid, patch(FIX))
    buyer.deliver(failed, patch("echo no"))
    buyer.decide(cancelled, "Cancellation", 0)
    jobs = [paid, failed, cancelled, buyer.hire(task, public=True), buyer.hire(task, other)]
    arbiter = buyer.sit()
    stake(other.funded(), arbiter, 1)
    attested = buyer.upload(repository.package('[run]\nattested = "software"'))
    challenged = buyer.hire(attested, other, attempts=1, arbiter=arbiter, stake=1)
    vouch(other, challenged, patch(FIX), FIX)
    assert other.deliver(challenged, patch(FIX))["run"]["audited"]
    buyer.challenge(challenged)
    ok(buyer.send("PUT", f"/v1/jobs/{challenged}/disclosure", b"sealed"))
    jobs.insert(0, challenged)
    tender = ok(buyer.post("/v1/tenders", {"task": task["id"], "terms": buyer.terms(task)}))["id"]
    other.get_listed()
    route = ok(
        buyer.post("/v1/routes", {"task": task["id"], "budget": "2000000", "attempts": 1, "explore": True})
    )
    package = {"package": base64.b64encode(repository.package()).decode()}
    sale = buyer.buy("/v1/verdicts", {**package, "patch_base64": base64.b64encode(patch(FIX)).decode()})
    order = buyer.buy(
        "/v1/orders", {**package, "secret": "s" * 16, "buyer": buyer.address, "price": "100000"}
    )
    other.accept(order["job_id"])
    other.deliver(order["job_id"], patch(FIX))
    entries = until(lambda: ok(buyer.get("/v1/log/entries"))["entries"])
    return {
        "/v1/log/proofs": [digest(b"\0" + entry.encode()) for entry in entries],
        "/v1/jobs": jobs,
        "/v1/orders": [order["id"]],
        "/v1/verdicts": [sale["id"]],
        "/v1/tasks": [task["id"]],
        "/v1/tenders": [tender],
        "/v1/routes": [route["id"]],
        "/v1/providers/{address}": [other.address],
        "/v1/errands": [buyer.errand],
        "/v1/arbiters/{address}": [arbiter],
    }


def test_schemathesis_finds_no_server_error_and_no_breach(node, buyer, task, repository, tmp_path):
    world = {"about": node.about, "key": to_hex(buyer.account.key), "ids": populate(buyer, task, repository)}
    world["fields"] = dict.fromkeys(["buyer", "provider", "owner", "account"], buyer.address)
    world["fields"] |= {"task": task["id"], "work": task["work"], "verifier": node.about["verifier"]}
    before = node.metrics()
    command = ["-B", "-m", "schemathesis.cli", "--config-file", HERE / "schemathesis.toml", "run"]
    done = subprocess.run(
        [sys.executable, *command, f"{node.url}/openapi.json"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": HERE, "WORLD": json.dumps(world)},
        check=False,
    )
    assert done.returncode == 0

    answered = {
        name[1:]: int(count - before.get(name, 0))
        for name, count in node.metrics().items()
        if name[0] == "holdback_http_requests_total" and count > before.get(name, 0)
    }
    statuses = Counter(status for _, _, status in Counter(answered).elements())
    print(sorted(statuses.items()))
    assert not [status for status in statuses if status.startswith("5")]
    succeeded = {route for method, route, status in answered if method == "GET" and status == "200"}
    readable = {path for path, methods in node.document["paths"].items() if "get" in methods}
    assert {path for path in readable - succeeded if not re.search(NOT_POPULATED, path)} == set()
