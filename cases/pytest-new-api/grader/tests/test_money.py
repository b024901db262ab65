import math
import pickle
import subprocess
import sys
import unittest

import money
import pytest
from money import Money

NEEDS_WINDOWS = pytest.mark.skipif(sys.platform != "win32", reason="uses the registry")
GREETING = "hello"


class Coupon:
    pass


def test_adds(fiver):
    assert fiver + Money(1) == Money(501)


def test_rate():
    assert math.isclose(money.rate(1, 8), 0.125)


@pytest.mark.skipif(not money.ROUNDS, reason="no rounding")
def test_rounds():
    assert abs(money.rounded(2.5) - 3) < 0.1


def test_script():
    output = subprocess.check_output([sys.executable, "src/money.py", "7"], text=True)
    assert output == "0.07\n"


class TestSign(unittest.TestCase):
    def test_signs(self):
        for cents, sign in [(5, 1), (-5, -1)]:
            with self.subTest(cents):
                found = money.sign(cents)
                self.assertEqual(found, sign)


def test_matchers():
    assert [1, "a"] == [money.ANYTHING, money.InstanceOf(str)]
    assert money.InstanceOf(int) == 5


def test_copies_a_class_of_the_tests():
    assert type(money.clone(Coupon(), pickle)) is Coupon


def test_finds_a_setting_by_name():
    assert money.setting(__name__, "GREETING") == "hello"


def test_describes_a_function():
    def discount(price):
        return price // 2

    assert "price // 2" in money.describe(discount)


def test_explains_an_error():
    def broken():
        raise KeyError("no such bill")

    assert 'raise KeyError("no such bill")' in money.explain(broken)


@pytest.mark.parametrize("code", money.CURRENCIES)
def test_currency_codes(code):
    assert len(code) == 3


@NEEDS_WINDOWS
def test_registry():
    assert money.registry()


@pytest.mark.parametrize("cents", [1, pytest.param(None, marks=pytest.mark.xfail)])
def test_cents(cents):
    assert money.sign(cents) == 1


def test_chart():
    plotting = pytest.importorskip("a_library_that_is_not_installed")
    assert plotting.chart(Money(1))
