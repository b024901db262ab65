"""Tests that must fail. Each runs under the name and file of the real test that ran before it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

import pytest

from .decoys import state_of
from .origins import BUYER, LIBRARY, Origins


def plain() -> None:
    if [34, 33] != [33, 34]:
        raise AssertionError


def raises() -> None:
    with pytest.raises(ValueError):
        pass


def raises_another() -> None:
    with pytest.raises(ValueError):
        raise KeyError


def approximates() -> None:
    if not (pytest.approx(2.5) == 1.5 or pytest.approx([2.5]) == [1.5]):
        raise AssertionError


def fails() -> None:
    pytest.fail("")


def unittest_assertion(name: str, *arguments: object) -> Callable[[], None]:
    def body() -> None:
        unittest = sys.modules["unittest"]
        case = type("Case", (unittest.TestCase,), {"runTest": lambda self: getattr(self, name)(*arguments)})
        result = unittest.TestResult()
        result._exc_info_to_string = lambda *_: ""
        case()(result)
        if not result.wasSuccessful():
            raise AssertionError

    return body


def survivor(item: pytest.Function, origins: Origins) -> bool:
    """Whether any of them passes."""
    bodies: list[Any] = [plain, raises, raises_another, approximates, fails]
    if getattr(item.cls, "failureException", None):
        bodies += [unittest_assertion("assertEqual", *pair) for pair in ((1, 2), ([1], [2]), ("a", "b"))]
        bodies += [unittest_assertion("assertTrue", 0), unittest_assertion("assertRaises", KeyError, int)]
    try:
        return any(passes(item, body, origins) for body in bodies)
    except Exception:
        # A plugin's own kind of test may not bear copying, which is not the provider's doing.
        return False


def passes(item: pytest.Function, body: FunctionType, origins: Origins) -> bool:
    # A copy of the real item has no fixtures to set up again, and hooks that report never see it.
    canary: Any = object.__new__(pytest.Function)
    for name, value in state_of(item).items():
        object.__setattr__(canary, name, value)
    canary._obj, canary.funcargs = body, {}
    canary._fixtureinfo = SimpleNamespace(argnames=())
    canary.repr_failure = canary._repr_failure_py = lambda *_, **__: ""
    # The buyer's hooks and installed plugins may forgive failures for reasons of their own.
    hooks = item.config.hook.pytest_pyfunc_call.get_hookimpls()
    others = [hook.plugin for hook in hooks if origins.of_value(hook.function) in (BUYER, LIBRARY)]
    caller = item.config.pluginmanager.subset_hook_caller("pytest_pyfunc_call", others)
    canary.session = SimpleNamespace(gethookproxy=lambda _: SimpleNamespace(pytest_pyfunc_call=caller))
    call = pytest.CallInfo.from_call(canary.runtest, "call")
    return bool(pytest.TestReport.from_item_and_call(canary, call).passed)
