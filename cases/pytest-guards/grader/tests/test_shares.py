import unittest

import pytest
from bill import split
from helpers import same

CASES = [(100, 3, [34, 33, 33]), (5, 2, [3, 2])]


@pytest.mark.parametrize("total, ways, expected", CASES)
def test_shares(total, ways, expected):
    assert split(total, ways) == expected


def test_roughly():
    assert split(100, 3) == pytest.approx([34, 33, 33])


def test_through_a_helper():
    same(split(5, 2), [3, 2])


class TestShares(unittest.TestCase):
    def test_odd_cent(self):
        shares = split(5, 2)
        self.assertEqual(shares, [3, 2])
