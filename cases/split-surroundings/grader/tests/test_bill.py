import logging
from pathlib import Path

import bill
import pytest
from bill import *


@pytest.mark.skipif(IS_SLOW, reason="takes too long")
def test_crowd(capsys):
    shares = split(120_001, 60_000)
    assert shares[0] == 3
    assert sum(shares) == 120_001
    assert capsys.readouterr() == ("", "")


def test_table(caplog):
    with caplog.at_level(logging.INFO), pytest.warns(DeprecationWarning):
        setup_table(4)
    assert caplog.messages == ["seating 4"]


def test_receipt():
    write_receipt(1001, 2)
    assert Path(RECEIPT).read_text() == Path("tests/data/dinner.expected").read_text()


def test_description():
    assert bill.__doc__.startswith("Divide")
