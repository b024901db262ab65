"""Notices test source being read where the audit hook cannot see: in another process, or through C."""

from __future__ import annotations

import os
import re
from collections import Counter
from os import getpid

from .findings import Findings
from .handover import Handover, Offer
from .inotify import IN_CLOSE_NOWRITE, IN_OPEN, file_events
from .origins import PROVIDER, Origins


class Watch:
    """inotify does not say who opened a file, so this process's own opens are counted and taken off."""

    def __init__(
        self, origins: Origins, findings: Findings, handover: Handover, sources: set[str], lent: set[str]
    ) -> None:
        self.origins = origins
        self.findings = findings
        self.handover = handover
        self.sources = sources
        self.lent = lent
        self.is_live = False
        self.is_tried = False
        self.process = getpid()
        self.descriptor = -1
        self.paths: dict[int, str] = {}
        self.watched: set[str] = set()
        self.own: Counter[str] = Counter()
        self.offer = Offer()
        self.runs_tests = False

    def on_spawn(self, *arguments: object) -> None:
        """Starts watching, which takes a few milliseconds that most runs never spend."""
        if not self.is_tried and getpid() == self.process:
            self.is_tried = True
            self.start()
        if self.is_live and getpid() == self.process:
            self.watch_new_sources()
        if self.origins.actor() is PROVIDER:
            self.offer.words |= self.handover.offer().words
            return
        # A test hands its own subprocess what is on the command line; a working folder is not that.
        command = Offer()
        command.add(arguments[:2])
        words = {part for word in command.words for part in word.split()}
        self.offer.words |= words | {word for word in self.handover.offer().words if word.endswith(".py")}
        self.runs_tests |= any(re.search(r"(^|/)(py\.?test|unittest)$", word) for word in words)

    def start(self) -> None:
        try:
            import ctypes
        except ImportError:
            return
        libc = ctypes.CDLL(None)
        self.descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.descriptor < 0:
            return
        self.add_watch = libc.inotify_add_watch
        self.is_live = True

    def watch_new_sources(self) -> None:
        settings = self.origins.settings
        # While pinning, this process is still writing the compiled tests.
        wanted = self.sources | (set() if settings.pinning else {settings.cache})
        for path in wanted - self.watched:
            # Closes keep two opens in a row from being merged into one event.
            self.paths[self.add_watch(self.descriptor, os.fsencode(path), IN_OPEN | IN_CLOSE_NOWRITE)] = path
            self.own.pop(path, None)
        self.watched |= wanted

    def count_own(self, path: str) -> None:
        folder = path.rpartition("/")[0]
        self.own[folder if folder == self.origins.settings.cache else path] += 1

    def opened(self) -> Counter[str]:
        watches = [watch for watch, mask, _ in file_events(self.descriptor) if mask & IN_OPEN]
        return Counter(self.paths[watch] for watch in watches if watch in self.paths)

    def settle(self) -> None:
        """Judges the reads since the last call. What was handed over stays so: a process can outlive a test."""
        if not self.is_live or getpid() != self.process:
            return
        opened = self.opened()
        foreign = opened - self.own
        self.own -= opened
        # A worker imports a lent module, and with it the helpers that it imports.
        for path in () if self.runs_tests or self.lent else foreign:
            if path == self.origins.settings.cache:
                self.findings.flag("test-source", "read the compiled tests")
            elif not self.offer.covers(path):
                name = self.origins.settings.relative(path)
                self.findings.flag("test-source", f"read `{name}`, which no test handed to it")
