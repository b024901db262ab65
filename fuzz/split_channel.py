"""Fuzzes the tests' side of the split channel. Each line of an input is a message from the provider's side.

Given libFuzzer's arguments it runs under Atheris, and given none it checks its seeds.
"""

from __future__ import annotations

import io
import json
import os
import random
import subprocess
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from tempfile import NamedTemporaryFile, gettempdir
from typing import Any
from unittest import SkipTest

from holdback_split import plain
from holdback_split.client import Client, Unsplittable
from holdback_split.mirrors import registry
from holdback_split.terms import Terms
from holdback_split.wire import Broken, Line

SEEDS = Path(__file__).parent / "seeds/split"
WORDS = [
    *plain.TYPES,
    "ask",
    "value",
    "error",
    "too-large",
    "yours",
    "class",
    "object",
    "module",
    "coroutine",
]
WORDS += ["call", "getattr", "special", "member", "apply", "await", "output", "warning", "log", "limit"]
WORDS += [
    "builtins",
    "os",
    "subprocess",
    "open",
    "eval",
    "system",
    "Popen",
    "KeyboardInterrupt",
    "SystemExit",
]
WORDS += [
    "unittest.case",
    "SkipTest",
    "__init__",
    "__call__",
    "__globals__",
    "__class__",
    "_secret",
    "expected",
]
FORBIDDEN = (open, eval, exec, getattr, __import__, os.system, subprocess.Popen)
# In two parts, so that no comparison shows it to the fuzzer.
ANSWER = ("forty", "two")


class Question:
    """An object that a test passed. The provider's side knows it as 1, and its method as 2."""

    def __init__(self) -> None:
        self.amount = 5
        self.expected = self._secret = "-".join(ANSWER)

    def double(self, amount: int) -> int:
        return 2 if amount else 0


class Script(Line):
    """A line on which all is said already."""

    def __init__(self, said: bytes) -> None:
        super().__init__(NOWHERE)
        self.unread += said
        self.sent = b""

    def write(self, data: bytes) -> None:
        self.sent += data


class Buyers(Terms):
    def is_buyers(self, path: str) -> bool:
        return path == __file__


def read_terms() -> Terms:
    told = {
        "repo": "/holdback/repo",
        "helper": "/bin/true",
        "address": "",
        "pinning": True,
        "python": ["bill"],
    }
    with NamedTemporaryFile("w") as file:
        json.dump({**told, "private": [], "buyers": [], "sources": []}, file)
        file.flush()
        return Buyers(file.name)


TERMS = read_terms()
NOWHERE = os.open(os.devnull, os.O_RDONLY)


def converse(said: bytes) -> str:
    """How a call ends that is answered so."""
    vars(registry).update(vars(type(registry)()))
    plain.tags.clear()
    client, line, question = Client(TERMS, NOWHERE), Script(said), Question()
    client.local.line = line
    for number, value in ((1, question), (2, question.double)):
        client.exports[number] = client.exports[id(value)] = value
    sink = io.TextIOWrapper(io.BytesIO())
    try:
        with warnings.catch_warnings(record=True), redirect_stdout(sink), redirect_stderr(sink):
            kind, body = client.converse(line)
    except (Broken, Unsplittable):
        # Anything else could be what a test expects with `pytest.raises`.
        return "broken"
    finally:
        assert "-".join(ANSWER).encode() not in line.sent, "the expected value was given away"
    assert kind in ("value", "error"), "a message of no known kind was taken for a value"
    assert not issubclass(type(body), (SkipTest, KeyboardInterrupt)), (
        "the code can end a test otherwise than fail it"
    )
    if is_plain(body):
        message = client.encode(body, line, 0)
        again = client.decode(json.loads(json.dumps(message)))
        assert type(again) is type(body) and spelled(client.encode(again, line, 0)) == spelled(message)
    return kind


def is_plain(value: object) -> bool:
    assert not any(value is it for it in FORBIDDEN), "the code can have a test run anything"
    tag = plain.tag_of(type(value))
    if tag is None or type(value) is int:
        return type(value) in (type(None), bool, int, float, str)
    return all(list(map(is_plain, plain.TYPES[tag][0](value))))


def spelled(message: Any) -> str:
    """Alike for two sets that differ only in their order."""
    if type(message) is not list:
        return repr(message)
    parts = list(map(spelled, message))
    return ",".join(sorted(parts) if message[0].endswith("set") else parts)


def framed(lines: bytes) -> bytes:
    return b"".join(len(line).to_bytes(4, "big") + line for line in lines.splitlines())


def run(lines: bytes) -> None:
    converse(framed(lines) + lines)


def mutate(lines: bytes, dice: random.Random) -> bytes:
    """Replaces, adds or removes one item of one list, which leaves the JSON readable."""
    messages = [json.loads(line) for line in lines.splitlines()]
    lists: list[list[Any]] = [messages]
    for items in lists:
        lists.extend(item for item in items if type(item) is list)
    items, donor = dice.choice(lists), dice.choice(lists)
    word = dice.choice(WORDS)
    choices = [word, word, [word, *items[1:]], ["yours", 1], None, dice.randrange(-1, 4), *donor[:4]]
    new, at = json.loads(json.dumps(dice.choice(choices))), dice.randrange(len(items) + 1)
    items[at : at + dice.choice([0, 1, 1])] = dice.choice([[], [new], [new], [new]])
    return "\n".join(json.dumps(message, separators=(",", ":")) for message in messages).encode()


def seeds() -> list[tuple[str, bytes]]:
    """Each file is named for how its conversations end, and has an empty line between them."""
    return [(file.name, it) for file in sorted(SEEDS.iterdir()) for it in file.read_bytes().split(b"\n\n")]


def fuzz() -> None:
    atheris = import_module("atheris")

    def mutator(lines: bytes, size_max: int, seed: int) -> Any:
        try:
            changed = mutate(lines, random.Random(seed)) if seed % 4 else b""
        except (ValueError, RecursionError):
            changed = b""
        return changed if 0 < len(changed) <= size_max else atheris.Mutate(lines, size_max)

    for module in [it for name, it in sys.modules.items() if name.startswith("holdback_split.")]:
        classes = [it for it in vars(module).values() if isinstance(it, type)]
        for member in [it for scope in [module, *classes] for it in vars(scope).values()]:
            if type(member) is type(run) and getattr(member, "__module__", "") == module.__name__:
                atheris.instrument_func(member)
    folder = Path(gettempdir())
    (folder / "words").write_text("".join(f'"{word}"\n' for word in WORDS))
    for number, (_, lines) in enumerate(seeds()):
        (folder / f"seeds/{number}").write_bytes(lines)
    atheris.Setup(sys.argv, run, custom_mutator=mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    sys.stdin = io.StringIO()
    if sys.argv[1:]:
        fuzz()
    for ending, conversation in seeds():
        assert converse(framed(conversation)) == ending, conversation
