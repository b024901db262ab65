"""Whose code something is, and on whose behalf it runs."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import partial
from os import getcwd
from posixpath import join, normpath
from sys import _getframe
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType

import _pytest
import pluggy

from .settings import Settings

BUYER = "buyer"  # tests, conftest files and their helpers
PROVIDER = "provider"  # what the submission changed; while pinning, all that it might change
SOURCE = "source"  # the rest of the repository
RUNNER = "runner"
LIBRARY = "library"

STDLIB = os.path.dirname(os.__file__) + "/"
OURS = os.path.dirname(__file__) + "/"
RUNNER_FOLDERS = (
    *(os.path.dirname(package.__file__ or "") + "/" for package in (_pytest, pluggy)),
    STDLIB + "unittest/case.py",
    OURS,
)
# Below these frames is whatever started pytest, which did not ask for what pytest does.
RUNNER_ENTRIES = ("from_call", "wrap_session", "_prepareconfig")


def is_test_name(path: str) -> bool:
    name = path.rpartition("/")[2]
    return (
        name == "conftest.py"
        or name.endswith("_test.py")
        or (name.startswith("test_") and name.endswith(".py"))
    )


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in CODE_CONSTANTS(code):
        if type(constant) is CodeType:
            yield from nested_code(constant)


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


# The readers as they are before the introspection guard wraps them.
CODE_CONSTANTS = vars(CodeType)["co_consts"].__get__
FRAME_LOCALS = vars(FrameType)["f_locals"].__get__
FRAME_GLOBALS = vars(FrameType)["f_globals"].__get__
FUNCTION_GLOBALS = vars(FunctionType)["__globals__"].__get__
MODULE_DICT = vars(ModuleType)["__dict__"].__get__


class Origins:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.files: dict[str, str] = {}
        # Modules that run in the provider's own sandbox.
        self.proxied: set[str] = set()
        # Code that the provider compiled while running, under whatever file name it chose.
        self.generated: dict[CodeType, None] = {}
        self.generated_names: set[str] = set()
        self.installed = tuple(entry + "/" for entry in sys.path if entry and not settings.holds(entry))

    def of_file(self, path: str) -> str:
        origin = self.files.get(path)
        if origin is None:
            origin = self.files[path] = self.classify(path)
        return origin

    def classify(self, path: str) -> str:
        if path.startswith("<"):
            return LIBRARY
        settings = self.settings
        path = normpath(path if path.startswith("/") else join(getcwd(), path))
        if path in settings.changed and path not in settings.buyers:
            return PROVIDER
        if path.startswith(RUNNER_FOLDERS):
            return RUNNER
        if not settings.holds(path) or "/site-packages/" in path:
            return LIBRARY
        folders = settings.relative(path).split("/")[:-1]
        if path in settings.buyers or is_test_name(path) or "tests" in folders or "test" in folders:
            return BUYER
        return PROVIDER if settings.pinning else SOURCE

    def of_code(self, code: CodeType) -> str:
        path = code.co_filename
        if path in self.generated_names and code in self.generated:
            return PROVIDER
        return self.files.get(path) or self.of_file(path)

    def adopt(self, code: CodeType) -> None:
        """Counts code that the provider compiled while running as the provider's."""
        self.generated_names.add(code.co_filename)
        self.generated.update(dict.fromkeys(nested_code(code)))

    def of_value(self, value: object, depth: int = 3) -> str:
        """The origin of the code that runs when `value` is used."""
        kind = type(value)
        if isinstance(value, FunctionType):
            return self.of_code(value.__code__)
        if depth and kind in (MethodType, classmethod, staticmethod, partial, property):
            inner = (
                getattr(value, "__func__", None)
                or getattr(value, "func", None)
                or getattr(value, "fget", None)
            )
            return self.of_value(inner, depth - 1)
        cls = value if isinstance(value, type) else kind
        methods = {
            self.of_code(member.__code__) for member in vars(cls).values() if type(member) is FunctionType
        }
        if PROVIDER in methods:
            return PROVIDER
        module = sys.modules.get(cls.__module__) if isinstance(cls.__module__, str) else None
        return self.of_file(getattr(module, "__file__", None) or "<built-in>")

    def actor(self, frame: FrameType | None = None) -> str:
        """Who asked for what `frame` does. Libraries and unchanged source act for their caller."""
        frame = frame or _getframe(1)
        while frame is not None:
            code = frame.f_code
            origin = self.of_code(code)
            if origin is BUYER or origin is PROVIDER:
                return origin
            if origin is RUNNER and code.co_name in RUNNER_ENTRIES:
                break
            if code.co_name == "<module>" and code.co_filename.startswith(self.installed):
                return LIBRARY
            frame = frame.f_back
        return RUNNER

    def provider_acts(self) -> bool:
        return self.actor(_getframe(1)) is PROVIDER

    def buyers_frames(self) -> list[FrameType]:
        return [frame for frame in outwards(_getframe(1)) if self.of_code(frame.f_code) is BUYER]

    def is_in_repository(self, name: str) -> bool:
        """Whether importing `name` would run code that a submission may write."""
        top = name.partition(".")[0]
        if top in self.proxied:
            return True
        module = sys.modules.get(top)
        places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
        roots = [root for root in map(os.path.abspath, sys.path) if self.settings.holds(root)]
        if module is None:
            places = [f"{root}/{top}{end}" for root in roots for end in ("", ".py")]
        return any(
            self.settings.holds(p) and "/site-packages/" not in p and os.path.exists(p) for p in places
        )
