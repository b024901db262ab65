"""Keeps the tests' side from running what the provider's side wrote, or from trying the base in its place."""

from __future__ import annotations

import ast
import builtins
import os
import re
import subprocess
import sys
from posixpath import basename, join, realpath
from types import FrameType, ModuleType
from typing import Any, Callable

from . import names
from .client import OURS, Client
from .mirrors import is_handle, unpickle
from .modules import ProxyModule

INTERPRETER = re.compile(r"(python|pypy)[\d.]*|(ba|da|z)?sh|node|perl|ruby|make")
PYTHON = re.compile(r"(python|pypy)[\d.]*")
# All that `eval(repr(value))` needs.
EXPRESSION = (ast.Expression, ast.Constant, ast.Call, ast.keyword, ast.List, ast.Tuple, ast.Set, ast.Dict)
ARITHMETIC = (ast.UnaryOp, ast.BinOp, ast.operator, ast.unaryop, ast.expr_context)


class Fence:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.terms = client.terms
        self.handlers: dict[str, Callable[..., None]] = {
            "open": self.on_open,
            "compile": self.on_compile,
            "import": self.on_import,
            "marshal.loads": self.on_marshal,
            "pickle.find_class": self.on_unpickle,
            "subprocess.Popen": self.on_spawn,
        }

    def install(self) -> None:
        handler_of = self.handlers.get

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            handler = handler_of(event)
            if handler is not None:
                handler(sys._getframe(1), *arguments)

        sys.addaudithook(audit)
        start = getattr(subprocess.Popen, "_execute_child")  # noqa: B009

        def start_on_its_side(popen: object, command: Any, executable: Any, *rest: Any) -> Any:
            directory, is_shell = rest[3], rest[7]
            if executable is None and not is_shell and isinstance(command, (list, tuple)):
                words = [os.fsdecode(word) for word in command]
                if self.runs_providers(words, os.fsdecode(directory or ".")):
                    command = [self.terms.helper, "split-run", *words]
            return start(popen, command, executable, *rest)

        setattr(subprocess.Popen, "_execute_child", start_on_its_side)  # noqa: B010

    def runs_providers(self, words: list[str], directory: str) -> bool:
        """Whether this starts Python on a proxied module, or on a script of the repository that is no test."""
        if not words or not PYTHON.fullmatch(basename(words[0])):
            return False
        rest = iter(words[1:])
        for word in rest:
            if word == "-m":
                return next(rest, "").partition(".")[0] in self.terms.modules
            if word in ("-W", "-X"):
                next(rest, "")
            elif word in ("-c", "-") or not word.startswith("-"):
                path = realpath(join(directory, word))
                is_inside = word[0] != "-" and path.startswith(self.terms.repo + "/")
                return is_inside and not self.terms.is_buyers(path)
        return False

    def on_open(self, caller: FrameType, path: object, *_: object) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return
        is_import = caller.f_code.co_filename.startswith("<frozen importlib")
        uttered = self.client.transfers.uttered
        if is_import and os.fsdecode(path).startswith(("/tmp/", ".")):
            self.check_private(os.fsdecode(path))
        elif uttered and realpath(os.fsdecode(path)) in uttered and self.is_tests_deed(caller):
            self.client.refuse(
                "paths", f"the code names `{basename(os.fsdecode(path))}`, and the test opens it"
            )

    def is_tests_deed(self, frame: FrameType | None) -> bool:
        while frame is not None:
            file = frame.f_code.co_filename
            if self.terms.is_buyers(file):
                return True
            if file.startswith((OURS, "<frozen importlib")) or file.endswith("/linecache.py"):
                return False
            if "/_pytest/" in file:
                return False
            frame = frame.f_back
        return False

    def check_private(self, path: str) -> None:
        if self.terms.is_shared(realpath(path)):
            self.client.refuse("code", "the test runs code from /tmp, where the provider's side can write")

    def on_import(self, _: FrameType, name: str, file: str | None, *__: object) -> None:
        if file:
            self.check_private(file)

    def on_marshal(self, caller: FrameType, *_: object) -> None:
        if self.terms.is_buyers(caller.f_code.co_filename):
            self.client.refuse("pickling", "the test calls `marshal.loads`")

    def on_unpickle(self, caller: FrameType, module: str, name: str) -> None:
        if (module, name) in ((unpickle.__module__, unpickle.__name__), ("_codecs", "encode")):
            return
        is_own = (
            self.terms.is_buyers(getattr(sys.modules.get(module), "__file__", None) or "") and "." not in name
        )
        is_own = is_own and isinstance(vars(sys.modules[module]).get(name), type)
        is_own = is_own and vars(sys.modules[module])[name].__module__ == module
        if not is_own and not names.harmless(module, name) and self.is_tests_deed(caller):
            self.client.refuse("pickling", f"the test unpickles `{name}`")

    def on_compile(self, caller: FrameType, source: object, file: object) -> None:
        place = caller.f_code.co_filename
        if place.endswith("runpy.py") or place == "<frozen runpy>":
            self.check_private(str(file))
        if place.startswith("<frozen importlib") or place.endswith("/ast.py"):
            return
        text = source.decode("utf-8", "replace") if isinstance(source, bytes) else source
        if not self.terms.is_buyers(place):
            self.check_library(caller, text)
            return
        written = [it.strip() for it in caller.f_code.co_consts if type(it) is str]
        if not isinstance(text, str) or not (text.strip() in written or self.only_builds(text, caller)):
            self.client.refuse("code", "the test passes text to `eval` or `exec` that may be the provider's")

    def check_library(self, caller: FrameType, text: object) -> None:
        """Libraries run text too: pytest a `skipif` condition, `typing` an annotation, `doctest` a docstring."""
        if caller.f_globals.get("__name__") == "doctest":
            text = getattr(caller.f_locals.get("test"), "docstring", None)
        if is_handle(text) or (
            type(text) is str and self.client.transfers.is_heard(text) and not self.only_builds(text, caller)
        ):
            self.client.refuse("code", f"`{basename(caller.f_code.co_filename)}` runs text of the provider's")

    def only_builds(self, text: str, frame: FrameType) -> bool:
        """Whether `text` is an expression of literals, the provider's own names and harmless ones."""
        scope = {**vars(builtins), **frame.f_globals, **frame.f_locals}

        def is_safe(node: ast.AST) -> bool:
            path: list[str] = []
            while isinstance(node, ast.Attribute):
                path.insert(0, node.attr)
                node = node.value
            if not isinstance(node, ast.Name):
                is_literal = not path and isinstance(node, EXPRESSION + ARITHMETIC)
                return is_literal and all(map(is_safe, ast.iter_child_nodes(node)))
            found = scope.get(node.id)
            while path and type(found) is ModuleType:
                found = vars(found).get(path.pop(0))
            if is_handle(found) or type(found) is ProxyModule:
                return not any(name.startswith("_") or name == "mro" for name in path)
            name = names.name_of(found)
            return name is not None and names.harmless(*name) is not None and path in ([], ["utc"])

        try:
            return is_safe(ast.parse(text.strip(), mode="eval"))
        except (SyntaxError, ValueError):
            return False

    def on_spawn(self, _: FrameType, program: Any, command: Any, directory: Any, *__: object) -> None:
        program, directory = os.fsdecode(program), os.fsdecode(directory or ".")
        if "/" in program:
            self.check_private(join(directory, program))
        if INTERPRETER.fullmatch(basename(program)):
            words = [os.fsdecode(word) for word in command[1:]]
            if words[:1] == ["-c"] and not PYTHON.fullmatch(basename(program)):
                return
            script = next((word for word in words if not word.startswith("-")), "")
            self.check_private(directory if {"-c", "-m"} & set(words[:2]) else join(directory, script))
