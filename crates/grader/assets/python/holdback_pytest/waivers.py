"""Tells the buyer's own skips from those that the code under test could have caused, by reading the tests."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Iterator
from types import TracebackType

import pytest

from .origins import BUYER, PROVIDER, SOURCE, Origins
from .texts import enclosing, last_name, text, tree

MARKS = {"skip", "skipif", "xfail", "skipIf", "skipUnless", "expectedFailure"}
IMPORTERS = {"importorskip", "find_spec", "import_module", "__import__"}
# What a fixture or a test is given to read the buyer's options with.
OPTION_READERS = {"request", "config", "pytestconfig", "item"}
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def conditions(node: ast.AST) -> list[ast.AST]:
    """What decides whether the statements inside `node` run."""
    if isinstance(node, (ast.If, ast.While)):
        return [node.test]
    if isinstance(node, ast.For):
        return [node.iter]
    return list(node.body) if isinstance(node, ast.Try) else []


class Waivers:
    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self.scopes: dict[str, dict[str, list[ast.AST]]] = {}
        self.answers: dict[tuple[str, int], bool | None] = {}

    def bindings(self, path: str) -> dict[str, list[ast.AST]]:
        """For each global name, all that its value depends on."""
        if path not in self.scopes:
            self.scopes[path] = {}
            self.bind(tree(path), [], self.scopes[path])
        return self.scopes[path]

    def bind(self, parent: ast.AST, guards: list[ast.AST], scope: dict[str, list[ast.AST]]) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                for alias in node.names:
                    one = type(node)(**{**vars(node), "names": [alias]})
                    scope.setdefault(alias.asname or alias.name.partition(".")[0], []).extend([one, *guards])
            elif isinstance(node, DEFINITIONS):
                scope.setdefault(node.name, []).extend([node, *guards])
            elif isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    for name in (part.id for part in ast.walk(target) if isinstance(part, ast.Name)):
                        scope.setdefault(name, []).extend([node.value, *guards])
            elif isinstance(node, (ast.stmt, ast.ExceptHandler)):
                self.bind(node, guards + conditions(node), scope)

    def helper(self, path: str, node: ast.ImportFrom) -> str | None:
        """The buyer's file that `node` imports from."""
        if node.level:
            stem = "/".join([*path.split("/")[: -node.level], *filter(None, (node.module or "").split("."))])
            file = next((file for file in (stem + ".py", stem + "/__init__.py") if text(file)), None)
        else:
            file = getattr(sys.modules.get(node.module or ""), "__file__", None)
        return file if file and self.origins.of_file(file) is BUYER else None

    def reach(self, path: str, roots: list[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
        """Every node that `roots` depend on, through global names and the buyer's helper modules."""
        pending = [(path, root) for root in roots]
        seen: set[tuple[str, str]] = set()
        while pending:
            path, root = pending.pop()
            for node in ast.walk(root):
                yield path, node
                wanted = [(path, node.id)] if isinstance(node, ast.Name) else []
                if isinstance(node, ast.ImportFrom) and (helper := self.helper(path, node)):
                    wanted = [(helper, alias.name) for alias in node.names]
                for file, name in set(wanted) - seen:
                    seen.add((file, name))
                    pending += [(file, value) for value in self.bindings(file).get(name, [])]

    def is_fixed(self, path: str, roots: list[ast.AST]) -> bool:
        """Whether the code under test has no say in `roots`."""
        nodes = list(self.reach(path, roots))
        local = {node.arg for _, node in nodes if isinstance(node, ast.arg)} | OPTION_READERS
        local |= {
            node.id for _, node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        local |= {node.asname or node.name for _, node in nodes if isinstance(node, ast.alias)}
        for file, node in nodes:
            modules: list[str] = []
            if isinstance(node, ast.Name):
                if not (node.id in local or node.id in self.bindings(file) or hasattr(builtins, node.id)):
                    return False
            elif isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not self.helper(file, node):
                if node.level:
                    return False
                modules = [node.module or ""]
            elif isinstance(node, ast.Call) and last_name(node) in IMPORTERS:
                modules = [str(arg.value) for arg in node.args[:1] if isinstance(arg, ast.Constant)]
            if any(map(self.origins.is_in_repository, modules)):
                return False
        return True

    def has_fixed_marks(self, path: str, line: int) -> bool | None:
        """Whether the marks on the test at this line are beyond the provider's reach. None if it has none."""
        if (path, line) not in self.answers:
            roots = list(self.bindings(path).get("pytestmark", []))
            for node in enclosing(path, line):
                roots += getattr(node, "decorator_list", [])
                if isinstance(node, ast.ClassDef):
                    roots += [part for part in node.body if isinstance(part, ast.Assign)]
            marks = [(file, node) for file, node in self.reach(path, roots) if last_name(node) in MARKS]
            fixed = all(self.is_fixed(file, self.mark_conditions(mark)) for file, mark in marks)
            self.answers[path, line] = fixed if marks else None
        return self.answers[path, line]

    @staticmethod
    def mark_conditions(mark: ast.AST) -> list[ast.AST]:
        if not isinstance(mark, ast.Call) or last_name(mark) == "skip":
            return []
        given = [*mark.args[:1], *(word.value for word in mark.keywords if word.arg == "condition")]
        return [
            ast.parse(node.value.strip())
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
            else node
            for node in given
        ]

    def is_marked(self, item: pytest.Item) -> bool:
        """Whether only the buyer's marks can skip this test or expect it to fail."""
        path, line, _ = item.reportinfo()
        if line is None or self.origins.of_file(str(path)) is not BUYER:
            return False
        try:
            fixed = self.has_fixed_marks(str(path), line + 1)
        except SyntaxError:
            return False
        if fixed is not None:
            return fixed
        # Marks that the test's definition did not bring were added by a hook of the buyer's.
        brought = [*getattr(getattr(item, "obj", None), "pytestmark", ())]
        brought += getattr(getattr(item, "callspec", None), "marks", ())
        return any(mark.name in MARKS and mark not in brought for mark in item.own_markers)

    def passes_through_source(self, error: BaseException | None) -> bool:
        """Whether the code under test raised `error`, or what led to it."""
        for _ in range(8):
            if error is None:
                break
            for entry in entries(error.__traceback__):
                if self.origins.of_code(entry.tb_frame.f_code) in (PROVIDER, SOURCE):
                    return True
            error = error.__context__
        return False

    def is_own_skip(self, error: BaseException) -> bool:
        """Whether the buyer's code called for this skip, on conditions beyond the provider's reach."""
        own = [e for e in entries(error.__traceback__) if self.origins.of_code(e.tb_frame.f_code) is BUYER]
        for entry in own:
            path = entry.tb_frame.f_code.co_filename
            around = enclosing(path, entry.tb_lineno)
            roots = [condition for node in around for condition in conditions(node)]
            roots += [node for last in around[-1:] for node in ast.walk(last) if last_name(node) in IMPORTERS]
            if not self.is_fixed(path, roots):
                return False
        return bool(own) and not self.passes_through_source(error)


def entries(traceback: TracebackType | None) -> Iterator[TracebackType]:
    while traceback is not None:
        yield traceback
        traceback = traceback.tb_next
