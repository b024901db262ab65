"""The types that cross by value. Only these exact types do: a subclass could bring behaviour."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any, Callable, Sequence

Parts = Callable[[Any], Sequence[Any]]
Build = Callable[[Any, Any], Any]


def spread(kind: Any, parts: Any) -> Any:
    return kind(*parts)


def whole(kind: Any, parts: Any) -> Any:
    return kind(parts)


def text(value: object) -> list[str]:
    return [str(value)]


def flat(mapping: Any) -> list[Any]:
    return [part for pair in mapping.items() for part in pair]


def paired(parts: Any) -> dict[Any, Any]:
    return dict(zip(parts[::2], parts[1::2]))


def fields(names: str) -> Parts:
    return lambda value: [getattr(value, name) for name in names.split()]


def folded(kind: Any, parts: Any) -> Any:
    return kind(*parts[:-1], fold=parts[-1])


def from_pairs(kind: Any, parts: Any) -> Any:
    return kind(paired(parts))


BINARY: tuple[Parts, Build] = (lambda it: [it.decode("latin-1")], lambda kind, it: kind(it[0], "latin-1"))
RECORD: tuple[Parts, Build] = (lambda it: flat(vars(it)), lambda kind, it: kind(**paired(it)))
CLOCK = "hour minute second microsecond tzinfo fold"

TYPES: dict[str, tuple[Parts, Build]] = {
    "builtins.list": (list, whole),
    "builtins.tuple": (list, whole),
    "builtins.set": (list, whole),
    "builtins.frozenset": (list, whole),
    "builtins.dict": (flat, from_pairs),
    "builtins.bytes": BINARY,
    "builtins.bytearray": BINARY,
    "builtins.int": (lambda it: [hex(it)], lambda kind, it: kind(it[0], 16)),
    "builtins.complex": (fields("real imag"), spread),
    "builtins.range": (fields("start stop step"), spread),
    "builtins.slice": (fields("start stop step"), spread),
    "argparse.Namespace": RECORD,
    "array.array": (lambda it: [it.typecode, it.tolist()], spread),
    "collections.OrderedDict": (flat, from_pairs),
    "collections.Counter": (flat, from_pairs),
    "collections.deque": (lambda it: [list(it), it.maxlen], spread),
    "collections.defaultdict": (lambda it: [it.default_factory, dict(it)], spread),
    "datetime.date": (fields("year month day"), spread),
    "datetime.time": (fields(CLOCK), folded),
    "datetime.datetime": (fields("year month day " + CLOCK), folded),
    "datetime.timedelta": (fields("days seconds microseconds"), spread),
    "datetime.timezone": (lambda it: it.__getinitargs__(), spread),
    "decimal.Decimal": (text, spread),
    "fractions.Fraction": (fields("numerator denominator"), spread),
    "re.Pattern": (fields("pattern flags"), lambda _, it: import_module("re").compile(it[0], it[1] & ~128)),
    "time.struct_time": (list, whole),
    "types.SimpleNamespace": RECORD,
    "uuid.UUID": (text, spread),
    "zoneinfo.ZoneInfo": (fields("key"), spread),
    **{f"pathlib.{name}Path": (text, spread) for name in ("Posix", "PurePosix", "PureWindows")},
    **{
        f"ipaddress.IPv{version}{name}": (text, spread)
        for version in (4, 6)
        for name in ("Address", "Network", "Interface")
    },
}
MUTABLE = {"list", "set", "dict", "bytearray", "array", "OrderedDict", "Counter", "deque", "defaultdict"}
MUTABLE |= {"Namespace", "SimpleNamespace"}

tags: dict[int, tuple[type, str | None]] = {}


def tag_of(kind: type) -> str | None:
    """The key in `TYPES` of exactly this type."""
    known = tags.get(id(kind))
    if known is None:
        module = str(type.__getattribute__(kind, "__module__")).partition(".")[0]
        name = type.__getattribute__(kind, "__name__")
        is_plain = f"{module}.{name}" in TYPES and getattr(sys.modules.get(module), name, None) is kind
        known = tags[id(kind)] = kind, f"{module}.{name}" if is_plain else None
    return known[1]


def build(tag: str, parts: list[Any]) -> Any:
    make = TYPES[tag][1]
    module, _, name = tag.partition(".")
    return make(getattr(sys.modules.get(module) or import_module(module), name), parts)


def is_mutable(value: object) -> bool:
    return tag_of(type(value)) is not None and type(value).__name__ in MUTABLE


def base_of(kind: type) -> type | None:
    """The plain type that `kind` is or derives from."""
    return next((base for base in kind.__mro__ if base is str or base is float or tag_of(base)), None)


def as_base(value: Any) -> Any:
    """What an instance of a subclass holds, as the plain type itself."""
    base: Any = base_of(type(value))
    if base is str:
        return str.__str__(value)
    if base in (int, float):
        return base.__pos__(value)
    if base in (list, tuple, set, frozenset):
        return base(base.__iter__(value))
    if base is dict:
        return dict(dict.items(value))
    tag = str(tag_of(base))
    parts = TYPES[tag][0]
    return build(tag, [base.__str__(value)] if parts is text else list(parts(value)))
