"""Loaded by schemathesis: signs each request that it makes up, and aims most of them at things that exist."""

import json
import os
from collections import defaultdict
from itertools import count
from types import SimpleNamespace

import requests
import schemathesis
from client import Party
from eth_account import Account

WORLD = json.loads(os.environ["WORLD"])
PARTY = Party(SimpleNamespace(about=WORLD["about"]), Account.from_key(WORLD["key"]))
TURNS = defaultdict(count)


class Signature(requests.auth.AuthBase):
    def __call__(self, request):
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        key = request.headers.get("Idempotency-Key", "").strip()
        request.headers["Authorization"] = PARTY.authorization(request.method, request.path_url, body, key)
        return request


schemathesis.auth.set_from_requests(Signature())


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.path == "/v1/events" and (case.query or {}).get("follow", True) in (True, "true"):
        # A stream that follows has no end to wait for.
        case.query = {**(case.query or {}), "follow": "false"}
    if case.path == "/v1/tickets" and str((case.query or {}).get("wait")) in map(str, range(1, 31)):
        # No ticket will come.
        case.query = {**case.query, "wait": "0"}
    path, ids = case.path_parameters or {}, WORLD["ids"].get(case.path.partition("/{id}")[0])
    if not case.meta or not case.meta.generation.mode.is_positive:
        return
    turn = next(TURNS[case.operation.label])
    if turn % 4 == 3:
        return
    if ids and "address" in path:
        path["address"] = ids[0]
    if ids and "id" in path:
        path["id"] = ids[turn // 2 % len(ids)]
        if "number" in path:
            path["number"] = 1
    if isinstance(case.body, dict):
        case.body = aimed(
            case.body, {**WORLD["fields"], "job_id": path.get("id", WORLD["ids"]["/v1/jobs"][0])}
        )


def aimed(value, fields):
    """With real values in the fields that are checked first, so that the later checks are reached."""
    if not isinstance(value, dict):
        return value
    return {name: fields.get(name) or aimed(inner, fields) for name, inner in value.items()}
