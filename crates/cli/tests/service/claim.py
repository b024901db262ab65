"""A provider that stakes, and vouches for a run of two steps that it makes up."""

import hashlib
import json
import os
import time

from client import digest, ok, to_hex
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from eth_utils import keccak

TOKENS = ["input", "cached_input", "cache_write", "cache_write_long", "output", "reasoning"]
COUNTS = ["model_calls", "estimated", "transactions", "tool_calls", "refused", "commands", "file_changes"]
TOTALS = {"usd": "0", "gas_usd": "0", "tokens": dict.fromkeys(TOKENS, 0), **dict.fromkeys(COUNTS, 0)}


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def named(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def stake(owner, arbiter, amount):
    escrow, expiry = owner.node.about["deployment"]["escrow"], int(time.time()) + 3600
    vault = to_hex(keccak(b"\xd6\x94" + bytes.fromhex(escrow[2:]) + b"\x02")[12:])
    message = {"owner": owner.address, "arbiter": arbiter, "amount": amount, "nonce": 1, "expiry": expiry}
    nonce = owner.hash("Staking", *message.values())
    payment = owner.sign("ReceiveWithAuthorization", owner.address, vault, amount, 0, expiry + 1, nonce)
    errand = {"kind": "stake", **message, "amount": str(amount), "signature": payment}
    owner.done(owner.post("/v1/errands", errand))


def passing(spec, work, line):
    walls = {"runtime": "none", "namespaces": [], "interfaces": [], "seccomp": False, "unprivileged": False}
    run = {"isolation": "shared", "confinement": walls | dict.fromkeys(["memory", "processes", "disk"])}
    run |= {"ending": {"exited": 0}, "complete": True, "broken_files": [], "findings": []}
    run["tests"] = [{"id": test, "file": "", "outcome": "passed"} for test in spec["pins"]["required"]]
    now = {"kind": "file", "content": named(f"{line}\n".encode())}
    changes = [{"path": "src/greet.sh", "now": now, "left_out": False}]
    about = {"version": 1, "spec": named(canonical(spec)), "submission": named(work)}
    return about | {"issuer": None, "patch_problem": None, "changes": changes, "runs": [run]}


def vouch(provider, job, work, line):
    """Claims that `work` passes, and that it leaves `line` in the greeting."""
    evidence, recorder = (
        passing(ok(provider.get(f"/v1/jobs/{job}/spec")), work, line),
        Ed25519PrivateKey.generate(),
    )
    binding = {"job_id": job, "provider": provider.address, "round": 0, "attempt": 1}
    start = {"version": 1, "task": evidence["spec"], "job": binding, "prices": named(b"")}
    end = {
        "stop": {"ended": {"exited": 0}},
        "submission": named(work),
        "evidence": named(canonical(evidence)),
    }
    end["verdict"] = ["pass", "tests_passed"]
    steps, leaves = [], [to_hex(bytes(32))]
    for number, deed in enumerate([{"started": start | {"budget": None, "time": 0}}, {"ended": end}]):
        step = {"number": number, "previous": leaves[-1], "salt": to_hex(os.urandom(32)), "at_ms": 0}
        steps.append(step | {"deed": deed, "parts": {}, "cost": "0", "totals": TOTALS})
        leaves.append(digest(b"\0" + canonical(steps[-1])))
    summary = start | end | {"steps": 2, "totals": TOTALS, "runtime": named(b""), "key": named(b"")}
    summary["root"] = digest(b"\1" + bytes.fromhex(leaves[1][2:] + leaves[2][2:]))
    summary["recorder"] = recorder.public_key().public_bytes_raw().hex()
    bound = hashlib.sha256(b"holdback trajectory summary 1\n" + canonical(summary)).digest()
    seal = {"summary": summary, "signature": to_hex(recorder.sign(bound)), "attestation": "software"}
    shown = [{"step": step, "path": [leaves[2 - step["number"]]], "opened": {}} for step in steps]
    claim = {"attempt": 1, "evidence": evidence, "extract": {"seal": seal, "shown": shown}}
    claim |= {"keys": {"buyer": "0x00", "panel": "0x00"}, "signature": provider.sign("Vouching", job, bound)}
    for route, body in [("trajectory", b"holdback-trajectory\1 that nobody opens"), ("claim", claim)]:
        response = provider.send("PUT", f"/v1/jobs/{job}/{route}", body)
        assert response.status_code == 204, response.text
