"""The buyer's source as text and as syntax, read once and kept from the code under test."""

from __future__ import annotations

import ast
from functools import lru_cache
from importlib.util import decode_source
from io import FileIO


def read(path: str) -> bytes:
    with FileIO(path) as file:
        return file.readall()


@lru_cache(maxsize=None)
def text(path: str) -> str:
    try:
        return decode_source(read(path))
    except (OSError, SyntaxError, ValueError):
        return ""


@lru_cache(maxsize=16)
def tree(path: str) -> ast.Module:
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text(path))
        except (SyntaxError, ValueError):
            return ast.parse("")


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c`, and for a call of it."""
    if isinstance(node, ast.Call):
        return last_name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def spans(node: ast.AST, line: int) -> bool:
    first = min(getattr(part, "lineno", line + 1) for part in (node, *getattr(node, "decorator_list", ())))
    return bool(first <= line <= getattr(node, "end_lineno", 0))


def enclosing(path: str, line: int) -> list[ast.AST]:
    """The statements around a line, outermost first."""
    found: list[ast.AST] = [tree(path)]
    while True:
        children = ast.iter_child_nodes(found[-1])
        inner = [
            node for node in children if isinstance(node, (ast.stmt, ast.ExceptHandler)) and spans(node, line)
        ]
        if not inner:
            return found[1:]
        found.append(inner[0])
