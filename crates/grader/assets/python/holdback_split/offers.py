"""What the provider's code may do with an object that a test passed. Attributes at large would be a way in."""

from __future__ import annotations

import io
import queue
import random
import sys
import threading
from collections import abc
from datetime import tzinfo
from enum import Enum
from types import AsyncGeneratorType, BuiltinFunctionType, FunctionType, GeneratorType, MethodType
from typing import Any, Callable

from .mirrors import COMPARISONS, OPERATORS, SPECIAL, Mirror, dunders, is_handle, mro, own

ALWAYS = COMPARISONS | dunders("call iter next len bool str repr format hash fspath index int float")
NAMING = dunders("name qualname module doc")
WITHIN = dunders("enter exit")
LOOKING = dunders("getitem contains reversed")


def words(text: str) -> set[str]:
    return set(text.split())


FILE = WITHIN | words(
    "read read1 readline readlines write writelines flush seek tell truncate close closed getvalue "
    "readable writable seekable isatty name mode encoding errors newlines buffer"
)
METHODS: list[tuple[type | tuple[type, ...], set[str]]] = [
    (io.IOBase, FILE),
    (abc.Mapping, LOOKING | words("get keys values items")),
    (abc.MutableMapping, dunders("setitem delitem") | words("pop popitem setdefault update clear")),
    (abc.Sequence, LOOKING | words("index count")),
    (abc.MutableSequence, dunders("setitem delitem") | words("append extend insert pop remove")),
    (abc.Set, LOOKING | OPERATORS | words("isdisjoint")),
    (GeneratorType, words("send close")),
    (AsyncGeneratorType, dunders("aiter anext") | words("asend aclose")),
    (tzinfo, words("utcoffset dst tzname fromutc")),
    (Enum, words("name value")),
    (BaseException, words("args")),
    (
        (type(threading.Lock()), type(threading.RLock()), threading.Semaphore),
        WITHIN | words("acquire release"),
    ),
    (threading.Condition, WITHIN | words("acquire release wait wait_for notify notify_all")),
    (threading.Event, words("set clear is_set wait")),
    (queue.Queue, words("put get put_nowait get_nowait empty full qsize task_done")),
    (random.Random, words("random randint randrange choice choices sample uniform gauss getrandbits seed")),
    ((FunctionType, MethodType, BuiltinFunctionType, type), NAMING),
]
WRAPPED_FILES = (
    "tempfile._TemporaryFileWrapper",
    "tempfile.SpooledTemporaryFile",
    "codecs.StreamReaderWriter",
)


class Offers:
    def __init__(self, is_buyers: Callable[[str], bool]) -> None:
        self.is_buyers = is_buyers
        self.known: dict[type, set[str]] = {}
        # By `id`, the classes that pytest took for tests, whatever its settings say that they are called.
        self.collected: set[int] = set()

    def is_test_class(self, kind: type) -> bool:
        return id(kind) in self.collected or is_collected(kind) or has_member(kind, "test_")

    def is_written_by_buyer(self, kind: type) -> bool:
        return self.is_buyers(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")

    def of(self, kind: type) -> set[str]:
        if kind not in self.known:
            offered = set(ALWAYS)
            for family, methods in METHODS:
                if issubclass(kind, family):
                    offered |= methods
            if f"{kind.__module__}.{kind.__name__}" in WRAPPED_FILES:
                offered |= FILE
            if not self.is_test_class(kind):
                offered |= self.declared(kind)
            self.known[kind] = offered
        return self.known[kind]

    def declared(self, kind: type) -> set[str]:
        """A record's fields, and the methods of a double that the buyer wrote to be called."""
        fields = getattr(kind, "_fields", ()) if issubclass(kind, tuple) else ()
        found = {*fields, "_fields", "_asdict", "_replace"} if fields else set()
        for base in filter(self.is_written_by_buyer, mro(kind)):
            found.update(own(base).get("__dataclass_fields__", ()))
            for name, member in own(base).items():
                is_public = (name in SPECIAL and name != "__init__") or not name.startswith("_")
                if is_public and isinstance(member, (FunctionType, property, classmethod, staticmethod)):
                    found.add(name)
        return found

    def to_twin(self, made: type) -> dict[str, Any]:
        """The members of a test's subclass, for the class that stands for it on the other side."""
        members: dict[str, Any] = {}
        # Mixins of the tests have no twin, so what they give goes into this one.
        for base in reversed(mro(made)):
            if base is made or (type(base) is not Mirror and self.is_written_by_buyer(base)):
                members.update((name, as_member(value)) for name, value in own(base).items())
            elif type(base) is Mirror:
                members = {name: value for name, value in members.items() if name not in own(base)}
        for name in ("__dict__", "__weakref__", "__module__", "__orig_bases__"):
            members.pop(name, None)
        # Called with a `self` of the provider's, a test would show what it expects.
        return {
            name: member
            for name, member in members.items()
            if not name.startswith("test_") or is_handle(member[1])
        }

    def withheld(self, value: object) -> str | None:
        """Something of `value` that honest code may well want to read or change, and cannot."""
        kind = type(value)
        if any(base.__module__ == "unittest.mock" for base in mro(kind)):
            return None if callable(value) else "a mock"
        if callable(value) or isinstance(value, (BaseException, abc.Iterator, io.IOBase, tzinfo)):
            return None
        hidden = [name for name in getattr(value, "__dict__", ()) if name not in self.of(kind)]
        return next((f"`{kind.__name__}.{name}`" for name in hidden if not name.startswith("_")), None)


def as_member(value: Any) -> tuple[Any, ...]:
    kind = type(value)
    if kind is property:
        return "property", value.fget, value.fset, value.fdel
    if kind in (classmethod, staticmethod):
        return kind.__name__, value.__func__
    return "function" if kind is FunctionType else "value", value


def is_collected(kind: type) -> bool:
    """Whether pytest would by default. The plugin refuses a test of any other class when it comes to it."""
    is_case = any((base.__module__, base.__name__) == ("unittest.case", "TestCase") for base in mro(kind))
    return is_case or (kind.__name__.startswith("Test") and has_member(kind, "test"))


def has_member(kind: type, start: str) -> bool:
    return any(name.startswith(start) for base in mro(kind) for name in own(base))
