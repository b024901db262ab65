"""Reads the kernel's notices about files. It binds what it needs now, since tests mock `os`."""

from __future__ import annotations

from collections.abc import Iterator
from os import read
from struct import unpack_from

IN_CLOSE_NOWRITE, IN_OPEN, IN_ISDIR = 0x10, 0x20, 0x4000_0000
EVENT_BYTES = 16


def file_events(descriptor: int) -> Iterator[tuple[int, int, bytes]]:
    """The watch, mask and name of each event that is waiting and is about no folder."""
    while True:
        try:
            data = read(descriptor, 1 << 16)
        except OSError:
            return
        if not data:
            return
        offset = 0
        while offset + EVENT_BYTES <= len(data):
            watch, mask, _, length = unpack_from("iIII", data, offset)
            offset += EVENT_BYTES + length
            if not mask & IN_ISDIR:
                yield watch, mask, data[offset - length : offset].rstrip(b"\0")
