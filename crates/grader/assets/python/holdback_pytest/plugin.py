"""What `-p` loads. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import pytest

from .startup import start

PLUGINS = start()


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    while PLUGINS:
        pluginmanager.register(PLUGINS.pop(0))
