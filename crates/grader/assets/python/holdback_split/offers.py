"""What the provider's code may do with an object that a test passed. Attributes at large would be a way in."""

from __future__ import annotations

import io
import queue
import random
import sys
import threading
from collections import abc
from enum import Enum
from types import BuiltinFunctionType, FunctionType, GeneratorType, MethodType
from typing import Callable

from .mirrors import COMPARISONS, OPERATORS, SPECIAL, dunders, mro, own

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
            if not is_test_class(kind):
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

    def withheld(self, value: object) -> str | None:
        """Something of `value` that honest code may well want, and cannot have."""
        kind = type(value)
        if any(base.__module__ == "unittest.mock" for base in mro(kind)):
            return None if callable(value) else "a mock"
        if callable(value) or isinstance(value, (BaseException, abc.Iterator, io.IOBase)):
            return None
        hidden = [name for name in getattr(value, "__dict__", ()) if name not in self.of(kind)]
        return next((f"`{kind.__name__}.{name}`" for name in hidden if not name.startswith("_")), None)


def is_test_class(kind: type) -> bool:
    is_case = any((base.__module__, base.__name__) == ("unittest.case", "TestCase") for base in mro(kind))
    return is_case or any(name.startswith("test_") for base in mro(kind) for name in own(base))
