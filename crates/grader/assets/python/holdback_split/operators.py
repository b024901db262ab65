"""Operators between a handle and plain data, decided on the tests' side.

The provider's side is asked what value its object stands for. It is never shown the value that the test expects.
"""

from __future__ import annotations

import operator
from collections import Counter, deque
from typing import TYPE_CHECKING, Any, Callable

from . import names, plain
from .mirrors import ARITHMETIC, is_handle, mro, own, registry
from .views import kind_of

if TYPE_CHECKING:
    from .client import Client

# Their result cannot tell a test that two values are close or alike.
SCALING = {"mul", "matmul", "pow", "lshift", "rshift"}
# Methods that are comparisons in all but name.
PREDICATES = {
    "startswith": "str",
    "endswith": "str",
    "issubset": "set",
    "issuperset": "set",
    "isdisjoint": "set",
}
# An iterator that has given this many items is read ahead, or it would use up a test's calls.
SINGLE_ITEMS_MAX = 5_000
ITEMS_AHEAD = 500
Forward = Callable[[], Any]


class Operators:
    def __init__(self, client: Client) -> None:
        self.client = client
        # Until the code runs again an object has one value, or it could be above one bound and below another.
        self.views: dict[tuple[int, str], list[Any]] = {}
        # Handles that were computed from an operand which may be the expected value.
        self.informed: set[int] = set()
        self.steps: Counter[int] = Counter()
        # Items that were read ahead, and the error that came after them.
        self.ahead: dict[int, tuple[deque[Any], BaseException | None]] = {}

    def check_uninformed(self, handle: object) -> None:
        if id(handle) in self.informed:
            self.client.refuse("operators", f"arithmetic between `{type(handle).__name__}` and plain data")

    def view(self, handle: object, kind: str) -> list[Any]:
        self.check_uninformed(handle)
        if (id(handle), kind) not in self.views:
            found = self.client.ask("view", handle, kind)
            is_plain = type(found) is list and all(plain.base_of(type(it)) is type(it) for it in found)
            self.views[id(handle), kind] = found[:1] if is_plain else []
        return self.views[id(handle), kind]

    def compare(self, name: str, handle: object, other: object, forward: Forward) -> Any:
        if is_handle(other):
            self.client.is_decided = True
            return forward()
        is_approximate = type(other).__module__.startswith("_pytest.") and "Approx" in type(other).__name__
        kind = kind_of(getattr(other, "expected", None) if is_approximate else other)
        if kind is None:
            known = names.name_of(other)
            if known and name in ("__eq__", "__ne__") and registry.titles.get(id(handle)) == ".".join(known):
                return name == "__eq__"
            return NotImplemented
        found = self.view(handle, kind)
        is_order = name not in ("__eq__", "__ne__")
        if not found or (is_order and kind_of(handle) != kind and kind != "number"):
            self.client.note("operators", f"`{type(handle).__name__}` is compared with a plain {kind}")
        return getattr(operator, name)(found[0], other) if found else NotImplemented

    def contains(self, handle: object, item: object, forward: Forward) -> Any:
        self.check_uninformed(handle)
        if is_handle(item):
            self.client.is_decided = True
            return forward()
        text = kind_of(item)
        found = self.view(handle, text) if text in ("str", "bytes") else []
        if found:
            return item in found[0]
        if not any(own(base).get("__iter__") for base in mro(type(handle))):
            self.client.refuse("operators", f"`in` on a `{type(handle).__name__}`, which cannot be listed")
        if (id(handle), "items") not in self.views:
            self.views[id(handle), "items"] = list(self.client.ask("items", handle))
        return item in self.views[id(handle), "items"]

    def is_long(self, iterator: object) -> bool:
        self.steps[id(iterator)] += 1
        return self.steps[id(iterator)] > SINGLE_ITEMS_MAX

    def next_of_many(self, iterator: object) -> Any:
        items, error = self.ahead.pop(id(iterator), (deque(), None))
        while not items and error is None:
            self.views.clear()
            found, error = self.client.ask("ahead", iterator, ITEMS_AHEAD)
            items = deque(found)
        if error is not None and not items:
            raise error
        self.ahead[id(iterator)] = items, error
        return items.popleft()

    def predicate(self, handle: object, name: str) -> Any:
        found = self.view(handle, PREDICATES[name]) or self.view(handle, "bytes")
        if not found:
            self.client.ask("getattr", handle, name)
            self.client.refuse("operators", f"`{type(handle).__name__}.{name}`")
        return getattr(found[0], name)

    def calculate(self, name: str, handle: object, other: object, forward: Forward) -> Any:
        kind = None if is_handle(other) else kind_of(other)
        if kind is None:
            return self.inherit(forward(), handle, other)
        symbol = name.strip("_")
        side = "" if symbol in ARITHMETIC else symbol[0]
        symbol = symbol[len(side) :]
        is_difference = symbol in ("sub", "xor")
        changes_itself = side == "i" and kind != "number" and not is_difference
        if changes_itself:
            return forward()
        for value in self.view(handle, kind) if id(handle) not in self.informed else ():
            apply = divmod if symbol == "divmod" else getattr(operator, f"__{symbol}__")
            try:
                result = apply(other, value) if side == "r" else apply(value, other)
            except TypeError:
                break
            # The code's own result keeps its type, and counts if it has the value that we found.
            theirs = result if is_difference else forward()
            if theirs is NotImplemented:
                return theirs
            if kind_of(result) and is_handle(theirs) and self.view(theirs, str(kind_of(result))) == [result]:
                return theirs
            if is_difference or not is_handle(theirs) or kind == "number":
                return result
        result = forward()
        if result is NotImplemented:
            return result
        self.client.is_decided = True
        if symbol in SCALING or (not is_difference and kind not in ("number", "set")):
            return self.inherit(result, handle)
        if not is_handle(result) or (is_difference and kind != "number"):
            self.client.refuse(
                "operators", f"arithmetic between `{type(handle).__name__}` and a plain {kind}"
            )
        self.informed.add(id(result))
        return result

    def inherit(self, result: Any, *operands: object) -> Any:
        """What comes of an informed handle is informed, and may not be plain."""
        for operand in operands:
            if id(operand) in self.informed and result is not NotImplemented:
                if not is_handle(result):
                    self.check_uninformed(operand)
                self.informed.add(id(result))
        return result
