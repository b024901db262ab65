"""Compiles the buyer's Python files so that their comparisons go through the equality guard."""

from __future__ import annotations

import ast
import marshal
import os
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from pathlib import Path
from types import CodeType
from typing import Any

import pytest
from _pytest.assertion import rewrite

from .origins import BUYER, Origins
from .settings import Settings
from .texts import last_name, read

# Builtins that no source file can spell.
COMPARE = "@compare"
ASSERTION = "@assertion"

OPERATORS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
}
LEAVES = (ast.Name, ast.Constant, ast.Lambda, ast.expr_context, ast.arguments, ast.Import, ast.ImportFrom)


def tested(node: ast.expr) -> Iterator[tuple[int, int]]:
    """Where the comparisons are whose truth decides `node`."""
    if isinstance(node, ast.BoolOp):
        for value in node.values:
            yield from tested(value)
    elif isinstance(node, ast.UnaryOp):
        yield from tested(node.operand)
    elif isinstance(node, ast.Compare):
        yield node.lineno, node.col_offset


def is_input(node: ast.AST) -> bool:
    """A decorated function that is no test may be for the code under test to read or compile."""
    if not isinstance(node, ast.FunctionDef) or node.name.startswith("test"):
        return False
    return any(
        last_name(mark) not in ("fixture", "staticmethod", "classmethod") for mark in node.decorator_list
    )


class Instrumenter:
    """One pass over a module, before or after pytest has rewritten its assertions."""

    def __init__(self, module: ast.Module) -> None:
        self.tested: set[tuple[int, int]] = set()
        pending: list[ast.AST] = [module]
        while pending:
            node = pending.pop()
            if isinstance(node, (ast.Assert, ast.If)):
                self.tested.update(tested(node.test))
            for field in ("body", "orelse", "handlers", "finalbody"):
                pending += getattr(node, field, ())

    def visit(self, node: Any) -> Any:
        if not isinstance(node, ast.AST) or isinstance(node, LEAVES) or is_input(node):
            return node
        if isinstance(node, ast.Assign) and last_name(node.targets[0]).startswith("@py_format"):
            return node
        for field in node._fields:
            child = getattr(node, field, None)
            if field not in ("ifs", "annotation", "returns"):
                setattr(
                    node, field, list(map(self.visit, child)) if type(child) is list else self.visit(child)
                )
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in OPERATORS:
            return self.compare(node, node.left, OPERATORS[type(node.ops[0])], node.comparators[0])
        if isinstance(node, ast.Assign) and last_name(node.targets[0]).startswith("@py_assert"):
            # pytest has taken `abs(a - b)` apart.
            if isinstance(node.value, ast.BinOp) and isinstance(node.value.op, ast.Sub):
                node.value = self.compare(node.value, node.value.left, "-", node.value.right)
        elif isinstance(node, ast.Call):
            name, first = last_name(node), node.args[0] if node.args else None
            if name == "abs" and isinstance(first, ast.BinOp) and isinstance(first.op, ast.Sub):
                node.args[0] = self.compare(first, first.left, "-", first.right)
            elif name.startswith("assert") and isinstance(node.func, ast.Attribute):
                node.func = call(node, ASSERTION, [node.func])
        return node

    def compare(self, node: ast.expr, left: ast.expr, operator: str, right: ast.expr) -> ast.expr:
        is_tested = (node.lineno, node.col_offset) in self.tested
        symbol, flag = (ast.copy_location(ast.Constant(value), node) for value in (operator, is_tested))
        return call(node, COMPARE, [left, symbol, right, flag])


def call(place: ast.expr, name: str, arguments: list[ast.expr]) -> ast.expr:
    function = ast.copy_location(ast.Name(name, ast.Load()), place)
    return ast.copy_location(ast.Call(function, arguments, []), place)


class Compiler:
    """Stands in for both loaders, so the buyer's files never use or leave bytecode in the workspace."""

    def __init__(self, settings: Settings, origins: Origins, config: pytest.Config, probes: bool) -> None:
        self.settings = settings
        self.config = config
        self.probes = probes
        self.names_current_test = False
        self.made: dict[str, CodeType] = {}
        read_pyc, get_code = rewrite._read_pyc, SourceFileLoader.get_code

        def rewritten(source: Path, *args: Any, **options: Any) -> CodeType | None:
            if origins.of_file(str(source)) is BUYER:
                return self.load(str(source), rewrites=True)
            return read_pyc(source, *args, **options)

        def plain(loader: SourceFileLoader, name: str) -> CodeType | None:
            is_stock = type(loader) is SourceFileLoader
            if is_stock and origins.of_file(str(loader.path)) is BUYER and not origins.provider_acts():
                return self.load(str(loader.path), rewrites=False)
            return get_code(loader, name)

        setattr(rewrite, "_read_pyc", rewritten)  # noqa: B010
        setattr(SourceFileLoader, "get_code", plain)  # noqa: B010

    def load(self, path: str, rewrites: bool) -> CodeType:
        self.made[path] = self.compile(path, rewrites)
        return self.made[path]

    def compile(self, path: str, rewrites: bool) -> CodeType:
        source = read(path)
        self.names_current_test |= b"PYTEST_CURRENT_TEST" in source
        key = repr((path, rewrites, self.probes, pytest.__version__, sys.flags.optimize)).encode()
        cached = f"{self.settings.cache}/{source_hash(key + source).hex()}"
        if os.path.exists(cached):
            code: CodeType = marshal.loads(read(cached))
            return code
        module = ast.parse(source, path)
        instrumenter = Instrumenter(module)
        if rewrites:
            rewrite.rewrite_asserts(module, source, path, self.config)
        if self.probes:
            instrumenter.visit(module)
        code = compile(module, path, "exec", dont_inherit=True)
        if self.settings.pinning:
            self.keep(code, cached)
        return code

    @staticmethod
    def keep(code: CodeType, path: str) -> None:
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path + ".new", "wb") as file:
                file.write(marshal.dumps(code))
            os.replace(path + ".new", path)
        except OSError:
            # Read-only after the base's run.
            return
