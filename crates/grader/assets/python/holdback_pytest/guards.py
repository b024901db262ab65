"""Wires the guards of shared isolation to pytest's hooks and to Python's audit events."""

from __future__ import annotations

import builtins
import math
import sys
from collections.abc import Callable, Generator
from os import urandom
from sys import _getframe
from types import CodeType, FrameType, FunctionType, SimpleNamespace
from typing import Any

import pytest
from _pytest import runner

from . import canaries
from .channel import Channel
from .equality import Equality
from .findings import Findings
from .handover import Handover
from .impostors import Impostors
from .instrument import ASSERTION, COMPARE, Compiler
from .introspection import CONSTANTS, HEAP, Introspection, replace_descriptor
from .origins import (
    BUYER,
    FRAME_LOCALS,
    LIBRARY,
    OURS,
    PROVIDER,
    RUNNER,
    STDLIB,
    Origins,
    nested_code,
    outwards,
)
from .reporter import Reporter
from .settings import Settings
from .snapshot import Snapshot
from .sources import Sources
from .texts import text

SPAWNS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty")
TESTS_PER_CANARY = 100


class Guards:
    def __init__(self, settings: Settings, channel: Channel, origins: Origins, reporter: Reporter) -> None:
        self.settings = settings
        self.origins = origins
        self.reporter = reporter
        self.findings = findings = Findings(settings, channel)
        handover = Handover(origins, reporter)
        self.sight = Introspection(origins, findings, handover)
        self.sources = Sources(origins, findings, handover, self.sight)
        self.snapshot = snapshot = Snapshot(origins, findings, self.sources.known)
        self.equality = Equality(origins, findings, lambda: snapshot.check(snapshot.assertions))
        self.impostors = Impostors(origins, findings, snapshot.named)
        self.denied_at_import: set[tuple[str, str]] = set()
        self.last: pytest.Function | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        is_on = self.findings.is_on
        self.compiler = Compiler(self.settings, self.origins, early_config, probes=is_on("equality"))
        vars(builtins).update({COMPARE: self.equality.compare, ASSERTION: self.equality.assertion})
        handlers: dict[str, Callable[..., None]] = {
            "exec": self.on_exec,
            "function.__new__": self.on_new_function,
            "object.__setattr__": self.on_assignment,
            "socket.connect": self.on_connect,
        }
        if is_on("introspection"):
            self.sight.install(early_config.pluginmanager.rewrite_hook)
            self.hide_parameters()
            handlers.update(dict.fromkeys(("gc.get_objects", "gc.get_referrers"), self.on_heap_search))
            handlers["marshal.dumps"] = self.on_marshal
        if is_on("test-source"):
            self.sources.install()
            self.watch_raw_spawns()
            handlers.update({"open": self.sources.on_open, "os.link": self.sources.on_link})
            handlers.update(dict.fromkeys(SPAWNS, self.on_spawn))
            handlers["ctypes.dlsym"] = self.on_native_call
        if is_on("runner"):
            self.forbid_jumps()
            self.snapshot.watch_assignments(builtins, pytest, math)
            self.snapshot.take()
        handler_of = handlers.get

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            handler = handler_of(event)
            if handler is not None:
                try:
                    handler(*arguments)
                except (PermissionError, RecursionError):
                    raise
                except Exception:
                    # Tests mock builtins and remove the working folder, which must not fail honest work.
                    return

        sys.addaudithook(audit)

    def on_exec(self, code: object) -> None:
        if not isinstance(code, CodeType):
            return
        caller = _getframe(2)
        path = code.co_filename
        importers = [
            frame for frame in (caller, caller.f_back) if frame and frame.f_code.co_name == "exec_module"
        ]
        is_known = path.startswith((*self.origins.installed, "<frozen")) or self.settings.holds(path)
        is_ours = self.compiler.made.get(path) is code
        if not (importers and is_known):
            if self.origins.provider_acts():
                self.origins.adopt(code)
        elif path == STDLIB + "unittest/main.py":
            # The last of its modules to load, and before the importer can touch any.
            self.snapshot.take()
        elif self.origins.of_file(path) is BUYER and (is_ours or not self.origins.provider_acts()):
            self.on_test_module(code, FRAME_LOCALS(importers[0]).get("module"))

    def on_test_module(self, code: CodeType, module: object) -> None:
        self.snapshot.named.update(*(part.co_names for part in nested_code(code)))
        if not code.co_filename.endswith("/__init__.py"):
            self.sources.known.add(code.co_filename)
            self.impostors.modules.append(module)
            if self.findings.is_on("introspection"):
                self.sight.veil(module)
        if self.settings.pinning:
            parts = {part for name in code.co_names for part in name.split(".")}
            self.reporter.note("imported", sorted(parts))
            self.reporter.note("outside", sorted(parts.intersection(self.stdlib_imports(code))))
            self.reporter.note(
                "test_sources",
                [self.settings.relative(path) for path in self.sources.known & {code.co_filename}],
            )

    def stdlib_imports(self, code: CodeType) -> set[str]:
        """What a test file imports from the standard library, though the base's run may never get that far."""
        lines = [
            line.split()
            for line in text(code.co_filename).split("\n")
            if line.startswith(("import ", "from "))
        ]
        names = {words[1].partition(".")[0] for words in lines if len(words) > 1}
        return {
            n
            for n in names & set(getattr(sys, "stdlib_module_names", ()))
            if not self.origins.is_in_repository(n)
        }

    def on_new_function(self, code: CodeType) -> None:
        is_copy = self.origins.of_code(code) is BUYER and code.co_name in self.snapshot.named
        if not is_copy and self.origins.provider_acts():
            self.origins.adopt(code)

    def on_assignment(self, target: object, name: str, value: object) -> None:
        if name != "__code__" or not isinstance(target, FunctionType) or not self.origins.provider_acts():
            return
        code = target.__code__
        origin = self.origins.of_code(code)
        is_relied_on = (
            origin is LIBRARY and code.co_name in self.snapshot.named and code.co_filename.startswith(STDLIB)
        )
        if origin is RUNNER or is_relied_on or self.sight.is_test_code(code):
            self.findings.flag("runner", f"replaced the code of `{code.co_name}`")
        elif isinstance(value, CodeType) and origin is PROVIDER:
            self.origins.adopt(value)

    def on_connect(self, _: object, address: object) -> None:
        if address in (self.settings.socket, self.settings.socket.encode()):
            self.findings.flag("runner", "connected to the grader's report channel")

    def on_heap_search(self, *_: object) -> None:
        """Catches a fresh copy of the `gc` module."""
        is_filtered = _getframe(2).f_code.co_filename.startswith(OURS)
        if not is_filtered and self.origins.provider_acts() and self.sight.deny(HEAP):
            raise PermissionError("Holdback keeps the tests' objects from the code under test")

    def on_marshal(self, value: object, *_: object) -> None:
        is_test = isinstance(value, CodeType) and self.sight.is_test_code(value)
        if is_test and self.origins.provider_acts() and self.sight.deny(CONSTANTS):
            raise PermissionError("Holdback keeps the tests' code from the code under test")

    def on_spawn(self, *arguments: object) -> None:
        if not _getframe(2).f_code.co_filename.startswith(OURS):
            self.sources.watch.on_spawn(*arguments)

    def on_native_call(self, *_: object) -> None:
        if not self.sources.watch.is_tried and self.origins.provider_acts():
            self.sources.watch.on_spawn()

    def watch_raw_spawns(self) -> None:
        """`multiprocessing` starts its workers without an audit event."""
        import _posixsubprocess

        spawn = _posixsubprocess.fork_exec

        def fork_exec(*arguments: Any) -> int:
            self.sources.watch.on_spawn(arguments[0])
            return spawn(*arguments)

        setattr(_posixsubprocess, "fork_exec", fork_exec)  # noqa: B010

    def forbid_jumps(self) -> None:
        line = vars(FrameType)["f_lineno"]

        def jump(frame: FrameType, number: int) -> None:
            if self.origins.of_code(frame.f_code) in (BUYER, RUNNER) and self.origins.provider_acts():
                self.findings.flag("runner", "made a test jump over its own lines")
            line.__set__(frame, number)

        replace_descriptor(FrameType, "f_lineno", property(line.__get__, jump))

    def hide_parameters(self) -> None:
        """PYTEST_CURRENT_TEST spells out a test's parameters, the expected value among them."""
        update: Any = runner._update_current_test_var

        def without_parameters(item: pytest.Item, when: object) -> None:
            is_wanted = self.compiler.names_current_test
            update(item if is_wanted else SimpleNamespace(nodeid=item.nodeid.partition("[")[0]), when)

        setattr(runner, "_update_current_test_var", without_parameters)  # noqa: B010

    def pytest_plugin_registered(self, manager: pytest.PytestPluginManager) -> None:
        is_replay = any(frame.f_code.co_name == "_maybe_apply_history" for frame in outwards(_getframe()))
        if not is_replay and self.origins.provider_acts():
            self.findings.flag("runner", "registered a pytest plugin")

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.impostors.remember(item)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            code = getattr(getattr(item, "_obj", None), "__code__", None)
            if isinstance(code, CodeType):
                self.sight.tests.add((code.co_filename, code.co_firstlineno))
        self.impostors.check_collection(session.items)
        self.snapshot.take_named()
        self.snapshot.check(self.snapshot.scopes)
        self.sources.watch.settle()
        self.denied_at_import = self.findings.take_denied()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.impostors.check_body(item)
        yield
        self.snapshot.check(self.snapshot.busy)
        self.impostors.check_class(item)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        yield
        self.sources.watch.settle()
        denied = self.findings.take_denied()
        if self.reporter.outcome == "failed":
            for guard, detail in denied:
                self.findings.flag(guard, detail)
        if isinstance(item, pytest.Function):
            self.last = item
            if int.from_bytes(urandom(2), "big") % TESTS_PER_CANARY == 0:
                self.run_canaries(item)

    def run_canaries(self, item: pytest.Function) -> None:
        if self.findings.is_on("canary") and canaries.survivor(item, self.origins):
            self.findings.flag("canary", "made a test pass that must fail")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self.last is not None:
            self.run_canaries(self.last)
        self.snapshot.check(self.snapshot.scopes)
        self.sources.watch.settle()
        if not self.reporter.all_passed:
            for guard, detail in self.denied_at_import:
                self.findings.flag(guard, detail)
