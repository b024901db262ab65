"""On the provider's side: gathers what the code prints, warns and logs, and follows the tests' surroundings."""

from __future__ import annotations

import io
import logging
import os
import sys
import warnings
from typing import Any, Callable

OUTPUT_BYTES_MAX = 16 << 20


class Output:
    """A standard stream, sent to a file so that child processes and C code are heard too."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        path = f"/dev/shm/holdback-{os.getpid()}-{descriptor}"
        self.file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.unlink(path)
        os.dup2(self.file, descriptor)
        self.taken = 0
        self.reopen()

    def reopen(self) -> None:
        raw = io.FileIO(self.descriptor, "w", closefd=False)
        self.stream = io.TextIOWrapper(raw, "utf-8", "surrogateescape", write_through=True)

    def take(self, fstat: Any = os.fstat, pread: Any = os.pread) -> bytes:
        waiting = fstat(self.file).st_size - self.taken
        data: bytes = pread(self.file, min(waiting, OUTPUT_BYTES_MAX), self.taken) if waiting > 0 else b""
        self.taken += waiting
        return data


class Input(io.RawIOBase):
    def __init__(self, read_line: Callable[[], bytes]) -> None:
        self.read_line = read_line
        self.unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, space: Any) -> int:
        self.unread = self.unread or self.read_line()
        length = min(len(space), len(self.unread))
        space[:length], self.unread = self.unread[:length], self.unread[length:]
        return length


class Surroundings(logging.Handler):
    def __init__(self, read_line: Callable[[], bytes]) -> None:
        super().__init__()
        self.read_line = read_line
        self.pending: list[Any] = []
        self.outputs = [Output(1), Output(2)]
        # The levels that the code gave its loggers, while a test's stand in their place.
        self.levels: dict[str, int] = {}
        self.reset()

    def reset(self) -> None:
        """As pytest does for each test, whatever the last one or an import left."""
        logging.root.addHandler(self)
        warnings.resetwarnings()
        warnings.simplefilter("always")
        warnings.showwarning = self.on_warning
        sys.stdin = io.TextIOWrapper(io.BufferedReader(Input(self.read_line)), "utf-8", "surrogateescape")
        for output in self.outputs:
            if output.stream.closed:
                output.reopen()
        sys.stdout, sys.stderr = (output.stream for output in self.outputs)

    def on_warning(self, message: Any, category: Any, filename: str, lineno: int, *_: Any, **__: Any) -> None:
        warning = message if isinstance(message, Warning) else category(message)
        self.pending.append(["warning", warning, filename, lineno])

    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = record.getMessage()
        except Exception:
            message = str(record.msg)
        error = record.exc_info[1] if record.exc_info else None
        self.pending.append(["log", record.name, record.levelno, message, error])

    def take(self) -> list[Any]:
        events, self.pending = self.pending, []
        for output in self.outputs:
            data = output.take()
            if data:
                events.append(["output", output.descriptor, data])
        return events

    def follow(self, what: str, value: Any) -> None:
        if what == "directory":
            os.makedirs(value, exist_ok=True)
            os.chdir(value)
        elif what == "variables":
            for name, text in value.items():
                if text is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = text
        elif what == "arguments":
            sys.argv = value
        elif what == "search":
            sys.path[:] = value + [entry for entry in sys.path if entry not in value]
        elif what == "seed":
            __import__("random").seed(*value)
        elif what == "level":
            name, level = value
            logger = logging.getLogger(name)
            self.levels.setdefault(name, logger.level)
            logger.setLevel(level or (self.levels.pop(name) if name else level))
        elif what == "test":
            self.reset()
