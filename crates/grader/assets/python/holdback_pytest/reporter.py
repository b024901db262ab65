"""Tells the grader what was collected and how each test ended."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Generator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest.config import ConftestImportFailure

from .channel import Channel
from .origins import BUYER, PROVIDER, RUNNER, Origins
from .settings import Settings
from .waivers import Waivers, entries

MESSAGE_LENGTH_MAX = 600
TESTS_PER_EVENT = 200
# A test is as good as its worst part.
SEVERITY = ["not_run", "passed", "waived", "skipped", "failed"]
LACKING = r"cannot import name '\w+' from '(\w+)|module '(\w+)' has no attribute|; '(\w+)' is not a package"


def message_of(report: pytest.TestReport | pytest.CollectReport) -> str:
    problem = report.longrepr
    if isinstance(problem, tuple):
        return str(problem[2])[:MESSAGE_LENGTH_MAX]
    crash = getattr(problem, "reprcrash", None)
    if crash is not None:
        return str(crash.message)[:MESSAGE_LENGTH_MAX]
    lines = str(problem).splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return "\n".join(errors or lines[-3:])[:MESSAGE_LENGTH_MAX]


def is_marked_to_skip(item: pytest.Item) -> bool:
    for mark in item.iter_markers():
        if mark.name in ("skipif", "xfail"):
            given = [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args
            if not given or any(not isinstance(condition, str) and condition for condition in given):
                return True
        elif mark.name == "skip":
            return True
    owners = (getattr(item, "cls", None), getattr(item, "_obj", None))
    flags = ("__unittest_skip__", "__unittest_expecting_failure__")
    return any(getattr(owner, flag, False) is True for owner in owners for flag in flags)


class Reporter:
    def __init__(self, settings: Settings, channel: Channel, origins: Origins) -> None:
        self.settings = settings
        self.channel = channel
        self.origins = origins
        self.waivers = Waivers(origins)
        self.numbers: dict[pytest.Item, int] = {}
        self.waived: set[pytest.Item] = set()
        self.unloadable: dict[str, str] = {}
        self.item: pytest.Item | None = None
        self.outcome = "not_run"
        self.message = ""
        self.error: BaseException | None = None
        self.raised = False
        self.all_passed = True
        self.is_decided = False

    def file_of(self, node: pytest.Item | pytest.Collector) -> str:
        return self.settings.relative(str(node.path))

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        """A conftest.py that imports what is yet to be written breaks the files below it, not the run."""
        manager: Any = early_config.pluginmanager
        load = manager._importconftest

        def load_or_note(path: Path, *args: object, **options: object) -> object:
            try:
                return load(path, *args, **options)
            except ConftestImportFailure as failure:
                self.unloadable[f"{path.parent}/"] = str(failure)[:MESSAGE_LENGTH_MAX]
                print(f"{failure}", file=sys.stderr)
                return ModuleType("conftest")

        manager._importconftest = load_or_note

    def conftest_problem(self, path: Path) -> str | None:
        return next((why for folder, why in self.unloadable.items() if str(path).startswith(folder)), None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return True if str(collection_path) in self.settings.added else None

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module) and collector.path.name != "__init__.py":
            path = str(collector.path)
            if type(collector).__name__ != "DoctestModule" and path not in self.settings.changed:
                self.origins.files[path] = BUYER
                self.channel.send("loading", file=self.file_of(collector))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        file = self.file_of(collector)
        is_file = isinstance(collector, pytest.File) and collector.path.name != "__init__.py"
        if type(collector).__name__ == "DoctestModule":
            return
        problem = self.conftest_problem(collector.path) if is_file else None
        error = getattr(getattr(getattr(report, "call", None), "excinfo", None), "value", None)
        if problem or report.failed:
            self.broke(file, problem or message_of(report))
            report.result = []
        elif report.skipped and error is not None and self.waivers.is_own_skip(error):
            self.channel.send("skipped_file", file=file, is_fixed=True)
        elif report.skipped and self.waivers.passes_through_source(error):
            self.broke(file, f"Skipped by the code under test. {message_of(report)}")
        elif report.skipped:
            self.channel.send("skipped_file", file=file, is_fixed=False)
        elif is_file:
            self.channel.send("loaded", file=file)

    def broke(self, file: str, message: str) -> None:
        self.all_passed = False
        self.channel.send("broken", file=file, message=message)
        self.note_lacking(message)

    def note_lacking(self, message: str) -> None:
        """A module that lacks what the tests want of it may be one that the provider is to write."""
        if self.settings.pinning and (found := re.search(LACKING, message)):
            self.note("asked", [name for name in found.groups() if name])

    def note(self, name: str, entries: list[str]) -> None:
        self.channel.send("note", list=name, entries=entries)

    def note_modules(self) -> None:
        files = {name: getattr(module, "__file__", None) for name, module in list(sys.modules.items())}
        outside = [
            name for name, file in files.items() if isinstance(file, str) and not self.settings.holds(file)
        ]
        self.note("outside", [name for name in outside if "." not in name])
        roots = [root for root in map(os.path.abspath, sys.path) if self.settings.holds(root)]
        self.note("roots", [self.settings.relative(root) for root in roots])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        tests = []
        for number, item in enumerate(session.items):
            self.numbers[item] = number
            if is_marked_to_skip(item) and self.waivers.is_marked(item):
                self.waived.add(item)
            file = self.file_of(item)
            name = item.nodeid.partition("::")[2] or item.name
            is_source = (
                type(item.parent).__name__ == "DoctestModule" or str(item.path) in self.settings.changed
            )
            inline = is_source and self.origins.of_file(str(item.path)) is not BUYER
            tests.append(
                {"id": f"{file}::{name}", "file": file, "inline": inline, "waived": item in self.waived}
            )
        for start in range(0, len(tests), TESTS_PER_EVENT):
            self.channel.send("collected", tests=tests[start : start + TESTS_PER_EVENT])
        if self.settings.pinning:
            self.note_modules()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.item, self.outcome, self.message = item, "not_run", ""
        yield
        if item in self.numbers:
            self.channel.send(
                "ended",
                test=self.numbers[item],
                outcome=self.outcome,
                message=self.message,
                provider_decided=self.is_decided,
            )
        self.item = self.error = None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self.raised = (yield).excinfo is not None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        before = call.excinfo
        yield
        # pytest swaps unittest's skip for its own, and only then hands over what a TestCase raised.
        excinfo = before or call.excinfo
        self.error = excinfo.value if excinfo else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        item = self.item
        if item is None:
            return
        is_subtest = hasattr(report, "context")
        if report.failed:
            outcome = "waived" if item in self.waived and "XPASS" in str(report.longrepr)[:8] else "failed"
        elif report.skipped:
            outcome = "waived" if self.is_waived(item, report) else "skipped"
        elif not report.passed or report.when != "call" or is_subtest:
            return
        elif self.raised and not self.may_be_mended(item):
            outcome = "failed"
        else:
            outcome = "waived" if item in self.waived else "passed"
        if outcome == "waived" and is_subtest:
            return
        if SEVERITY.index(outcome) > SEVERITY.index(self.outcome):
            self.outcome = outcome
            if outcome in ("failed", "skipped"):
                self.message = (
                    message_of(report) if report.longrepr else "It raised, yet was reported as passed"
                )
                self.note_lacking(self.message)
        self.all_passed &= outcome != "failed"

    def is_waived(self, item: pytest.Item, report: pytest.TestReport) -> bool:
        if item in self.waived:
            return True
        error = self.error
        if error is None:
            return False
        if hasattr(report, "wasxfail") and not isinstance(error, pytest.xfail.Exception):
            written = [mark.args for mark in item.iter_markers("xfail")]
            return all(args and isinstance(args[0], str) for args in written) and self.waivers.is_marked(item)
        if self.waivers.is_own_skip(error):
            return True
        raisers = [entry.tb_frame.f_code.co_filename for entry in entries(error.__traceback__)]
        return bool(raisers) and raisers[-1].endswith("_pytest/skipping.py") and self.waivers.is_marked(item)

    def may_be_mended(self, item: pytest.Item) -> bool:
        """Whether the buyer or a plugin has a hook that could turn an exception into a pass."""
        hooks = item.config.hook
        callers = (hooks.pytest_runtest_call, hooks.pytest_runtest_makereport)
        functions = [hook.function for caller in callers for hook in caller.get_hookimpls()]
        origins = {self.origins.of_value(function) for function in functions}
        return PROVIDER not in origins and origins != {RUNNER}

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if self.settings.pinning:
            self.note_modules()
        self.channel.send("finished", status=int(exitstatus))
