"""Messages on a socket: a length, then JSON. It binds what it needs now, since tests mock `os` and `json`."""

from __future__ import annotations

from _thread import RLock, get_ident
from json import JSONDecoder, JSONEncoder
from os import read, write
from typing import Any

MESSAGE_BYTES_MAX = 128 << 20
NESTING_MAX = 200

to_json = JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
from_json = JSONDecoder().decode


class Broken(BaseException):
    """The other side ended or made no sense. It is no `Exception`, so that `raises(Exception)` lets it by."""


class TooLarge(ValueError):
    """A value is beyond what a message holds."""


class Line:
    """One conversation. Questions nest, and each is answered before the one around it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.owner = get_ident()
        self.turn = RLock()
        self.unread = bytearray()
        # Classes are described once on each line, ahead of the first message that needs them.
        self.described: set[int] = set()
        self.descriptions: list[Any] = []

    def send(self, kind: str, body: object, events: list[Any]) -> None:
        data = to_json([kind, self.descriptions, body, events]).encode("utf-8", "surrogatepass")
        if len(data) > MESSAGE_BYTES_MAX:
            raise TooLarge(f"a value takes more than {MESSAGE_BYTES_MAX >> 20} MiB")
        self.descriptions = []
        self.write(len(data).to_bytes(4, "big") + data)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[write(self.descriptor, rest) :]
        except OSError:
            raise Broken("The provider's process has ended") from None

    def receive(self) -> Any:
        length = int.from_bytes(self.take(4), "big")
        if length > MESSAGE_BYTES_MAX:
            raise ValueError("too long a message")
        return from_json(self.take(length).decode("utf-8", "surrogatepass"))

    def take(self, length: int) -> bytearray:
        while len(self.unread) < length:
            try:
                chunk = read(self.descriptor, 1 << 16)
            except ConnectionError:
                chunk = b""
            if not chunk:
                raise Broken("The provider's process has ended")
            self.unread += chunk
        taken = self.unread[:length]
        del self.unread[:length]
        return taken
