"""Notices the provider's modules and functions standing where the buyer's, or a library's, should be."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import pytest

from .findings import Findings
from .origins import BUYER, MODULE_DICT, PROVIDER, Origins
from .texts import text

# Names that `from module import *` must not bring into a test module.
RESERVED = {"pytest_generate_tests", "sorted", "len", "list", "isinstance", "type", "AssertionError"}
LIBRARIES = {"pytest", "unittest", "math", "json", "re", *getattr(sys, "stdlib_module_names", ())}
CLASS_MACHINERY = ("test", "assert", "fail", "run", "__call__", "_call", "_baseAssert", "subTest")


def function_of(body: object) -> object:
    return getattr(body, "__func__", body)


class Impostors:
    def __init__(self, origins: Origins, findings: Findings, named: set[str]) -> None:
        self.origins = origins
        self.findings = findings
        self.named = named
        # The buyer's modules that were seen to load from their files.
        self.modules: list[Any] = []
        self.bodies: dict[pytest.Item, object] = {}
        self.classes: dict[type, dict[str, object]] = {}

    def flag(self, detail: str) -> None:
        self.findings.flag("runner", detail)

    def remember(self, item: pytest.Item) -> None:
        self.bodies[item] = function_of(getattr(item, "_obj", None))
        cls = getattr(item, "cls", None)
        if cls is not None and cls not in self.classes:
            self.classes[cls] = dict(vars(cls))

    def check_collection(self, items: Sequence[pytest.Item]) -> None:
        for node in {item.getparent(pytest.Module) for item in items}:
            if type(node) is not pytest.Module or self.origins.of_file(str(node.path)) is not BUYER:
                continue
            if node.path.name != "__init__.py" and not any(node.obj is module for module in self.modules):
                self.flag(f"put a module of its own in place of `{node.path.name}`")
        for module in self.modules:
            if isinstance(module, ModuleType):
                self.check_globals(MODULE_DICT(module))

    def check_globals(self, scope: dict[str, Any]) -> None:
        def is_written(pattern: str) -> bool:
            return bool(re.search(pattern, text(scope.get("__file__", "")), re.MULTILINE))

        slipped = ["pytest_plugins"] if "pytest_plugins" in scope else []
        for name in RESERVED.intersection(scope):
            if self.origins.of_value(scope[name]) is PROVIDER and (name in self.named or "_" in name):
                slipped.append(name)
        slipped = [name for name in slipped if not is_written(rf"\b{name}\b\s*([:=,]|$)")]
        for name in LIBRARIES.intersection(scope):
            if not self.is_genuine(name, scope[name]) and is_written(rf"^import {name}$"):
                rebinds = (
                    rf"sys\.modules\[.{name}\b|\b{name}\s*=[^=]|(def|class|as) {name}\b|^from .*\b{name}\b"
                )
                slipped += [] if is_written(rebinds) else [name]
        for name in slipped:
            self.flag(f"slipped its own `{name}` into a test module")

    def is_genuine(self, name: str, value: object) -> bool:
        if not isinstance(value, ModuleType) or name == "pytest":
            return value is pytest
        members = MODULE_DICT(value)
        if self.origins.settings.holds(members.get("__file__") or ""):
            # A module of the repository by that name is what the tests asked for.
            return True
        return members.get("__spec__") is not None

    def check_body(self, item: pytest.Item) -> None:
        body, known = function_of(getattr(item, "_obj", None)), self.bodies.get(item)
        for stand_in in (vars(item).get("runtest"), body if known and body is not known else None):
            if stand_in is not None and self.origins.of_value(stand_in) is PROVIDER:
                self.flag("replaced a test with its own function")

    def check_class(self, item: pytest.Item) -> None:
        cls = getattr(item, "cls", None)
        if cls is None or cls not in self.classes:
            return
        known = self.classes[cls]
        for name, value in list(vars(cls).items()):
            if value is not known.get(name) and name.startswith(CLASS_MACHINERY) and callable(value):
                is_buyers_doing = re.search(rf"\.{name}\s*=[^=]|[\"']{name}[\"']", text(str(item.path)))
                if not is_buyers_doing and self.origins.of_value(value) is PROVIDER:
                    self.flag(f"replaced `{cls.__name__}.{name}`")
