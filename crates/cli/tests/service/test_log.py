"""Reads the receipt log as docs/log.md describes it, with none of our code."""

import base64
import hashlib
import json

import rfc8785
from client import ok, until
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from task import FIX, patch


def entry_of(envelope):
    receipt = json.loads(base64.b64decode(envelope["payload"]))["predicate"]
    attempt, settlement = receipt["attempt"], receipt["settlement"]
    claims = {name: receipt[name] for name in ("deployment", "terms", "spec", "settlement")}
    claims |= {"issuer": receipt["issuer"]["key"], "agents": []}
    claims["acceptance"] = {name: receipt["acceptance"][name] for name in ("message", "included")}
    claims["attempt"] = {
        "submission": attempt["submission"],
        "source": attempt.get("source"),
        "conclusion": None if attempt["verdict"]["message"]["passed"] else attempt["conclusion"],
        "verdict": attempt["verdict"]["message"],
        "included": settlement["included"],
    }
    digest, included = hashlib.sha256(rfc8785.dumps(claims)).hexdigest(), settlement["included"]
    return f"holdback-receipt/v1 {receipt['job_id']} {included['block']} {included['transaction']} sha256:{digest}"


def test_another_program_finds_the_entries_and_accepts_the_checkpoint(node, buyer, task, provider):
    job, entries = buyer.hire(task, provider), []
    for attempt, work in enumerate([patch("echo no"), patch(FIX)], 1):
        provider.deliver(job, work, attempt=attempt)
        entries.append(entry_of(ok(buyer.get(f"/v1/jobs/{job}/receipt"))))
    until(lambda: ok(node.unsigned("GET", "/v1/log"))["size"] == 2)
    assert ok(node.unsigned("GET", "/v1/log/entries"))["entries"] == entries

    leaves = [hashlib.sha256(b"\0" + entry.encode()).digest() for entry in entries]
    path, note = node.unsigned("GET", f"/v1/log/proofs/{leaves[1].hex()}").text.split("\n\n", 1)
    assert path == f"c2sp.org/tlog-proof@v1\nindex 1\n{base64.b64encode(leaves[0]).decode()}"
    assert note == node.unsigned("GET", "/v1/log/checkpoint").text

    name, key_id, key = ok(node.unsigned("GET", "/v1/log"))["verifier_key"].split("+", 2)
    root = base64.b64encode(hashlib.sha256(b"\1" + b"".join(leaves)).digest()).decode()
    text, signature = note.split(f"\n— {name} ")
    key, signature = base64.b64decode(key), base64.b64decode(signature)
    assert text == f"{name}\n2\n{root}\n" and key.hex() == "01" + node.about["receipt_key"]
    assert signature[:4].hex() == key_id == hashlib.sha256(f"{name}\n".encode() + key).hexdigest()[:8]
    Ed25519PublicKey.from_public_bytes(key[1:]).verify(signature[4:], text.encode())
