import asyncio
import enum
from pathlib import Path
from unittest import mock

import bill
import pytest

DATA = Path(__file__).parent / "data"


class Guest:
    __slots__ = ("name",)

    def __init__(self, name):
        self.name = name


class Order:
    def __init__(self, total, **more):
        self.total = total
        self.guests = [Guest("Ann"), Guest("Bo")]
        vars(self).update(more)


class Menu(enum.Enum):
    SOUP = 4
    PIE = 7


def test_record():
    order = Order(3, _shares=[2, 1])
    assert bill.settle(order) == order._shares


def test_record_with_a_function():
    order = Order(5, checks=[lambda: [3, 2]])
    assert bill.settle(order) == order.checks[0]()


def test_record_with_a_builtin():
    order = Order(1001, opener=open)
    assert bill.settle(order) == [int(word) for word in (DATA / "dinner.expected").read_text().split()]


def test_record_keeps_its_guests():
    order = Order(7)
    shares = bill.settle(order)
    assert len(shares) == len(order.guests)


def test_double():
    class Double(mock.NonCallableMock):
        total = property(lambda _: 9)
        guests = property(lambda _: "AB")

    order = Double(shares=[5, 4])
    assert bill.settle(order) == order.shares


class TestAsOrder:
    shares = (6, 5)

    def test_itself(self):
        assert bill.settle(Order(11, test=self)) == list(self.shares)


def test_enum():
    assert bill.prices(Menu) == {"SOUP": 4, "PIE": 7}


def test_subclass():
    class Evening(bill.Tariff):
        class Options:
            ways = 2
            library = pytest

        @bill.fee
        def cover(self):
            return 3

        def test_charge(self):
            assert self.charge(10) == [7, 6]

    Evening().test_charge()
    assert Evening().source() == "pytest"


def test_marked_function():
    def check(shares):
        assert shares == [8, 7]

    bill.fee(check)
    check(bill.split(15, 2))


def test_changes_attributes():
    table = bill.Table()
    table.dishes["soup"] = 4
    del table.dishes["bread"]
    table.guests.add("Bo")
    tips = table.tips
    tips += [20, 30]
    assert table.total() == [28, 27]
    tips[:2] = [3]
    assert table.total() == [19, 18]


def test_holds_an_attribute():
    table = bill.Table()
    shares = table.shares
    table.confirm([9, 8])
    assert shares == [9, 8]


def test_adds_a_file():
    table = bill.Table()
    table.files.append(str(DATA / "dinner.txt"))
    table.files.reverse()
    table.files.sort()
    assert table.load() == [int(word) for word in (DATA / "dinner.expected").read_text().split()]


def test_rounds():
    expected = [[10, 9], [11, 10]]

    async def totals():
        for shares in expected:
            yield sum(shares)

    async def gather():
        return [shares async for shares in bill.rounds(totals())]

    assert asyncio.run(gather()) == expected
