"""While pinning: notices what a test relies on that split isolation would silently leave out."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from posixpath import abspath
from types import FrameType, ModuleType
from typing import Any, Callable

import pytest

from holdback_pytest.inotify import IN_OPEN, file_events

from .client import OURS
from .fence import Fence
from .mirrors import is_handle
from .modules import ProxyModule

FOLLOWED = {("sys", name) for name in ("stdin", "stdout", "stderr", "argv", "path")} | {("os", "environ")}


class OnImport:
    """Acts on a module once it is loaded. `unittest.mock` brings `asyncio`, which is slow to import."""

    def __init__(self, name: str, act: Callable[[ModuleType], None]) -> None:
        self.name = name
        self.act = act

    def install(self) -> None:
        if self.name in sys.modules:
            self.act(sys.modules[self.name])
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self.name else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    self.act(module)

            setattr(spec.loader, "exec_module", execute_and_act)  # noqa: B010
        return spec


class Survey:
    def __init__(self, fence: Fence) -> None:
        self.fence = fence
        self.client = fence.client
        self.terms = fence.terms
        self.written: set[str] = set()
        self.watch = -1
        self.folders: dict[int, str] = {}
        self.has_spawned = False

    def install(self) -> None:
        for event in ("open", "os.listdir", "os.scandir"):
            self.listen(event, self.on_open if event == "open" else self.on_listing)
        for event in ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec"):
            self.listen(event, self.on_spawn)
        stat, patch = os.stat, pytest.MonkeyPatch.setattr

        def watched_stat(path: Any, *arguments: Any, **keywords: Any) -> Any:
            if "dir_fd" not in keywords:
                self.on_open(sys._getframe(1), path, None, 0, is_stat=True)
            return stat(path, *arguments, **keywords)

        def watched_patch(patcher: Any, *arguments: Any, **keywords: Any) -> None:
            patch(patcher, *arguments, **keywords)
            if self.fence.is_tests_deed(sys._getframe(1)):
                self.on_patch(*patcher._setattr[-1][:2])

        for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            functions.add(watched_stat)
        os.stat = watched_stat
        setattr(pytest.MonkeyPatch, "setattr", watched_patch)  # noqa: B010
        OnImport("unittest.mock", self.watch_mock).install()

    def watch_mock(self, mock: ModuleType) -> None:
        enter = mock._patch.__enter__

        def watched_enter(patcher: Any) -> Any:
            entered = enter(patcher)
            self.on_patch(patcher.target, patcher.attribute)
            return entered

        mock._patch.__enter__ = watched_enter

    def listen(self, event: str, handler: Callable[..., None]) -> None:
        earlier = self.fence.handlers.get(event)

        def both(*arguments: Any) -> None:
            handler(*arguments)
            if earlier is not None:
                earlier(*arguments)

        self.fence.handlers[event] = both

    def is_outside_tests(self, path: str) -> bool:
        is_inside = path.startswith(self.terms.repo + "/") and "/__pycache__" not in path
        return is_inside and not self.terms.is_buyers(path) and path not in self.written

    def touched(self, path: str) -> None:
        self.client.note("files", path[len(self.terms.repo) + 1 :])

    def on_open(self, caller: FrameType, name: Any, _: object, flags: int, is_stat: bool = False) -> None:
        if not isinstance(name, (str, os.PathLike)) or is_handle(name):
            return
        path = abspath(os.fsdecode(name)) if os.access(".", os.F_OK) else ""
        if not self.is_outside_tests(path) or (is_stat and os.access(path + "/.", os.F_OK)):
            return
        if flags & os.O_CREAT:
            self.written.add(path)
        elif caller.f_code.co_filename.startswith("<frozen importlib"):
            # Python looks for bytecode that need not exist, and an empty `__init__.py` only marks a package.
            if "/site-packages/" not in path and os.path.isfile(path) and os.path.getsize(path):
                self.touched(path)
        elif self.fence.is_tests_deed(caller):
            self.touched(path)

    def on_listing(self, caller: FrameType, name: Any) -> None:
        path = abspath(name) if isinstance(name, str) else ""
        if self.is_outside_tests(path) and self.fence.is_tests_deed(caller):
            self.touched(path + "/*")

    def on_patch(self, target: Any, name: str) -> None:
        if is_handle(target) or type(target) is ProxyModule or not isinstance(target, (ModuleType, type)):
            return
        home = target if isinstance(target, ModuleType) else sys.modules.get(target.__module__)
        is_buyers = self.terms.is_buyers(getattr(home, "__file__", None) or "")
        if not is_buyers and (target.__name__, name) not in FOLLOWED:
            self.client.note("patches", f"{target.__name__}.{name}")

    def on_spawn(self, caller: FrameType, *command: Any) -> None:
        """Another process is beyond audit hooks, so the kernel says what it opens."""
        if caller.f_code.co_filename.startswith(OURS) and caller.f_code.co_name == "hand_over":
            return
        if self.watch < 0:
            from ctypes import CDLL

            libc = CDLL(None)
            self.watch = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            for folder, _, _ in os.walk(self.terms.repo):
                self.folders[libc.inotify_add_watch(self.watch, os.fsencode(folder), IN_OPEN)] = folder
        if not self.has_spawned:
            self.opened()
        self.has_spawned = True

    def opened(self) -> list[str]:
        events = [(watch, name) for watch, _, name in file_events(self.watch) if watch in self.folders]
        return [f"{self.folders[watch]}/{os.fsdecode(name)}" for watch, name in events]

    def settle(self) -> None:
        """Notes what came to light since the last call."""
        if self.has_spawned:
            self.has_spawned = False
            for path in filter(self.is_outside_tests, self.opened()):
                self.touched(path)
        for container, length, name in self.client.fetched:
            if len(container) != length:
                self.client.note("containers", f"the test changes its copy of `{name}`")
