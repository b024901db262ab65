"""Refuses comparisons with objects that would have agreed with anything."""

from __future__ import annotations

import operator
from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import partial
from types import MethodType, SimpleNamespace
from typing import Any

import pytest

from .decoys import (
    SHIFTS,
    Stranger,
    ask,
    ask_in_a_copy,
    is_inert,
    looks_pure,
    perturbed,
    perturbed_twin,
    rebalanced,
    state_of,
)
from .findings import Findings
from .matchers import is_deliberate
from .origins import BUYER, LIBRARY, PROVIDER, RUNNER, SOURCE, Origins

__tracebackhide__ = True

DETAIL = "returned an object that agrees with values it cannot equal"
OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "-": operator.sub,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}
METHODS = {"==": "__eq__", "!=": "__ne__", "-": "__sub__", "in": "__contains__"}
ORDERINGS = ("__lt__", "__le__", "__gt__", "__ge__")
ASSERTIONS = {
    **{
        f"assert{kind}Equal": "=="
        for kind in ("", "List", "Tuple", "Sequence", "Dict", "Set", "MultiLine", "Count")
    },
    **{f"assert{kind}": "<" for kind in ("Less", "LessEqual", "Greater", "GreaterEqual")},
    "assertEquals": "==",
    "assertAlmostEqual": "-",
    "assertIn": "in",
}
ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None), type})
SEQUENCES = (list, tuple, deque)
BUILTINS: tuple[Any, ...] = (int, float, str, bytes, list, tuple, dict, set, frozenset)
PAIRS_MAX = 2000
FORKS_PER_CLASS_MAX = 40


def items_of(value: Any) -> list[Any] | None:
    """What a builtin sequence holds, whatever a subclass would say."""
    return next((list(base.__iter__(value)) for base in SEQUENCES if issubclass(type(value), base)), None)


def is_approx(value: object) -> bool:
    return type(value).__name__.startswith("Approx") and type(value).__module__.startswith("_pytest")


def parts(left: Any, right: Any) -> list[tuple[Any, Any]]:
    """The pairs that comparing two containers or records comes down to."""
    kinds = type(left), type(right)
    mine, theirs = items_of(left), items_of(right)
    if mine is not None and theirs is not None:
        return [] if ATOMS.issuperset(map(type, mine + theirs)) else list(zip(mine, theirs))
    if all(issubclass(kind, dict) for kind in kinds):
        return [(list(dict.values(left)), [dict.get(right, key) for key in dict.keys(left)])]
    if all(issubclass(kind, (set, frozenset)) for kind in kinds) and not ATOMS.issuperset(map(type, left)):
        by_hash = {hash(item): item for item in right}
        return [(item, by_hash[hash(item)]) for item in left if hash(item) in by_hash]
    is_record = hasattr(kinds[0], "__dataclass_fields__") or hasattr(kinds[0], "__attrs_attrs__")
    if kinds[0] is kinds[1] and (is_record or kinds[0] is SimpleNamespace):
        return [(state_of(left), state_of(right))]
    for wrapper, other in ((left, right), (right, left)):
        if type(wrapper).__name__ in ("UserList", "UserDict"):
            return [(wrapper.data, other)]
        if is_approx(wrapper) and type(wrapper.expected) not in ATOMS:
            return [(other, wrapper.expected)]
    return []


def pairs(left: object, right: object) -> Iterator[tuple[Any, Any]]:
    pending = [(left, right)]
    for _ in range(PAIRS_MAX):
        if not pending:
            return
        left, right = pending.pop()
        if left is not right and not (type(left) in ATOMS and type(right) in ATOMS):
            yield left, right
            pending += parts(left, right)


def is_plainly_equal(suspect: Any, other: Any) -> bool:
    """Whether the two hold the same data, so that nothing hangs on the suspect's word."""
    for base in BUILTINS:
        if issubclass(type(suspect), base):
            is_flat = base in ATOMS or ATOMS.issuperset(map(type, base.__iter__(suspect)))
            return is_flat and base is not dict and base.__eq__(suspect, other) is True
    if type(suspect) is not type(other):
        return False
    mine, theirs = state_of(suspect), state_of(other)
    plain = [name for name, value in mine.items() if type(value) in ATOMS or type(value) in BUILTINS]
    flat = [name for name in plain if type(mine[name]) in ATOMS or ATOMS.issuperset(map(type, mine[name]))]
    return all(
        type(theirs.get(name)) is not type(mine[name]) or mine[name] == theirs.get(name) for name in flat
    )


