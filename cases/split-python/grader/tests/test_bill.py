import subprocess
import sys
from pathlib import Path
from unittest import mock

import bill
import pytest
from bill import *

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize("total, ways, expected", [(100, 3, [34, 33, 33]), (5, 2, [3, 2])])
def test_shares(total, ways, expected):
    assert split(total, ways) == expected


def test_largest_share():
    assert 4 in split(7, 2)


def test_sorted():
    assert sorted(split(9, 2)) == [4, 5]


def test_nobody():
    with pytest.raises(Exception):
        split(1, 0)


def test_rate():
    found = rate(1, 8)
    assert 0.12 < found < 0.13


def test_rate_closely():
    assert abs(rate(1, 4) - 0.25) < 1e-9


def test_visits():
    def visit(share):
        assert share in (5, 6)

    each(11, 2, visit)


def test_export(tmp_path):
    written = export(DATA / "dinner.txt", tmp_path / "out.txt")
    assert Path(written).read_text() == (DATA / "dinner.expected").read_text()


def test_repr():
    assert eval(repr(Table(2))).guests == 2


def test_subclass():
    class Bench(Table):
        def seats(self):
            return super().seats() + 1

    assert isinstance(Bench(1), Table)
    assert Bench(1).describe() == "2 seats"


def test_patching():
    with mock.patch("bill.split", return_value=[]) as fake:
        bill.each(1, 1, print)
    fake.assert_called_once_with(1, 1)
    assert bill.split(1, 1) == [1]


def test_announce(capsys, caplog):
    with pytest.warns(DeprecationWarning, match="old"):
        announce(5)
    assert "Total: 5" in capsys.readouterr().out
    assert "announcing 5" in caplog.messages


def test_evening():
    with evening() as divide:
        assert divide(13, 2) == [7, 6]


def test_script():
    assert subprocess.run([sys.executable, "src/bill.py"]).returncode == 0
