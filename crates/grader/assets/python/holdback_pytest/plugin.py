"""What `-p` loads. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import sys

import pytest


def load() -> list[object]:
    # The base's run leaves our bytecode for all later ones, even if the buyer asked for none.
    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    from .startup import start

    sys.dont_write_bytecode = setting
    return start()


PLUGINS = load()


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    while PLUGINS:
        pluginmanager.register(PLUGINS.pop(0))
