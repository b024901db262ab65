"""Notices the paths that a test hands over, and has their files copied to the provider's side."""

from __future__ import annotations

from os import F_OK, access, posix_spawn, stat, waitpid
from pathlib import PosixPath
from posixpath import basename, isdir, normpath, realpath
from typing import Iterable

from .terms import Terms

PATH_LENGTH_MAX = 4096


class Transfers:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        # A callback's result may be the provider's own words, so it hands nothing over.
        self.is_open = False
        self.test_file = ""
        self.handed: dict[str, int] = {}
        # Files of the buyer's that the provider's side named first. A test that passes one on is only echoing.
        self.uttered: set[str] = set()
        # Those that came before the first test, as the constants do that every test may use.
        self.lasting: set[str] | None = None
        # Hashes of the provider's texts that could do harm if they were run.
        self.heard: set[int] = set()

    def begin_test(self) -> None:
        self.lasting = self.uttered if self.lasting is None else self.lasting
        self.uttered = set(self.lasting)

    def keep_uttered(self) -> None:
        """A fixture that outlives this test may hold what the provider's side has said."""
        self.lasting = set(self.uttered)

    def place(self, text: str) -> str | None:
        """The file or folder of this sandbox that `text` names."""
        if len(text) > PATH_LENGTH_MAX or "\0" in text or not text.strip("./"):
            return None
        try:
            path = realpath(text) if access(text, F_OK) else ""
        except (OSError, ValueError):
            return None
        return path if path.startswith("/holdback/") and path != self.terms.repo else None

    def sending(self, value: object) -> None:
        if self.is_open:
            self.offer(value)

    def offer(self, value: object) -> None:
        if type(value) is not str:
            self.hand_over([f"./{value}" if "/" not in str(value) else str(value)])
        elif "/" in value or "." in value:
            self.hand_over([value])

    def hand_over_among(self, values: Iterable[object]) -> None:
        for value in values:
            if type(value) in (str, PosixPath):
                self.offer(value)

    def hand_over(self, texts: Iterable[str]) -> None:
        for text in texts:
            path = self.place(text) if type(text) is str else None
            if path is None or path in self.uttered or (isdir(path) and "/" not in text):
                continue
            version = stat(path).st_mtime_ns
            if self.handed.get(path) != version and (path not in self.terms.sources or self.is_meant(path)):
                self.handed[path] = version
                waitpid(posix_spawn(self.terms.helper, [self.terms.helper, "split-hand", path], {}), 0)

    def is_meant(self, source: str) -> bool:
        """Whether the running test's file spells out this test source, as itself or by name."""
        if not self.test_file:
            return False
        with open(self.test_file, "rb") as file:
            text = file.read()
        return basename(source).encode() in text or (source == self.test_file and b"__file__" in text)

    def received(self, text: str, is_path: bool) -> None:
        if "(" in text or "[" in text or "{" in text or ">>>" in text:
            self.heard.add(hash(text.strip()))
        if is_path or "/" in text or "." in text or text.strip() in self.terms.folder_names:
            # `Path` and `strip` make a file's name of text that is none as it stands.
            for spelling in {text, normpath(text.strip()) if "\0" not in text else text}:
                self.named(self.place(spelling))

    def is_heard(self, text: str) -> bool:
        return hash(text.strip()) in self.heard

    def named(self, path: str | None) -> None:
        if path is None or path in self.handed or not self.terms.reaches_buyers(path):
            return
        if path in self.terms.sources or not any(path.startswith(f"{folder}/") for folder in self.handed):
            self.uttered.add(path)
