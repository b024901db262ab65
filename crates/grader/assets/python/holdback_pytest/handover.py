"""What the running test handed to the code under test, judged leniently and from the test's side alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from os import getcwd
from pathlib import PurePath
from posixpath import dirname, join, normpath
from sys import _getframe
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .origins import (
    BUYER,
    CODE_CONSTANTS,
    FRAME_GLOBALS,
    FRAME_LOCALS,
    FUNCTION_GLOBALS,
    PROVIDER,
    Origins,
    nested_code,
    outwards,
)
from .reporter import Reporter
from .texts import enclosing, text

# A path that is joined with a name, as in `HERE / "data.csv"`, stands for that name only.
JOINED = r"""(/\s*|(join|joinpath|with_name)\(.*)(f?["'](?!\.\.?["'])|(?<=/ )[a-z_])"""
STRING_METHODS = {
    "split",
    "rsplit",
    "join",
    "partition",
    "rpartition",
    "strip",
    "rstrip",
    "replace",
    "endswith",
}


class Offer:
    """The strings, paths and modules that a test holds."""

    def __init__(self) -> None:
        self.words: set[str] = set()

    def add(self, values: Iterable[object], depth: int = 2) -> None:
        for value in list(values)[:500]:
            kind = type(value)
            if kind is str or issubclass(kind, PurePath) or kind.__name__ == "LocalPath":
                self.words.add(str(value)[:4096])
            elif issubclass(kind, ModuleType):
                self.words.add(getattr(value, "__name__", ""))
            elif depth and isinstance(value, (list, tuple, set, dict)) and kind.__module__ == "builtins":
                self.add(value.values() if isinstance(value, dict) else value, depth - 1)

    def add_code(self, code: CodeType, scope: dict[str, Any]) -> None:
        around = enclosing(code.co_filename, code.co_firstlineno) if code.co_name != "<module>" else []
        end = getattr(around[-1], "end_lineno", None) if around else None
        lines = text(code.co_filename).split("\n")[code.co_firstlineno - 1 : end]
        for part in nested_code(code):
            constants = [value for value in CODE_CONSTANTS(part) if type(value) in (str, tuple)]
            # Rewritten assertions add constants of their own.
            self.add(value for value in constants if type(value) is tuple or is_spelled(value, lines, part))
            for name in part.co_names:
                uses = [line for line in lines if name in line and not re.search(JOINED, line)]
                if uses and name in scope:
                    self.add([scope[name]])
                if uses and name == "__file__":
                    steps = max(
                        len(re.findall(r'parent\b|dirname|"\.\."', line)) + 9 * ("parents" in line)
                        for line in uses
                    )
                    folder = code.co_filename
                    for _ in range(steps):
                        folder = dirname(folder) if folder.count("/") > 2 else folder
                    self.add([folder])
                elif uses and name in ("getcwd", "cwd", "curdir", "rootdir", "rootpath"):
                    self.add(["."])
                elif uses and name in ("fspath", "getfile", "getsourcefile", "co_filename"):
                    self.add([code.co_filename])

    def names_file(self, path: str) -> bool:
        stem = re.escape(path.rpartition("/")[2].rpartition(".")[0])
        return any(re.search(rf"(^|[\s/.:'\"]){stem}($|[\s.:;'\"])", word) for word in self.words)

    def covers(self, path: str) -> bool:
        places = {
            normpath(join(getcwd(), word.partition("*")[0] or ("." if word.endswith(".py") else "\0")))
            for word in self.words
        }
        return self.names_file(path) or any(path.startswith(place + "/") for place in places)


def is_spelled(word: str, lines: list[str], code: CodeType) -> bool:
    if word in (".", "..") and STRING_METHODS.intersection(code.co_names):
        return False
    return any(
        f'"{word}"' in line or f"'{word}'" in line or (len(word) > 12 and word[:12] in line) for line in lines
    )


class Handover:
    def __init__(self, origins: Origins, reporter: Reporter) -> None:
        self.origins = origins
        self.reporter = reporter

    def offer(self) -> Offer:
        offer = Offer()
        for frame in outwards(_getframe(1)):
            code = frame.f_code
            origin = self.origins.of_code(code)
            if origin is PROVIDER and code.co_name == "<module>" and not code.co_filename.startswith("<"):
                # Nothing has been handed to a module that is still being imported.
                return offer
            if origin is BUYER:
                offer.add_code(code, FRAME_GLOBALS(frame))
                if code.co_name != "<module>":
                    offer.add(FRAME_LOCALS(frame).values())
        item: Any = self.reporter.item
        if item is None:
            return offer
        offer.add((getattr(item, "funcargs", None) or {}).values())
        test = getattr(item, "_obj", None)
        owner = getattr(test, "__self__", None)
        functions = [test, *(getattr(owner, name, None) for name in ("setUp", "setUpClass", "setup_method"))]
        if owner is not None:
            fields = {**vars(type(owner)), **getattr(owner, "__dict__", {})}
            offer.add(value for name, value in fields.items() if not name.startswith("__"))
        for definitions in getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).values():
            functions += [definition.func for definition in definitions]
        for function in (getattr(function, "__func__", function) for function in functions):
            if isinstance(function, FunctionType) and self.origins.of_code(function.__code__) is BUYER:
                offer.add_code(function.__code__, FUNCTION_GLOBALS(function))
        return offer
