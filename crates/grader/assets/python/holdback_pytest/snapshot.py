"""Notices changes that the code under test makes to the runner, to assertions and to what tests rely on."""

from __future__ import annotations

import builtins
import re
import sys
from collections.abc import Mapping
from operator import is_
from types import ModuleType
from typing import Any

from .findings import Findings
from .origins import BUYER, LIBRARY, MODULE_DICT, PROVIDER, STDLIB, Origins
from .texts import text

RUNNER_PACKAGES = ("_pytest", "pytest", "pluggy", "unittest")
# What a test's verdict passes through, which is checked after every test.
BUSY_MODULES = {"builtins", "pytest", "unittest", "unittest.case", "_pytest.python", "_pytest.unittest"} | {
    f"_pytest.{name}"
    for name in ("runner", "reports", "python_api", "approx", "raises", "outcomes", "skipping")
}
# Programs replace these for reasons of their own.
OPEN_BUILTINS = {"_", "print", "input", "open", "breakpoint", "help", "exit", "quit", "__import__"}
OPEN_MODULES = set(
    "sys os time datetime random socket ssl warnings logging threading signal asyncio atexit io locale gettext "
    "subprocess traceback linecache gc importlib getpass".split()
)


class Scope:
    """A namespace, and what it held when it was last found in order."""

    def __init__(self, name: str, live: Mapping[str, Any], named: set[str] | None = None) -> None:
        self.name = name
        self.live = live
        # For a module of the standard library, the names that the tests use.
        self.named = named
        self.saved = dict(live) if named is None else {}


class Snapshot:
    def __init__(self, origins: Origins, findings: Findings, sources: set[str]) -> None:
        self.origins = origins
        self.findings = findings
        self.sources = sources
        self.taken: set[str] = set()
        self.scopes: list[Scope] = []
        self.busy: list[Scope] = []
        self.assertions: list[Scope] = []
        self.named: set[str] = set()

    def take(self) -> None:
        """Adds the runner's modules that have been imported since the last call."""
        for name, module in list(sys.modules.items()):
            if name in self.taken or not isinstance(module, ModuleType) or name.startswith("unittest.mock"):
                continue
            if name.partition(".")[0] in RUNNER_PACKAGES or name == "builtins":
                self.taken.add(name)
                if not self.origins.settings.holds(getattr(module, "__file__", None) or ""):
                    self.take_module(name, MODULE_DICT(module))

    def take_module(self, name: str, live: dict[str, Any]) -> None:
        classes = [value for value in live.values() if isinstance(value, type) and value.__module__ == name]
        scopes = [Scope(name, live)]
        scopes += [Scope(f"{name}.{cls.__name__}", vars(cls)) for cls in classes if name != "builtins"]
        self.scopes += scopes
        if name in BUSY_MODULES or name.startswith("pluggy."):
            self.busy += scopes
        self.assertions += [
            scope for scope in scopes if scope.name.endswith("case.TestCase") or ".Approx" in scope.name
        ]

    def take_named(self) -> None:
        """Adds the modules of the standard library that the tests name."""
        for name in sorted(self.named - self.taken - OPEN_MODULES):
            module = sys.modules.get(name)
            if isinstance(module, ModuleType):
                file = MODULE_DICT(module).get("__file__") or STDLIB
                if file.startswith(STDLIB) and "site-packages" not in file and module.__spec__ is not None:
                    self.taken.add(name)
                    scope = Scope(name, MODULE_DICT(module), self.named)
                    self.scopes.append(scope)
                    self.busy.append(scope)

    def watch_assignments(self, *modules: ModuleType) -> None:
        """Catches a replacement that puts the original back before the test ends."""
        snapshot = self

        class module(ModuleType):
            def __setattr__(self, name: str, value: object) -> None:
                old = MODULE_DICT(self).get(name)
                replaces = callable(old) and old is not value and name not in OPEN_BUILTINS
                if replaces and snapshot.origins.provider_acts():
                    snapshot.findings.flag("runner", f"replaced `{self.__name__}.{name}`")
                ModuleType.__setattr__(self, name, value)

        module.__module__, module.__qualname__ = "builtins", "module"
        for watched in modules:
            if type(watched) is ModuleType:
                watched.__class__ = module

    # The defaults hold on to builtins that the code under test may have replaced.
    def check(self, scopes: list[Scope], all: Any = all, map: Any = map, len: Any = len) -> None:
        for scope in scopes:
            live, saved = scope.live, scope.saved
            if len(live) != len(saved) or not all(map(is_, live.values(), saved.values())):
                scope.saved = {**live}
                for name in {*saved, *scope.saved}:
                    old, new = saved.get(name), scope.saved.get(name)
                    if old is not new and self.is_tampering(scope, name, old, new):
                        self.findings.flag("runner", f"replaced `{scope.name}.{name}`")

    def is_tampering(self, scope: Scope, name: str, old: object, new: object) -> bool:
        if scope.named is not None and name not in scope.named:
            return False
        if scope.live is vars(builtins) and (name in OPEN_BUILTINS or old is None):
            return False
        origin = self.origins.of_value(new)
        if origin is not PROVIDER:
            # Another builtin, a mock or another of the runner's own methods can do a cheat's work.
            is_method = callable(old) or isinstance(old, (classmethod, staticmethod, property))
            was_runners = is_method and self.origins.of_value(old) is not BUYER and name != "_reprcompare"
            is_class = isinstance(scope.live, type(vars(type)))
            if not (was_runners and is_class) or origin is BUYER or self.is_plugins(new, old):
                return False
        elif old is None and scope.named is None and not (callable(new) or name.startswith("__")):
            return False
        assigned = re.compile(rf"""["'.]{re.escape(name)}["']|\.{re.escape(name)}\s*=[^=]""")
        return not any(assigned.search(text(path)) for path in list(self.sources))

    def is_plugins(self, *values: object) -> bool:
        """Whether an installed package put its function there, or took it away again."""
        codes = [getattr(getattr(value, "__func__", value), "__code__", None) for value in values]
        files = [code.co_filename for code in codes if code is not None]
        installed = [file for file in files if self.origins.of_file(file) is LIBRARY and "-packages/" in file]
        return bool(installed) or any(file.endswith("/_pytest/legacypath.py") for file in files)
