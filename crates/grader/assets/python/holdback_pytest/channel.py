"""The connection to the grader. It binds what it needs now, since tests mock `os`, `json` and `socket`."""

from __future__ import annotations

from _json import encode_basestring_ascii
from _socket import AF_UNIX, socket
from fcntl import F_DUPFD_CLOEXEC, fcntl
from os import getpid, urandom, write

# Tests that count or reuse descriptors expect the low ones to be free.
LOWEST_DESCRIPTOR = 200


def encode(value: object) -> str:
    if isinstance(value, str):
        return encode_basestring_ascii(str.encode(value, "utf-8", "backslashreplace").decode())
    if isinstance(value, dict):
        return "{" + ",".join(f"{encode(key)}:{encode(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(encode, value)) + "]"
    return str(value).lower()


class Channel:
    def __init__(self, path: str) -> None:
        connection = socket(AF_UNIX)
        connection.connect(path)
        self.descriptor = fcntl(connection.fileno(), F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR)
        connection.close()
        self.process = getpid()
        self.secret = urandom(16).hex()
        self.write(self.secret)

    def send(self, event: str, **fields: object) -> None:
        # A forked child that runs on into pytest speaks for nobody.
        if getpid() == self.process or event == "finding":
            self.write(f"{self.secret} {encode({'event': event, **fields})}")

    def write(self, line: str) -> None:
        data = memoryview(f"{line}\n".encode())
        while data:
            data = data[write(self.descriptor, data) :]
