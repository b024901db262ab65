"""Divide a bill."""

import contextlib
import logging
import warnings


class Table:
    def __init__(self, guests):
        self.guests = guests

    def __repr__(self):
        return f"Table({self.guests})"

    def seats(self):
        return self.guests

    def describe(self):
        return f"{self.seats()} seats"


def split(total, ways):
    if ways < 1:
        raise ValueError("ways must be at least 1")
    return [total // ways] * ways


def rate(tip, total):
    return tip / total


def each(total, ways, visit):
    for share in split(total, ways):
        visit(share)


def export(source, target):
    with open(source) as given, open(target, "w") as out:
        print(*split(*map(int, given.read().split())), file=out)
    return target


def announce(total):
    warnings.warn("announce is old", DeprecationWarning, stacklevel=2)
    logging.getLogger("bill").warning("announcing %s", total)
    print("Total:", total)


@contextlib.contextmanager
def evening():
    yield split
