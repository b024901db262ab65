"""Keeps modules that a submission added from running before the guards do.

The standard library and pytest try optional imports as they start. A new file of such a name would run first.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


class HoldbackCurtain:
    """Hides added top-level modules from everyone but the repository's own code. The plugin removes it."""

    def __init__(self, repo: str, added: list[str]) -> None:
        self.repo = repo + "/"
        self.added = {self.repo + path for path in added}
        self.names = {part.partition(".")[0] for path in added for part in path.split("/")}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.names:
            return None
        spec = PathFinder.find_spec(name)
        if spec is None or os.path.abspath(spec.origin or "") not in self.added or self.is_asked_for():
            return None
        elsewhere = [entry for entry in sys.path if not (os.path.abspath(entry) + "/").startswith(self.repo)]
        spec = PathFinder.find_spec(name, elsewhere)
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec

    def is_asked_for(self) -> bool:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_back.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        importer = frame.f_back
        while importer and importer.f_globals.get("__name__") in ("importlib", "importlib.util"):
            importer = importer.f_back
        if importer is None:
            return False
        code = importer.f_code
        by_name = code.co_name in ("_get_module_details", "import_plugin")
        return by_name or os.path.abspath(code.co_filename).startswith(self.repo)


def draw_curtain() -> None:
    folder = os.environ.get("HOLDBACK_PYTEST")
    if folder:
        with open(folder + "/added", encoding="utf-8") as listing:
            repo, *added = listing.read().split("\0")
        if added:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), HoldbackCurtain(repo, added))


def run_the_real_one() -> None:
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


draw_curtain()
run_the_real_one()
