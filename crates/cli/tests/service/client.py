"""A party that speaks to a node with other people's libraries, by the docs alone."""

import base64
import hashlib
import json
import os
import re
import time

import requests
import rfc8785
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from eth_abi import encode
from eth_account import Account
from eth_account.messages import encode_typed_data
from eth_utils import keccak

NOBODY = "0x" + "00" * 20
SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
MESSAGES = {
    "Request": "address node,address account,string method,string target,bytes32 body,"
    "string idempotencyKey,bytes32 nonce,uint64 expires",
    "Terms": "bytes32 work,bytes32 salt,address buyer,address provider,address payee,address verifier,"
    "uint128 price,uint128 verifierFee,uint8 attempts,uint64 deadline,uint32 workTime,uint32 gradingTime,"
    "uint32 window,address arbiter,address disputes,uint128 stake",
    "ReceiveWithAuthorization": "address from,address to,uint256 value,uint256 validAfter,"
    "uint256 validBefore,bytes32 nonce",
    "TransferWithAuthorization": "address from,address to,uint256 value,uint256 validAfter,"
    "uint256 validBefore,bytes32 nonce",
    "Acceptance": "bytes32 jobId,address provider,address payee,uint32 round,uint64 expiry",
    "Submission": "bytes32 jobId,address provider,address payee,uint32 round,uint8 attempt,bytes32 content",
    "Mandate": "bytes32 jobId,address provider,address payee,uint32 round,string source",
    "Cancellation": "bytes32 jobId,uint32 round",
    "Abandonment": "bytes32 jobId,uint32 round",
    "Approval": "bytes32 jobId,address provider,uint32 round",
    "Staking": "address owner,address arbiter,uint128 amount,uint64 nonce,uint64 expiry",
    "Vouching": "bytes32 jobId,bytes32 summary",
    "Listing": "address provider,bytes32 manifest,uint64 issuedAt",
    "Challenge": "bytes32 jobId,address challenger,bytes32 grounds,uint64 expiry",
}


def to_hex(data):
    return "0x" + bytes(data).hex()


def digest(data):
    return to_hex(hashlib.sha256(data).digest())


def until(find, seconds=120):
    """What `find` returns, once that is anything."""
    end = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.05)
    return found


def ok(response):
    assert response.ok, f"{response.request.method} {response.url}: {response.text}"
    return response.json()