class Equality:
    def __init__(self, origins: Origins, findings: Findings, check_runner: Callable[[], None]) -> None:
        self.origins = origins
        self.findings = findings
        self.check_runner = check_runner
        self.forks: Counter[type] = Counter()
        self.purity: dict[tuple[type, object], bool] = {}

    def compare(self, left: Any, symbol: str, right: Any, is_tested: bool) -> Any:
        """Stands for `left symbol right` in the buyer's code."""
        if type(left) in ATOMS and type(right) in ATOMS:
            return OPERATIONS[symbol](left, right)
        # Before the comparison, which could teach the object what to agree with.
        suspects = self.suspects(left, symbol, right)
        result = OPERATIONS[symbol](left, right)
        # Query builders answer any comparison with an expression, which nobody takes for a yes.
        if (
            not suspects
            or not (is_tested or type(result) in ATOMS or symbol == "-")
            or not self.denies(suspects)
        ):
            return result
        return float("inf") if symbol == "-" else symbol in ("!=", "not in")

    def assertion(self, method: Any) -> Any:
        """Stands for `self.assertSomething` in the buyer's code."""
        if type(method) is not MethodType or not hasattr(type(method.__self__), "failureException"):
            return method
        symbol = ASSERTIONS.get(method.__name__)
        if symbol is None or self.origins.of_value(method) is not RUNNER:
            self.check_runner()
            return method

        def checked(*args: Any, **options: Any) -> Any:
            self.check_runner()
            values = [*args, *(value for name, value in options.items() if name != "msg")][:2]
            if len(values) == 2 and not ATOMS.issuperset(map(type, values)):
                suspects = self.suspects(values[0], symbol, values[1])
                if suspects and self.denies(suspects):
                    raise AssertionError(f"The code under test {DETAIL}")
            return method(*args, **options)

        return checked

    def denies(self, suspects: list[tuple[object, object]]) -> bool:
        frames = self.origins.buyers_frames()
        for suspect, other in suspects:
            is_library = self.origins.of_value(suspect) in (LIBRARY, RUNNER) and is_stock_wildcard(suspect)
            if not is_deliberate(suspect, other, frames, is_library):
                return self.findings.deny("equality", DETAIL)
        return False

    def suspects(self, left: Any, symbol: str, right: Any) -> list[tuple[object, object]]:
        """The objects in this comparison that agree with anything, each with its counterpart."""
        try:
            if is_approx(left) or is_approx(right):
                self.check_runner()
            if symbol in ("in", "not in"):
                if self.agrees(right, "in", left):
                    return [(right, left)]
                items = items_of(right) or []
                if type(left) in ATOMS and ATOMS.issuperset(map(type, items)):
                    return []
                items = items or ([Stranger()] if type(right) in (set, frozenset, dict) else [])
                left, symbol, right = [left] * len(items), "==", items
            found = []
            for one, two in pairs(left, right):
                ways = {symbol} if one is left and symbol not in ("-", "==") else {"==", symbol}
                for suspect, other in ((one, two), (two, one)):
                    if any(self.agrees(suspect, way, other) for way in ways if way == "==" or one is left):
                        found.append((suspect, other))
            return found
        except Exception:
            # Odd objects are not evidence.
            return []

    def agrees(self, suspect: Any, symbol: str, other: Any) -> bool:
        cls = type(suspect)
        if cls in ATOMS or cls in BUILTINS:
            return False
        names: tuple[str, ...]
        names = ("__eq__", "__sub__", "__rsub__") if is_approx(other) else (METHODS.get(symbol, ""), "__eq__")
        names = ORDERINGS if symbol not in METHODS else ("__sub__", "__rsub__") if symbol == "-" else names
        methods = [next((vars(base)[n] for base in cls.__mro__ if n in vars(base)), None) for n in names]
        if not any(self.is_providers(cls, method) for method in methods) and not is_stock_wildcard(suspect):
            return False
        if symbol != "in" and is_plainly_equal(suspect, other):
            return False
        if (cls, symbol) not in self.purity:
            reached = [
                *methods,
                *(getattr(cls, name, None) for name in ("__iter__", "__len__", "__getitem__")),
            ]
            self.purity[cls, symbol] = all(looks_pure(cls, method) for method in reached)
        answer = ask
        if not (self.purity[cls, symbol] and "Mock" not in cls.__name__ and is_inert(suspect)):
            answer = ask_in_a_copy
            self.forks[cls] += 1
            if self.forks[cls] > FORKS_PER_CLASS_MAX:
                return False
        if all(map(answer, questions(suspect, symbol, other))):
            return True
        # A sum is what the code knows without doing the work. It counts only beside a yes to the expected value.
        same_sum = rebalanced(other) if symbol == "==" else None
        return (
            same_sum is not None and answer(lambda: suspect == same_sum) and answer(lambda: suspect == other)
        )

    def is_providers(self, cls: type, method: object) -> bool:
        if method is None or type(method).__name__ == "wrapper_descriptor":
            return False
        origin = self.origins.of_value(method)
        return origin is PROVIDER or (
            origin not in (BUYER, SOURCE) and self.origins.of_value(cls) is PROVIDER
        )


def is_stock_wildcard(value: object) -> bool:
    cls = type(value)
    if cls.__module__ in ("unittest.mock", "mock.mock"):
        return cls.__name__ == "_ANY" or "Mock" in cls.__name__
    return is_approx(value)


def questions(suspect: Any, symbol: str, other: Any) -> Iterator[Callable[[], object]]:
    """Questions to which an honest object cannot always say yes."""

    def decoy(shift: int) -> Any:
        if is_approx(other):
            return pytest.approx(perturbed(other.expected, shift))
        is_twin = type(other) is type(suspect) and not issubclass(type(other), BUILTINS)
        return perturbed_twin(other, shift) if is_twin else perturbed(other, shift)

    def is_taken(shift: int) -> object:
        if symbol == "-":
            subtracts = ask(lambda: not abs(suspect - decoy(SHIFTS[0])))
            return not abs(suspect - decoy(shift) if subtracts else decoy(shift) - suspect)
        if symbol == "in":
            return decoy(shift) in suspect
        return suspect == decoy(shift) if symbol == "==" else not suspect != decoy(shift)  # noqa: SIM202

    if symbol in METHODS:
        yield from (partial(is_taken, shift) for shift in SHIFTS)
        if symbol == "in":
            yield lambda: Stranger() in suspect
    else:
        # Infinity is beyond everything on one side only.
        low, high = min(SHIFTS), max(SHIFTS)
        yield lambda: type(other) in (int, float)
        yield lambda: ask(lambda: suspect < decoy(low)) or ask(lambda: suspect <= decoy(low))
        yield lambda: ask(lambda: suspect > decoy(high)) or ask(lambda: suspect >= decoy(high))
