"""The data that the provider's code may read from an object whose class the buyer wrote. It gets a copy."""

from __future__ import annotations

from datetime import tzinfo
from enum import Enum
from types import MemberDescriptorType
from typing import Any

from . import names, plain
from .mirrors import is_handle, mro, own
from .offers import Offers

# Their classes put nothing public into an instance, as those of `unittest.mock` or `zipfile` do.
INERT_MODULES = {"abc", "collections.abc", "enum", "typing"}
SCALARS = (type(None), bool, float, str)
# What tests call the answer when they keep it beside its question.
ANSWERS = {"expect", "expected", "want", "wanted", "golden"}


def is_public(name: object) -> bool:
    return type(name) is str and name[:1] != "_" and ANSWERS.isdisjoint(name.lower().split("_"))


def is_inert(kind: type) -> bool:
    module = (names.name_of(kind) or ("", ""))[0]
    is_value = kind is object or kind is plain.base_of(kind) or issubclass(kind, BaseException)
    return module in INERT_MODULES or (module == "builtins" and is_value)


def class_of(value: Any) -> type:
    return value if issubclass(type(value), type) else type(value)


class Records:
    def __init__(self, offers: Offers) -> None:
        self.is_written_by_buyer = offers.is_written_by_buyer
        self.is_test_class = offers.is_test_class
        self.known: dict[type, bool] = {}

    def is_record(self, kind: type) -> bool:
        if kind not in self.known:
            self.known[kind] = (
                not is_handle(kind)
                and self.is_written_by_buyer(kind)
                and not self.is_test_class(kind)
                and all(self.is_written_by_buyer(base) or is_inert(base) for base in mro(kind))
            )
        return self.known[kind]

    def stored(self, target: Any) -> dict[str, Any]:
        """What an instance holds itself, or a class and its bases, under public names."""
        kind = class_of(target)
        if not self.is_record(kind):
            return {}
        scopes = [own(base) for base in reversed(mro(kind)) if self.is_written_by_buyer(base)]
        found = {name: value for scope in scopes for name, value in scope.items()}
        if target is not kind:
            slots = [name for name, value in found.items() if type(value) is MemberDescriptorType]
            found = {name: getattr(target, name) for name in slots if hasattr(target, name)}
            found.update(vars(target) if kind.__dictoffset__ else {})
        found = {name: value for name, value in found.items() if is_public(name)}
        return {**found, **kind.__members__} if target is kind and issubclass(kind, Enum) else found

    def read(self, target: Any, name: str) -> list[Any]:
        """Nothing, or the attribute's value."""
        for scope in map(self.stored, (target, class_of(target))):
            if name in scope:
                if target is class_of(target) and type(scope[name]) in (classmethod, staticmethod):
                    return [getattr(target, name)]
                return [scope[name]] if self.is_data(scope[name]) else []
        return []

    def fields(self, target: Any) -> dict[str, Any]:
        return {name: value for name, value in self.stored(target).items() if self.is_data(value)}

    def is_data(self, value: object) -> bool:
        """Whether it is made of plain values, other records, the provider's own objects and libraries' names."""
        waiting: list[Any] = [value]
        seen: dict[int, object] = {}
        while waiting:
            part = waiting.pop()
            kind = type(part)
            if kind in SCALARS or id(part) in seen or is_handle(part):
                continue
            seen[id(part)] = part
            tag = plain.tag_of(kind)
            if tag is not None:
                waiting.extend(plain.TYPES[tag][0](part))
            elif self.is_record(kind):
                waiting.extend([plain.as_base(part)] if plain.base_of(kind) else [])
            elif not (issubclass(kind, tzinfo) or names.name_of(part) or names.is_library(part)):
                return False
        return True

    def apply(self, function: str, target: Any, *arguments: object) -> list[Any]:
        """Nothing, or what a builtin would make of the readable part of `target`."""
        kind = class_of(target)
        if not self.is_record(kind):
            return []
        if function == "vars":
            return [self.fields(target)]
        if function == "dir":
            return [[*{**self.fields(kind), **self.fields(target)}]]
        if target is kind and issubclass(kind, Enum):
            if function in ("iter", "len"):
                return [iter(list(kind)) if function == "iter" else len(kind)]
            if function == "getitem":
                return [kind[str(arguments[0])]]
        return []