def refused(response, status, code):
    """The problem in `response`, which must be this one."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    problem = response.json()
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code), problem
    assert problem["type"] == f"urn:holdback:problem:{code}" and problem["detail"] and problem["hint"]
    return problem


def new_session():
    session = requests.Session()
    session.trust_env = False
    return session


def seal(work, job, sealing_key):
    key, job, recipient = os.urandom(32), bytes.fromhex(job[2:]), bytes.fromhex(sealing_key[2:])
    wrapped = SUITE.encrypt(
        key, X25519PublicKey.from_public_bytes(recipient), b"holdback v1 key for grading" + job
    )
    commitment = hashlib.sha256(b"holdback v1 key commitment" + job + key).digest()
    header = b"holdback\x01\x01" + commitment + recipient + wrapped
    return header + ChaCha20Poly1305(key).encrypt(bytes(12), work, header)


class Party:
    def __init__(self, node, account=None):
        self.node, self.account, self.session = node, account or Account.create(), new_session()
        self.address = self.account.address.lower()

    def typed(self, name, *values):
        deployment = self.node.about["deployment"]
        domain = {"name": "Holdback", "version": "1", "verifyingContract": deployment["escrow"]}
        if name.endswith("WithAuthorization"):
            domain = {"name": deployment["token_name"], "version": deployment["token_version"]}
            domain["verifyingContract"] = deployment["token"]
        else:
            bound = [deployment[part] for part in ("token", "treasury", "judges", "reserve")]
            domain["salt"] = keccak(encode(["address"] * 4, bound))
        fields = [dict(zip(("type", "name"), field.split())) for field in MESSAGES[name].split(",")]
        message = {field["name"]: value for field, value in zip(fields, values, strict=True)}
        return encode_typed_data({**domain, "chainId": deployment["chain_id"]}, {name: fields}, message)

    def sign(self, name, *values):
        return to_hex(self.account.sign_message(self.typed(name, *values)).signature)

    def authorization(self, method, target, body=b"", key="", seconds=300, verifier=None):
        nonce, expires, body = to_hex(os.urandom(32)), int(time.time()) + seconds, digest(body)
        verifier = verifier or self.node.about["verifier"]
        signature = self.sign("Request", verifier, self.address, method, target, body, key, nonce, expires)
        return f"Holdback account={self.address}, body={body}, nonce={nonce}, expires={expires}, signature={signature}"

    def send(self, method, target, body=b"", key="", headers=(), **options):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": self.authorization(method, target, body, key), **dict(headers)}
        if key:
            headers["Idempotency-Key"] = key
        return self.node.send(self.session, method, target, data=body, headers=headers, **options)

    def get(self, target, **options):
        return self.send("GET", target, **options)

    def post(self, target, body=b"", **options):
        return self.send("POST", target, body, **options)

    def buy(self, target, body):
        """Pays what the 402 asks, by x402."""
        demand = self.post(target, body)
        wanted = json.loads(base64.b64decode(demand.headers["payment-required"]))["accepts"][0]
        fields = {"from": self.address, "to": wanted["payTo"], "value": wanted["amount"], "validAfter": "0"}
        fields |= {"validBefore": str(int(time.time()) + 600), "nonce": to_hex(os.urandom(32))}
        payload = {
            "authorization": fields,
            "signature": self.sign("TransferWithAuthorization", *fields.values()),
        }
        payment = json.dumps({"x402Version": 2, "accepted": wanted, "payload": payload}).encode()
        return ok(self.post(target, body, headers={"PAYMENT-SIGNATURE": base64.b64encode(payment)}))

    def funded(self):
        self.errand = ok(self.post("/v1/faucet"))["id"]
        assert ok(self.get(f"/v1/errands/{self.errand}?wait=30"))["state"] == "done"
        return self

    def upload(self, package):
        target = "/v1/tasks/" + ok(self.post("/v1/tasks", package))["id"]
        return until(lambda: (task := ok(self.get(target)))["state"] != "pinning" and task)

    def terms(self, task, provider=None, attempts=3):
        """In the order in which they are signed."""
        assert task["state"] == "fit", task["problems"]
        return {
            "work": task["work"],
            "salt": to_hex(os.urandom(32)),
            "buyer": self.address,
            "provider": provider.address if provider else NOBODY,
            "payee": NOBODY,
            "verifier": self.node.about["verifier"],
            "price": "1000000",
            "verifier_fee": self.node.about["fee"],
            "attempts": attempts,
            "deadline": int(time.time()) + 3600,
            "work_time": 0,
            "grading_time": task["grading_time_min"],
            "window": 0,
            "arbiter": NOBODY,
            "disputes": NOBODY,
            "stake": "0",
        }

    def hash(self, name, *values):
        typed = self.typed(name, *values)
        return to_hex(keccak(b"\x19\x01" + typed.header + typed.body))

    def job_id(self, terms):
        return self.hash("Terms", *terms.values())

    def posting(self, task, provider=None, attempts=3, arbiter=None, stake=0, **extra):
        terms, escrow = self.terms(task, provider, attempts), self.node.about["deployment"]["escrow"]
        if arbiter:
            terms |= {"arbiter": arbiter, "disputes": self.node.about["court"], "stake": str(stake)}
            terms["window"] = self.node.about["windows"]["default"]
        deposit, job = int(terms["price"]) + attempts * int(terms["verifier_fee"]), self.job_id(terms)
        payment = self.sign(
            "ReceiveWithAuthorization", self.address, escrow, deposit, 0, terms["deadline"], job
        )
        return {
            "task": task["id"],
            "terms": terms,
            "consent": {"payment": {"key": payment}},
            "delivery_key": to_hex(X25519PrivateKey.generate().public_key().public_bytes_raw()),
            "acceptance": provider and provider.acceptance(job),
            **extra,
        }

    def hire(self, task, provider=None, **options):
        """The id of a job that is funded, and accepted if it has a provider."""
        job = ok(self.post("/v1/jobs", self.posting(task, provider, **options)))["id"]
        assert self.rested(job)["state"] == ("accepted" if provider else "funded")
        return job

    def job(self, job):
        return ok(self.get(f"/v1/jobs/{job}"))

    def rested(self, job):
        return until(lambda: (seen := ok(self.get(f"/v1/jobs/{job}?wait=30")))["pending"] is None and seen)

    def acceptance(self, job, round=0):
        message = {"job_id": job, "provider": self.address, "payee": self.address, "round": round}
        message["expiry"] = int(time.time()) + 3600
        return {"message": message, "signature": {"key": self.sign("Acceptance", *message.values())}}

    def accept(self, job):
        ok(self.post(f"/v1/jobs/{job}/acceptance", self.acceptance(job, self.job(job)["round"])))
        assert self.rested(job)["state"] == "accepted"

    def decide(self, job, name, *values):
        ok(self.post(f"/v1/jobs/{job}/{name.lower()}", {"signature": self.sign(name, job, *values)}))
        return self.rested(job)

    def submit(self, job, work, attempt=1, round=0):
        signature = self.sign("Submission", job, self.address, self.address, round, attempt, digest(work))
        envelope = seal(work, job, self.node.about["sealing_key"])
        return self.post(f"/v1/jobs/{job}/submissions?attempt={attempt}&signature={signature}", envelope)

    def deliver(self, job, work, **options):
        ok(self.submit(job, work, **options))
        return self.rested(job)

    def link(self, job, repository, branch="main"):
        signature = self.sign("Mandate", job, self.address, self.address, 0, f"{repository}#{branch}")
        return self.post(
            f"/v1/jobs/{job}/link", {"repository": repository, "branch": branch, "signature": signature}
        )

    def done(self, response):
        assert ok(self.get(f"/v1/errands/{ok(response)['id']}?wait=30"))["state"] == "done"

    def sit(self):
        """The address of a panel on which it sits alone, and whose least bond is 1 USDC."""
        key = X25519PrivateKey.generate().public_key().public_bytes_raw()
        members = [{"address": self.address, "sealing_key": to_hex(key)}]
        panel = {"members": members, "threshold": 1, "ruling_time": 3600, "bond_min": "1000000"}
        self.done(self.post("/v1/errands", {"kind": "register_panel", "by": self.address, "panel": panel}))
        fields = ([self.address], [key], 1, 3600, 1000000)
        return to_hex(keccak(encode(["(address[],bytes32[],uint8,uint32,uint128)"], [fields]))[12:])

    def get_listed(self):
        """At a node that asks for no stake."""
        capability = {"category": "general", "description": "Mends scripts", "price": "1000000"}
        manifest = dict.fromkeys(["provider", "owner"], self.address)
        manifest |= {"version": 1, "issued_at": 1, "name": "Mender", "capabilities": [capability]}
        signature = {"key": self.sign("Listing", self.address, digest(rfc8785.dumps(manifest)), 1)}
        ok(self.send("PUT", "/v1/listing", {"manifest": manifest, "signature": signature}))
        trial = ok(self.post("/v1/listing/trial"))
        base, rate, step, far = re.findall(r"\d+", trial["task"]["description"])
        script = f"[ $2 = home ] || far={far}; echo $(({base} + {rate} * (($1 + {step} - 1) / {step}) + far))"
        self.accept(trial["id"])
        self.deliver(
            trial["id"], f"--- a/postage.sh\n+++ b/postage.sh\n@@ -1 +1 @@\n-echo 0\n+{script}\n".encode()
        )
        assert ok(self.post("/v1/listing/check-in"))["active"]

    def challenge(self, job):
        message = {"challenger": self.address, "grounds": digest(b"why"), "expiry": int(time.time()) + 3600}
        nonce, court = self.hash("Challenge", job, *message.values()), self.node.about["court"]
        payment = self.sign(
            "ReceiveWithAuthorization", self.address, court, 1000000, 0, message["expiry"] + 1, nonce
        )
        self.done(
            self.post(f"/v1/jobs/{job}/motions", {"kind": "challenge", **message, "signature": payment})
        )
        until(lambda: self.job(job)["case"])

    def events(self, query="", **options):
        return list(read_events(self.get(f"/v1/events?follow=false{query}", **options)))


def read_events(response):
    assert response.headers["content-type"] == "text/event-stream", response.text
    end = time.monotonic() + 120
    for line in response.iter_lines(chunk_size=None):
        assert time.monotonic() < end, "the stream brings nothing but keep-alives"
        if line.startswith(b"id: "):
            label = int(line[4:])
        elif line.startswith(b"data: "):
            event = json.loads(line[6:])
            assert event["id"] == label
            yield event
