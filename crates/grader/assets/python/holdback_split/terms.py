"""What the grader tells the tests' side. `Terms` in split/mod.rs writes it."""

from __future__ import annotations

import json
from posixpath import dirname, isdir


class Terms:
    def __init__(self, path: str) -> None:
        with open(path, encoding="utf-8") as file:
            told = json.load(file)
        self.repo: str = told["repo"]
        self.helper: str = told["helper"]
        self.address: str = told["address"]
        self.pinning: bool = told["pinning"]
        self.modules: list[str] = told["python"]
        # Folders below /tmp that the provider's side cannot write to.
        self.private: tuple[str, ...] = tuple(told["private"])
        self.buyers = {f"{self.repo}/{path}" for path in told["buyers"]}
        self.sources = {f"{self.repo}/{path}" for path in told["sources"]}
        self.folder_names = {name for path in told["buyers"] for name in path.split("/")}
        self.answers: dict[str, bool] = {}

    def is_buyers(self, path: str) -> bool:
        if path not in self.answers:
            is_inside = path.startswith(self.repo + "/")
            is_listed = path in self.buyers or path.startswith("<doctest ")
            self.answers[path] = is_listed or (is_inside and self.is_buyers(dirname(path)))
        return self.answers[path]

    def reaches_buyers(self, path: str) -> bool:
        """Whether it is the buyer's, or a folder that holds something of the buyer's."""
        return self.is_buyers(path) or (isdir(path) and any(it.startswith(path + "/") for it in self.buyers))

    def is_shared(self, path: str) -> bool:
        """Whether the provider's side may have written the file at this real path."""
        folder = path + "/"
        return folder.startswith("/tmp/") and not any(folder.startswith(it + "/") for it in self.private)
