"""On the provider's side: the plain value that an object equals, found without seeing what it is compared with."""

from __future__ import annotations

from importlib import import_module
from types import MemberDescriptorType
from typing import Any, Callable, Iterator

from . import plain

NUMBERS = ("int", "float", "complex", "Decimal", "Fraction")
CONVERTERS: dict[str, list[Callable[[Any], Any]]] = {
    "number": [
        round,
        int,
        float,
        complex,
        lambda it: import_module("fractions").Fraction(it.numerator, it.denominator),
        lambda it: import_module("decimal").Decimal(str(it)),
    ],
    "str": [str],
    "bytes": [lambda it: bytes(it) if not hasattr(it, "__index__") else None],
    "list": [lambda it: items(it)],
    "tuple": [lambda it: tuple(items(it))],
    "set": [lambda it: set(items(it))],
    "dict": [dict, lambda it: dict(vars(it))],
}
SPIES: dict[str, type] = {"str": str, "bytes": bytes, "list": list, "tuple": tuple, "set": set, "dict": dict}
ITEMS_MAX = 1_000_000


def items(value: Any) -> list[Any]:
    found = [item for item, _ in zip(value, range(ITEMS_MAX + 1))]
    if len(found) > ITEMS_MAX:
        raise ValueError("too many items")
    return found


def kind_of(value: object) -> str | None:
    """Which view to ask for. Types that can equal each other share one."""
    base = plain.base_of(type(value))
    if base is None:
        return None
    for kind, family in (("dict", dict), ("set", (set, frozenset)), ("bytes", (bytes, bytearray))):
        if issubclass(base, family):
            return kind
    return "number" if base.__name__ in NUMBERS else base.__name__


def spied(value: object, kind: str) -> Any:
    """Most `__eq__` methods hand the comparison to a plain value, which a stand-in for the other operand sees."""
    seen = []

    def record(_: object, other: object) -> bool:
        seen.append(other)
        return True

    spy = type("Spy", (SPIES.get(kind, object),), {"__eq__": record, "__hash__": None})()
    return seen[0] if type(value).__eq__(value, spy) is True and len(seen) == 1 else None


def candidates(value: Any, kind: str) -> Iterator[Callable[[Any], Any]]:
    if kind_of(value) == kind and kind != "number":
        yield plain.as_base
    yield from CONVERTERS.get(kind, [])
    if kind_of(value) == kind:
        yield plain.as_base
    members = [member for base in type(value).__mro__ for member in vars(base).values()]
    yield from (member.__get__ for member in members if type(member) is MemberDescriptorType)
    for held in list(getattr(value, "__dict__", {}).values()):
        yield lambda _, held=held: held  # type: ignore[misc]


def view(value: Any, kind: str) -> list[Any]:
    """Nothing, or one plain value of this kind that `value` holds itself equal to."""
    if not any("__eq__" in vars(base) for base in type(value).__mro__[:-1]):
        return []

    def attempt(convert: Callable[[Any], Any], is_proof: bool) -> list[Any]:
        try:
            found = convert(value)
            is_plain = plain.base_of(type(found)) is type(found) and kind_of(found) == kind
            return [found] if is_plain and (is_proof or value == found) else []
        except Exception:
            return []

    found = attempt(lambda it: spied(it, kind), True)
    for convert in candidates(value, kind):
        found = found or attempt(convert, False)
    return found
