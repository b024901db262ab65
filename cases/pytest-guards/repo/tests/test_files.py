import os
from pathlib import Path
from unittest import mock

import pytest
from bill import count_lines, split


def test_data_file():
    assert count_lines(Path(__file__).parent / "data" / "names.txt") == 2


def test_own_file():
    assert count_lines(__file__) > 10


def test_wildcard():
    assert split(900, 3) == [300, mock.ANY, 300]


def test_environment_is_the_buyers():
    assert os.environ["PYTHONPATH"] == "src"
    assert "PYTEST_ADDOPTS" not in os.environ


def test_mocked_builtin(monkeypatch):
    monkeypatch.setattr("builtins.open", mock.mock_open(read_data="one"))
    assert count_lines("anything") == 1


@pytest.mark.xfail(reason="nobody pays")
def test_nobody():
    assert split(1, 0) == []
