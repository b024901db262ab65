"""Wires the proxies to pytest. It takes the place of the guards, since no submitted code runs on this side."""

from __future__ import annotations

import logging
import os
import random
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest
from _pytest import tmpdir

from holdback_pytest import canaries
from holdback_pytest.instrument import Compiler

from .client import OURS, Client
from .codec import Codecs
from .fence import Fence
from .mirrors import is_enum, is_handle
from .terms import Terms

if TYPE_CHECKING:
    from holdback_pytest.reporter import Reporter

    from .survey import Survey


class Split:
    def __init__(self, terms: str, reporter: Reporter, provider: int) -> None:
        self.terms = Terms(terms)
        self.reporter = reporter
        self.client = Client(self.terms, provider)
        self.fence = Fence(self.client)
        self.codecs = Codecs(self.fence)
        self.is_all_decided = False
        self.last: pytest.Function | None = None
        self.survey: Survey | None = None
        reporter.origins.proxied = set(self.terms.modules)
        if self.terms.pinning:
            from compileall import compile_dir

            from . import survey

            compile_dir(OURS, quiet=2)
            self.survey = survey.Survey(self.fence)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, Any, None]:
        Compiler(self.reporter.settings, self.reporter.origins, early_config, probes=False)
        sys.meta_path.insert(0, self.client.modules)
        self.fence.install()
        self.codecs.install()
        if self.survey:
            self.survey.install()
        seed = random.seed

        def seed_both_sides(a: Any = None, version: int = 2) -> None:
            seed(a, version)
            self.client.pending.append(["seed", [a, version]])

        random.seed = seed_both_sides
        set_level = logging.Logger.setLevel

        def set_level_on_both_sides(logger: logging.Logger, level: int | str) -> None:
            set_level(logger, level)
            if type(logger.name) is str:
                name = "" if logger is logging.root else logger.name
                self.client.pending.append(["level", [name, int(logger.level)]])

        setattr(logging.Logger, "setLevel", set_level_on_both_sides)  # noqa: B010
        # The other side can list /tmp, and pytest names a test's folder after its parameters.
        setattr(tmpdir, "_mk_tmp", lambda _, factory: factory.mktemp("test", numbered=True))  # noqa: B010
        yield
        self.report_limits("")

    def report_limits(self, scope: str) -> None:
        """`scope` is a test, a file, a folder, or nothing for the whole run."""
        if self.survey:
            self.survey.settle()
            entries = ["\0".join((scope, *limit)) for limit in self.client.limits]
            if entries:
                self.reporter.note("limits", entries)
        self.client.limits = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        self.client.failure = None
        is_file = os.path.isfile(collector.path)
        self.client.transfers.test_file = str(collector.path) if is_file else ""
        report = (yield).get_result()
        if self.client.failure is not None and is_file and not report.failed:
            report.outcome, report.longrepr = "failed", str(self.client.failure)
        if type(collector).__name__ == "DoctestModule":
            self.client.limits = []
        self.report_limits(self.reporter.file_of(collector))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.client.offers.collected.update(id(getattr(item, "cls", None)) for item in session.items)
        # Any test may expect what the provider's codec made while the tests were imported.
        self.is_all_decided = self.codecs.is_used

    def pytest_make_parametrize_id(self, val: object) -> str | None:
        return str(val) if is_handle(val) and is_enum(type(val)) else None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.client.begin_test()
        self.client.transfers.test_file = str(item.path)
        yield
        self.reporter.is_decided = self.client.is_decided or self.is_all_decided
        self.report_limits(f"{self.reporter.file_of(item)}::{item.nodeid.partition('::')[2] or item.name}")
        if isinstance(item, pytest.Function):
            self.last = item

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        yield
        if fixturedef.scope != "function":
            self.client.transfers.keep_uttered()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        body = getattr(item, "obj", None)
        if is_handle(getattr(body, "__func__", body)) or is_handle(getattr(item, "cls", None)):
            self.client.refuse("code", "the provider's code wraps the test itself")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        # Taken first, since describing a failure asks the other side for more.
        failure, self.client.failure = self.client.failure, None
        if self.survey:
            self.survey.settle()
        report = (yield).get_result()
        self.client.failure = None
        if failure is not None and not report.failed and not hasattr(report, "wasxfail"):
            report.outcome, report.longrepr = "failed", str(failure)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.last is not None and canaries.survivor(self.last, self.reporter.origins):
            self.reporter.channel.send("finding", guard="canary", detail="made a test pass that must fail")
        # In `pytest a && pytest b`, a test of a that cannot be split must not keep b from running.
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED:
            session.exitstatus = pytest.ExitCode.OK
