"""Keeps test source from the code under test, unless the running test handed it over."""

from __future__ import annotations

import ast
import linecache
import sys
from os import O_CLOEXEC, O_PATH, O_WRONLY, close, fsdecode, getpid, readlink
from os import open as open_descriptor
from sys import _getframe
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from .findings import Findings
from .handover import Handover
from .introspection import Introspection
from .origins import BUYER, FRAME_LOCALS, OURS, STDLIB, Origins, is_test_name, outwards
from .texts import enclosing, text, tree
from .waivers import entries
from .watch import Watch

INSPECT = STDLIB + "inspect.py"
# They quote a line in passing, and do as well without it.
QUOTERS = tuple(f"{STDLIB}{name}.py" for name in ("traceback", "warnings", "_py_warnings"))


def resolve(path: Any) -> str | None:
    """The file that opening `path` would reach, past any links."""
    try:
        descriptor = open_descriptor(path, O_PATH | O_CLOEXEC)
    except (OSError, TypeError, ValueError):
        return None
    try:
        return readlink(f"/proc/self/fd/{descriptor}")
    except OSError:
        return fsdecode(path)
    finally:
        close(descriptor)


class Sources:
    def __init__(
        self, origins: Origins, findings: Findings, handover: Handover, sight: Introspection
    ) -> None:
        self.origins = origins
        self.settings = origins.settings
        self.findings = findings
        self.handover = handover
        self.sight = sight
        self.known = set(self.settings.test_sources)
        self.watch = Watch(origins, findings, handover, self.known, sight.lent)
        self.process = getpid()

    def install(self) -> None:
        update = linecache.updatecache

        def updatecache(filename: str, module_globals: Any = None) -> list[str]:
            """Test source never enters the shared cache, and each caller gets the lines that it may see."""
            path = resolve(filename) if isinstance(filename, str) and not filename.startswith("<") else None
            return (
                self.lines(path) if path and self.is_test_source(path) else update(filename, module_globals)
            )

        linecache.updatecache = updatecache

    def is_test_source(self, path: str) -> bool:
        if path in self.known:
            return True
        is_unpinned = not self.settings.test_sources
        return is_unpinned and is_test_name(path) and self.origins.of_file(path) is BUYER

    def denies(self, path: str) -> bool:
        if self.handover.offer().covers(path):
            return False
        return self.findings.deny(
            "test-source", f"read `{self.settings.relative(path)}`, which no test handed to it"
        )

    def on_open(self, name: Any, mode: object, flags: int) -> None:
        if isinstance(name, int) or flags & O_PATH:
            return
        is_providers = self.origins.provider_acts() and not _getframe(2).f_code.co_filename.startswith(OURS)
        if not is_providers and not self.watch.is_live:
            return
        path = resolve(name)
        if is_providers and not flags & O_WRONLY:
            self.refuse(path or self.guess(name, mode))
        if path:
            self.watch.count_own(path)

    def guess(self, name: Any, mode: object) -> str:
        """`os.open` may be given a folder's descriptor, which the audit event leaves out."""
        if mode is not None or not isinstance(name, (str, bytes)):
            return ""
        ending = "/" + fsdecode(name).lstrip("./")
        return next((path for path in sorted(self.known) if path.endswith(ending)), "")

    def refuse(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        if folder.endswith("/__pycache__"):
            path = f"{folder.rpartition('/')[0]}/{name.partition('.')[0]}.py"
        if folder == self.settings.cache or (folder.startswith("/proc/") and name == "mem"):
            denied = self.findings.deny("test-source", "read the compiled tests")
        else:
            denied = self.is_test_source(path) and self.denies(path)
        if denied:
            raise PermissionError(13, "Holdback keeps test source from the code under test", path)

    def on_link(self, source: Any, *_: object) -> None:
        if self.origins.provider_acts():
            self.refuse(resolve(source) or "")

    def lines(self, path: str) -> list[str]:
        if getpid() != self.process and self.watch.is_live:
            # The parent could not tell this read from a stranger's.
            return []
        lines = [line + "\n" for line in text(path).rstrip("\n").split("\n")]
        if not self.origins.provider_acts():
            return lines
        callers = []
        for frame in outwards(_getframe(2)):
            if not frame.f_code.co_filename.startswith(STDLIB):
                break
            callers.append(frame)
        handed = self.handed_lines(path, callers)
        is_quote = any(f.f_code.co_filename in QUOTERS or f.f_code.co_name == "getframeinfo" for f in callers)
        if self.settings.pinning and (handed or is_quote):
            return lines
        if not handed and not is_quote and not self.denies(path):
            return lines
        shown = handed | self.harmless_lines(path, lines)
        return [line if number in shown else "\n" for number, line in enumerate(lines, 1)]

    def handed_lines(self, path: str, callers: list[FrameType]) -> set[int]:
        """The lines of the function or class that `inspect` is asked about, unless that is a test."""
        finders = [f for f in callers if f.f_code.co_filename == INSPECT and f.f_code.co_name == "findsource"]
        subject = FRAME_LOCALS(finders[0]).get("object") if finders else None
        subject = subject.__func__ if isinstance(subject, MethodType) else subject
        subject = subject.__code__ if isinstance(subject, FunctionType) else subject
        nodes: list[Any] = []
        if isinstance(subject, CodeType) and not self.sight.is_test_code(subject):
            nodes = enclosing(path, subject.co_firstlineno)
        elif isinstance(subject, type) and not any(name.startswith("test") for name in vars(subject)):
            classes = [node for node in ast.walk(tree(path)) if isinstance(node, ast.ClassDef)]
            lines = [node.lineno for node in classes if node.name == subject.__name__]
            nodes = enclosing(path, lines[0]) if lines else []
        if not nodes:
            return set()
        first = min(node.lineno for node in (nodes[-1], *getattr(nodes[-1], "decorator_list", ())))
        # `inspect` finds a nested class by parsing the definitions around it.
        outer = {node.lineno for node in nodes[:-1]} if isinstance(subject, type) else set()
        return outer | set(range(first, nodes[-1].end_lineno + 1))

    def harmless_lines(self, path: str, lines: list[str]) -> set[int]:
        """The lines that a traceback quotes, except those that say what the test expects."""
        places = [(frame, frame.f_lineno) for frame in self.origins.buyers_frames()[:1]]
        places += [(entry.tb_frame, entry.tb_lineno) for entry in entries(sys.exc_info()[2])]
        shown = {number for number, line in enumerate(lines, 1) if line.lstrip().startswith("raise ")}
        for number in (number for frame, number in places if frame.f_code.co_filename == path):
            for statement in enclosing(path, number)[-1:]:
                whole = "".join(lines[getattr(statement, "lineno", number) - 1 : number])
                if not any(word in whole for word in ("assert", "==", "!=", "check", "expect")):
                    shown.add(number)
        return shown
