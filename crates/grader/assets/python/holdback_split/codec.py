"""Lets a test use a codec that the provider's code registered, as in `text.encode("rot47")`.

A codec sees what a test encodes, which may be the expected value. So the test must spell out its name
where it first uses it, and counts as provider-decided.
"""

from __future__ import annotations

import ast
import codecs
import sys
import threading
from types import FrameType
from typing import Any, Callable, Iterator

from .fence import Fence

PARTS = ("encode", "decode", "streamreader", "streamwriter", "incrementalencoder", "incrementaldecoder")
# Which argument of these functions names a codec.
PLACES = dict.fromkeys("encode decode iterencode iterdecode bytes bytearray str".split(), 1)
PLACES.update(dict.fromkeys(["lookup", "getencoder", "getdecoder", "getreader", "getwriter"], 0))
PLACES.update(getincrementalencoder=0, getincrementaldecoder=0)


def bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def naming_arguments(call: ast.Call) -> list[ast.expr]:
    function = call.func
    if isinstance(function, ast.Attribute) and getattr(function.value, "id", None) != "codecs":
        place = 0 if function.attr in ("encode", "decode") else None
    else:
        place = PLACES.get(getattr(function, "attr", getattr(function, "id", "")))
    given = call.args[place : place + 1] if place is not None else []
    return given + [keyword.value for keyword in call.keywords if keyword.arg == "encoding"]


def spelled_in(file: str) -> Iterator[tuple[range, str]]:
    """The lines of each statement that names a codec by a literal or a constant of its file, and that name."""
    try:
        with open(file, "rb") as source:
            tree = ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):
        return
    assignments = [node for node in tree.body if isinstance(node, ast.Assign)]
    constants = {getattr(target, "id", None): node.value for node in assignments for target in node.targets}
    for statement in (node for node in ast.walk(tree) if isinstance(node, ast.stmt)):
        heads = [it for it in ast.iter_child_nodes(statement) if isinstance(it, (ast.expr, ast.withitem))]
        for call in (node for head in heads for node in ast.walk(head) if isinstance(node, ast.Call)):
            for argument in naming_arguments(call):
                given = constants.get(argument.id) if isinstance(argument, ast.Name) else argument
                if isinstance(given, ast.Constant) and isinstance(given.value, str):
                    yield range(statement.lineno, (call.end_lineno or call.lineno) + 1), bare(given.value)


class Codecs:
    def __init__(self, fence: Fence) -> None:
        self.fence = fence
        self.client = fence.client
        self.spelled: dict[str, list[tuple[range, str]]] = {}
        self.local = threading.local()
        self.is_used = False

    def install(self) -> None:
        # Python asks in order, so the provider's side never replaces a codec of the standard library.
        codecs.register(self.search)

    def is_meant(self, name: str) -> bool:
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_code.co_filename == __file__:
            frame = frame.f_back
        # Or it could decode a module's source.
        if not self.fence.is_tests_deed(frame):
            return False
        while frame is not None and not self.client.terms.is_buyers(frame.f_code.co_filename):
            frame = frame.f_back
        if frame is not None:
            file = frame.f_code.co_filename
            if file not in self.spelled:
                self.spelled[file] = list(spelled_in(file))
            self.client.codecs.update(it for lines, it in self.spelled[file] if frame.f_lineno in lines)
        return bare(name) in self.client.codecs

    def is_registered_here(self, name: str) -> bool:
        """The tests and their libraries register their codecs after this search, so Python asks them later."""
        self.local.stands_aside = True
        try:
            codecs.lookup(name)
        except LookupError:
            return False
        finally:
            self.local.stands_aside = False
        return True

    def search(self, name: str) -> codecs.CodecInfo | None:
        if getattr(self.local, "stands_aside", False) or not self.is_meant(name):
            return None
        found = None if self.is_registered_here(name) else self.client.ask("codec", name, PARTS)
        if found is None:
            return None
        parts = dict(zip(PARTS, found))

        # Python remembers a codec, so each use is checked.
        def use(part: str) -> Any:
            if not self.is_meant(name):
                self.client.refuse("codecs", f"the test uses the codec `{name}` without naming it")
            self.client.is_decided = self.is_used = True
            return parts[part]

        def later(part: str) -> Callable[..., Any]:
            def call(data: object, *arguments: object, **keywords: object) -> Any:
                return use(part)(bytes(data) if type(data) is memoryview else data, *arguments, **keywords)

            return call

        def on_use(part: str) -> property:
            return property(lambda _: use(part))

        scope = {"name": name, **{part: on_use(part) for part in PARTS}}
        kind: Any = type("CodecInfo", (codecs.CodecInfo,), scope)
        made: codecs.CodecInfo = tuple.__new__(kind, map(later, PARTS[:4]))
        return made
