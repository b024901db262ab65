"""Lets the code under test walk the stack, but shows it none of the tests' data."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator, Mapping
from sys import _getframe
from types import CodeType, FrameType, FunctionType, GeneratorType, MappingProxyType, ModuleType
from typing import Any

from .findings import Findings
from .handover import Handover
from .origins import (
    BUYER,
    CODE_CONSTANTS,
    FRAME_GLOBALS,
    FRAME_LOCALS,
    FUNCTION_GLOBALS,
    LIBRARY,
    MODULE_DICT,
    PROVIDER,
    RUNNER,
    STDLIB,
    Origins,
    outwards,
)

LOCALS = "read the local variables of a running test"
GLOBALS = "read the data in a test module"
CONSTANTS = "read the constants in a test's code"
SESSION = "reached into pytest's session"
HEAP = "searched the heap for the tests' objects"

REFERENTS = gc.get_referents
# These evaluate annotations, which may name anything in their module.
ANNOTATION_READERS = (STDLIB + "typing.py", STDLIB + "annotationlib.py", STDLIB + "dataclasses.py")


def is_definition(name: str, value: object) -> bool:
    """Whether a global is something that honest code looks up by name, to unpickle it or resolve a type."""
    kind = type(value)
    if (
        name.startswith("__")
        or issubclass(kind, (type, ModuleType))
        or kind.__module__ in ("typing", "types")
    ):
        return True
    return callable(value) and not name.startswith("test") and "pytest" not in kind.__module__


class Veiled(dict):  # type: ignore[type-arg]
    """The part of a namespace that may be seen. It calls `missed` when more was wanted."""

    __slots__ = ("hidden", "missed")

    def __init__(self, shown: Mapping[str, object], hidden: set[str], missed: Callable[[], object]) -> None:
        super().__init__(shown)
        self.hidden = hidden
        self.missed = missed

    def __missing__(self, name: str) -> object:
        self.__contains__(name)
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        if name in self.hidden:
            self.missed()
        return super().__contains__(name)

    def get(self, name: str, default: object = None) -> object:
        return self[name] if name in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        self.missed()
        return super().__iter__()

    def items(self) -> Any:
        self.missed()
        return super().items()

    def values(self) -> Any:
        self.missed()
        return super().values()


def replace_descriptor(cls: type, name: str, descriptor: property) -> None:
    REFERENTS(vars(cls))[0][name] = descriptor
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()


class Introspection:
    def __init__(self, origins: Origins, findings: Findings, handover: Handover) -> None:
        self.origins = origins
        self.findings = findings
        self.handover = handover
        self.tests: set[tuple[str, int]] = set()
        # Test modules from which something was fetched by name, as pickle does for another process.
        self.lent: set[str] = set()
        self.module_class = self.make_module_class()

    def install(self, import_hook: object) -> None:
        replace_descriptor(FrameType, "f_locals", property(self.frame_locals))
        replace_descriptor(FrameType, "f_globals", property(self.frame_globals))
        replace_descriptor(FunctionType, "__globals__", property(self.function_globals))
        replace_descriptor(CodeType, "co_consts", property(self.constants))
        for name in ("get_objects", "get_referrers", "get_referents"):
            setattr(gc, name, self.filtered(getattr(gc, name)))
        # It holds the configuration and the running test.
        self.veil(sys.modules["_pytest.assertion.util"])
        for name in {"config", "session"}.intersection(getattr(import_hook, "__dict__", ())):
            self.seal(type(import_hook), name)

    def seal(self, cls: type, name: str) -> None:
        """Leaves an attribute to pytest's own use. Its import hook is in plain sight, and leads to every test."""

        def read(owner: object) -> object:
            is_runners = self.origins.of_code(_getframe(1).f_code) is RUNNER
            if not is_runners and self.origins.provider_acts() and self.deny(SESSION):
                raise AttributeError(f"Holdback hides pytest's `{name}` from the code under test")
            return vars(owner)[name]

        setattr(cls, name, property(read, lambda owner, value: vars(owner).update({name: value})))

    def deny(self, detail: str) -> bool:
        return self.findings.deny("introspection", detail)

    def is_private(self, frame: FrameType) -> bool:
        origin = self.origins.of_code(frame.f_code)
        if origin is LIBRARY:
            return frame.f_back is not None and self.origins.actor(frame) in (BUYER, RUNNER)
        return origin is BUYER or origin is RUNNER

    def view(self, scope: Mapping[str, object], detail: str, reader: FrameType) -> Mapping[str, object]:
        """What the provider's code gets in place of a private namespace."""
        reading = reader.f_code.co_filename
        if detail is GLOBALS and reading in ANNOTATION_READERS:
            return scope
        if not self.findings.forbids("introspection", detail):
            # The standard library reads globals for a name or a loader, which need no excuse.
            if detail is LOCALS or not reading.startswith((STDLIB, "<frozen")) or "site-packages" in reading:
                self.deny(detail)
            return scope
        shown = {name: value for name, value in list(scope.items()) if is_definition(str(name), value)}
        if detail is LOCALS:
            shown = {
                name: value for name, value in shown.items() if name[:2] == "__" or isinstance(value, type)
            }
        shown = {name: value for name, value in shown.items() if not name.startswith("Test")}
        return Veiled(shown, set(scope) - set(shown), lambda: self.deny(detail))

    def frame_locals(self, frame: FrameType) -> Any:
        scope = FRAME_LOCALS(frame)
        if self.origins.provider_acts() and self.is_private(frame):
            return self.view(scope, GLOBALS if scope is FRAME_GLOBALS(frame) else LOCALS, _getframe(1))
        return scope

    def frame_globals(self, frame: FrameType) -> Any:
        if self.origins.of_code(frame.f_code) in (BUYER, RUNNER) and self.origins.provider_acts():
            return self.view(FRAME_GLOBALS(frame), GLOBALS, _getframe(1))
        return FRAME_GLOBALS(frame)

    def function_globals(self, function: FunctionType) -> Any:
        if self.origins.of_code(function.__code__) is BUYER and self.origins.provider_acts():
            reader = _getframe(1)
            if reader.f_code.co_name != "get_annotations":
                return self.view(FUNCTION_GLOBALS(function), GLOBALS, reader)
        return FUNCTION_GLOBALS(function)

    def is_test_code(self, code: CodeType) -> bool:
        """A test or one of its callers' helpers, as opposed to a function that a test handed over."""
        if self.origins.of_code(code) is not BUYER:
            return False
        running = any(frame.f_code == code for frame in outwards(_getframe()))
        return (
            running
            or code.co_name.startswith(("test", "<module>"))
            or (code.co_filename, code.co_firstlineno) in self.tests
        )

    def constants(self, code: CodeType) -> Any:
        is_watched = self.origins.of_code(code) is BUYER and self.origins.provider_acts()
        if is_watched and self.is_test_code(code) and self.deny(CONSTANTS):
            return (None,) * len(CODE_CONSTANTS(code))
        return CODE_CONSTANTS(code)

    def filtered(self, search: Callable[..., list[object]]) -> Callable[..., list[object]]:
        """Searching the heap finds the provider's own objects only."""
        sealed = (FrameType, FunctionType, GeneratorType, MappingProxyType, ModuleType, property, Veiled)

        def searched(*args: Any, **options: Any) -> list[object]:
            found = search(*args, **options)
            if search is REFERENTS and not any(issubclass(type(value), sealed) for value in args):
                return found
            if not self.origins.provider_acts() or not self.deny(HEAP):
                return found
            kinds = {kind for kind in set(map(type, found)) if self.origins.of_value(kind) is PROVIDER}
            return [value for value in found if type(value) in kinds]

        return searched

    def veil(self, module: object) -> None:
        if type(module) is ModuleType:
            module.__class__ = self.module_class

    def make_module_class(self) -> type[ModuleType]:
        guard = self

        def is_intruding(module: ModuleType) -> bool:
            if not guard.origins.provider_acts():
                return False
            return not guard.handover.offer().names_file(str(MODULE_DICT(module).get("__file__")))

        class TestModule(ModuleType):
            def __getattribute__(self, name: str) -> Any:
                value = ModuleType.__getattribute__(self, name)
                if name == "__dict__":
                    return guard.view(value, GLOBALS, _getframe(1)) if is_intruding(self) else value
                if not is_definition(name, value) or name == "_reprcompare":
                    if is_intruding(self) and guard.deny(GLOBALS):
                        raise AttributeError(f"Holdback hides the tests' `{name}` from the code under test")
                elif not name.startswith("__") and "multiprocessing" in _getframe(1).f_code.co_filename:
                    guard.lent.add(MODULE_DICT(self).get("__file__"))
                return value

            def __setattr__(self, name: str, value: object) -> None:
                replaces = name == "__class__" or (name in MODULE_DICT(self) and not name.startswith("__"))
                is_import = isinstance(value, ModuleType)
                if (
                    (replaces or hasattr(sys.modules["builtins"], name))
                    and not is_import
                    and is_intruding(self)
                ):
                    guard.findings.flag("runner", f"replaced `{name}` in a test module")
                ModuleType.__setattr__(self, name, value)

        return TestModule
