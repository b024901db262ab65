"""Carries a test's change to a container that it took from an attribute, as in `app.settings["debug"] = True`.

Changes go one way only: nothing that the provider's side does alters a value that a test holds.
"""

from __future__ import annotations

from itertools import count
from operator import is_
from sys import getrefcount
from typing import Any

from .plain import paired

CONTAINERS = (dict, list, set)
# Each is looked through before every message.
LOANS_MAX = 16
ITEMS_MAX = 2_000


def is_lent(value: Any) -> bool:
    return type(value) in CONTAINERS and len(value) <= ITEMS_MAX


class Loan:
    def __init__(self, copy: Any) -> None:
        self.copy = copy
        self.before = copy.copy()

    def is_changed(self) -> bool:
        now, before = self.copy, self.before
        if len(now) != len(before):
            return True
        if type(now) is set:
            return not {*map(id, now)}.issuperset(map(id, before))
        is_same = type(now) is list or all(map(is_, now.values(), before.values()))
        return not (is_same and all(map(is_, now, before)))

    def take_change(self) -> tuple[Any, list[Any]]:
        """What went, as a slice if from a list, and what came. Going by `id` asks no handle for its hash."""
        now = self.copy.copy()
        before, self.before = self.before, now
        if type(now) is not list:
            held, keeps = {*map(id, before)}, {*map(id, now)}
            gone = [key for key in before if id(key) not in keeps]
            if type(now) is set:
                return gone, [item for item in now if id(item) not in held]
            pairs = {(id(key), id(value)) for key, value in before.items()}
            return gone, [part for pair in now.items() if (*map(id, pair),) not in pairs for part in pair]
        start = alike(now, before)
        end = alike(now[start:][::-1], before[start:][::-1])
        place = slice(start, len(before) - end) if start < len(before) else None
        return place, now[start : len(now) - end]


def alike(first: list[Any], second: list[Any]) -> int:
    return [*map(is_, first, second), False].index(False)


def apply_change(original: Any, gone: Any, came: Any) -> None:
    if type(original) is list:
        original[gone or slice(len(original), None)] = came
    elif type(original) is set:
        original.difference_update(gone)
        original.update(came)
    else:
        for key in gone:
            original.pop(key, None)
        original.update(paired(came))


class Loans:
    """On the tests' side. The other keeps each original under the same number until it is given back."""

    def __init__(self) -> None:
        self.numbers = count()
        self.open: dict[int, Loan] = {}
        spare = Loan([])
        self.unheld = getrefcount(spare.copy)

    def settle(self, is_last: bool = False) -> list[Any]:
        """The events that bring the originals up to date."""
        events: list[Any] = []
        for number, loan in list(self.open.items()):
            if loan.is_changed():
                events.append(["change", number, *loan.take_change()])
            is_over = is_last or len(self.open) > LOANS_MAX or len(loan.copy) > ITEMS_MAX
            if is_over or getrefcount(loan.copy) <= self.unheld:
                self.open.pop(number, None)
                events.append(["return", number])
        return events
