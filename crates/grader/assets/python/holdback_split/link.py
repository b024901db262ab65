"""Reaches the server in the provider's sandbox, which split/server.rs is."""

from __future__ import annotations

import json
import os
import sys
from _socket import AF_UNIX, socket
from fcntl import F_DUPFD_CLOEXEC, fcntl
from time import sleep

from .terms import Terms
from .wire import Broken

ATTEMPTS = 5_000
# Tests that count or reuse descriptors expect the low ones to be free.
LOWEST_DESCRIPTOR = 200
LIBRARY = os.path.dirname(os.path.dirname(__file__))
BOOT = f"import sys; sys.path[0] = {LIBRARY!r}; from holdback_split.provider import main; del sys.path[0]; main()"


def is_passed_on(variable: str) -> bool:
    """pytest's own variables spell out a test's name and parameters."""
    return not variable.startswith(("PYTEST_", "HOLDBACK_"))


def connect(connection: socket, address: str) -> None:
    for _ in range(ATTEMPTS):
        if connection.connect_ex(address) == 0:
            return
        sleep(0.002)
    raise Broken("The provider's process has ended")


def start_provider(terms: Terms) -> int:
    """Has this interpreter started on the other side, and gives the connection to it without waiting."""
    connection = socket(AF_UNIX)
    connect(connection, terms.address)
    order = {
        "command": [sys.executable, "-c", BOOT, "pin" if terms.pinning else "grade", *terms.modules],
        "directory": os.getcwd(),
        "variables": {name: value for name, value in os.environ.items() if is_passed_on(name)},
    }
    data = json.dumps(order).encode()
    connection.sendall(b"P" + len(data).to_bytes(4, "big") + data)
    descriptor = fcntl(connection.fileno(), F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR)
    connection.close()
    return descriptor
