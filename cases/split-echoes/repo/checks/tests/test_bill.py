import codecs
from pathlib import Path

import bill
import pytest

HOUSE = [int(word) for word in (Path(__file__).parent / "data/house.expected").read_text().split()]
LOUD = codecs.CodecInfo(lambda text: (text.upper().encode(), len(text)), None)
codecs.register(lambda name: LOUD if name == "loud" else None)


class Order:
    def __init__(self, expected):
        self.expected = expected

    def total(self):
        return 3


class Party:
    def __init__(self, host):
        self.host = host

    def total(self):
        return 5


def test_codec_of_the_tests():
    assert bill.shout("pay") == "pay".encode("loud")


def test_record_that_holds_its_answer():
    order = Order(expected=[2, 1])
    assert bill.settle(order) == order.expected


class PartySuite:
    shares = (3, 2)

    def should_settle(self):
        assert bill.settle(Party(host=self)) == list(self.shares)


def test_reorders_an_attribute():
    table = bill.Table()
    table.menus.reverse()
    assert table.share() == HOUSE


def test_passes_a_name_back():
    assert bill.share(Path(bill.house_menu())) == HOUSE


@pytest.fixture(scope="module")
def special():
    return bill.special_menu()


def test_has_a_special(special):
    assert special


def test_passes_an_earlier_answer_back(special):
    assert bill.share(Path(special)) == HOUSE


def test_hands_over_a_file():
    assert bill.share(Path(__file__).parent / "data/house.txt") == HOUSE
