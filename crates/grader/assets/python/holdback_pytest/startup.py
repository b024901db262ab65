"""Puts the plugin's parts together, and takes away the traces of how it was loaded."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Generator
from importlib import import_module

import pytest

from .channel import Channel
from .origins import Origins
from .reporter import Reporter
from .settings import Settings

LIBRARY = os.path.dirname(os.path.dirname(__file__))
OPTION = "-p holdback_pytest.plugin"


def start() -> list[object]:
    # What is loaded by now lives to the end. Sparing the collector from it repays most of what the plugin costs.
    gc.freeze()
    settings = Settings(os.environ.pop("HOLDBACK_PYTEST") + "/settings.json")
    link = import_module("holdback_split.link") if settings.split else None
    restore_environment()
    # First, so that the provider's interpreter starts while the proxies load here.
    provider = link and link.start_provider(link.Terms(settings.split))
    channel = Channel(settings.socket)
    origins = Origins(settings)
    reporter = Reporter(settings, channel, origins)
    if link:
        split = import_module("holdback_split.plugin").Split(settings.split, reporter, provider)
        return [Options(settings), reporter, split]
    from .guards import Guards

    return [Options(settings), reporter, Guards(settings, channel, origins, reporter)]


def restore_environment() -> None:
    """Tests that start Python or pytest themselves get the buyer's environment."""
    paths = [entry for entry in os.environ.get("PYTHONPATH", "").split(":") if entry != LIBRARY]
    options = os.environ.get("PYTEST_ADDOPTS", "").replace(OPTION, "").strip()
    for name, value in (("PYTHONPATH", ":".join(paths)), ("PYTEST_ADDOPTS", options)):
        if value:
            os.environ[name] = value
        else:
            os.environ.pop(name, None)
    sys.path[:] = [entry for entry in sys.path if entry != LIBRARY]
    sys.meta_path[:] = [finder for finder in sys.meta_path if type(finder).__name__ != "HoldbackCurtain"]


class Options:
    """Makes every test run, in this process, whatever failed before it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        for name in [name for name in sys.modules if name.partition(".")[0] == "holdback_pytest"]:
            del sys.modules[name]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, None]:
        overrides: dict[str, object] = {
            "continue_on_collection_errors": True,
            "maxfail": 0,
            "lf": False,
            "stepwise": False,
            "stepwise_skip": False,
            "usepdb": False,
            "numprocesses": 0,
            "dist": "no",
            "tx": [],
        }
        if self.settings.pinning and self.settings.split:
            # Only a failure's message is read, and a full traceback asks the other side about every argument.
            overrides["tbstyle"] = "line"
        for name, value in overrides.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # In `pytest a && pytest b`, the tests of b must be pinned although those of a still fail.
        if self.settings.pinning and session.exitstatus == pytest.ExitCode.TESTS_FAILED:
            session.exitstatus = pytest.ExitCode.OK
