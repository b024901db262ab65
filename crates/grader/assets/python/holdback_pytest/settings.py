"""What the grader tells the plugin. `Settings` in runners/pytest/mod.rs writes it."""

from __future__ import annotations

import json


class Settings:
    def __init__(self, path: str) -> None:
        with open(path, encoding="utf-8") as file:
            told = json.load(file)
        self.repo: str = told["repo"]
        self.socket: str = told["socket"]
        # The folder for compiled tests, which only the base's run can write to.
        self.cache: str = told["cache"]
        # Under split isolation, the file with its terms.
        self.split: str | None = told["split"]
        self.pinning: bool = told["pinning"]
        self.allow: set[str] = set(told["allow"])
        self.excused: set[str] = set(told["excused"])
        self.changed = self.absolute(told["changed"])
        self.added = self.absolute(told["added"])
        self.buyers = self.absolute(told["buyers"])
        self.test_sources = self.absolute(told["test_sources"])

    def absolute(self, paths: list[str]) -> set[str]:
        return {f"{self.repo}/{path}" for path in paths}

    def relative(self, path: str) -> str:
        return path[len(self.repo) + 1 :] if self.holds(path) else path

    def holds(self, path: str) -> bool:
        return (path + "/").startswith(self.repo + "/")
