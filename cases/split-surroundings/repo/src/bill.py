"""Divide a bill."""

import logging
import warnings

IS_SLOW = False
RECEIPT = "/tmp/receipt.txt"
log = logging.getLogger("bill")


def split(total, ways):
    if ways < 1:
        raise ValueError("ways must be at least 1")
    return [total // ways] * ways


def setup_table(guests):
    warnings.warn("tables are old", DeprecationWarning, stacklevel=2)
    log.info("seating %s", guests)


def write_receipt(total, ways):
    with open(RECEIPT, "w") as out:
        print(*split(total, ways), file=out)
