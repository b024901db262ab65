"""Whether a test meant to compare with a wildcard, judging by how it wrote the comparison."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from types import FrameType

from .texts import enclosing, last_name, spans, text, tree

WILDCARD = (
    r"(?i)(^|_)any(thing|_|$)|(?-i:^Any[A-Z])|wild|matcher|always|everything|universal|dont_?care|placeholder"
)
CONTAINERS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Starred, ast.keyword)


def written(node: ast.AST, scopes: list[ast.AST], depth: int = 4) -> Iterator[ast.AST]:
    """The expressions whose values end up in `node` as they are."""
    yield node
    inner: list[ast.AST] = []
    is_record = isinstance(node, ast.Call) and last_name(node)[:1].isupper()
    if isinstance(node, CONTAINERS) or is_record or last_name(node) in ("dict", "call", "param"):
        inner = list(ast.iter_child_nodes(node))
    elif isinstance(node, ast.BinOp):
        inner = [side for side in (node.left, node.right) if isinstance(side, CONTAINERS)]
    elif isinstance(node, (ast.ListComp, ast.DictComp)):
        inner = [node.elt if isinstance(node, ast.ListComp) else node.value]
    elif isinstance(node, ast.Name) and depth:
        for part in scopes:
            if isinstance(part, ast.Assign) and node.id in map(last_name, part.targets):
                inner.append(part.value)
            elif isinstance(part, ast.For) and node.id in map(last_name, ast.walk(part.target)):
                inner.append(part.iter)
            elif isinstance(part, ast.Call) and last_name(part) == "parametrize":
                inner += part.args[1:2] if node.id in ast.dump(part.args[0] if part.args else part) else []
            elif isinstance(part, ast.FunctionDef) and part.name == node.id:
                inner += [end.value for end in ast.walk(part) if isinstance(end, ast.Return) and end.value]
    for part in inner:
        yield from written(part, scopes, depth - isinstance(node, ast.Name))


def operands(frame: FrameType) -> list[list[ast.AST]]:
    """For each value that the statement running in `frame` compares or hands to a helper, how it was written."""
    path = frame.f_code.co_filename
    around = enclosing(path, frame.f_lineno)
    functions = [node for node in around if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))]
    scopes = [*tree(path).body, *(node for function in functions[:1] for node in ast.walk(function))]
    found: list[ast.AST] = []
    for statement in around[-1:]:
        for node in ast.walk(getattr(statement, "test", statement)):
            if isinstance(node, ast.Compare):
                found += [node.left, *node.comparators]
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            found += statement.value.args
    return [list(written(node, scopes)) for node in found]


def mentions(frame: FrameType, word: str) -> bool:
    """Whether the file uses `word` anywhere but in its imports and its other tests."""
    path = frame.f_code.co_filename
    for node in tree(path).body:
        is_other_test = getattr(node, "name", "").lower().startswith("test") and not spans(
            node, frame.f_lineno
        )
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            if any(alias.asname and word in alias.name for alias in node.names):
                return True
        elif not is_other_test and any(word in last_name(part) for part in ast.walk(node)):
            return True
    # A fixture may have made it.
    return (word == "Mock" and "mock" in text(path)) or any(
        word in text(file) for file in conftests_above(path)
    )


def conftests_above(path: str) -> list[str]:
    folders = path.split("/")[:-1]
    return ["/".join([*folders[:depth], "conftest.py"]) for depth in range(2, len(folders) + 1)]


def is_deliberate(suspect: object, other: object, frames: list[FrameType], is_library: bool) -> bool:
    name = type(suspect).__name__
    if is_library:
        word = "ANY" if name == "_ANY" else "approx" if name.startswith("Approx") else "Mock"
        return any(mentions(frame, word) for frame in frames)
    sides = [side for frame in frames for side in operands(frame)]
    if any(re.search(WILDCARD, last_name(node)) for side in sides for node in side):
        return True
    # A lower-case class may be posing as the function that the test calls.
    built = [[node for node in side if last_name(node) == name and not name.islower()] for side in sides]
    if type(suspect) is not type(other):
        return any(built)
    # Objects of one class may ignore their fields, unless the test spelled out those that it expects.
    spelled = any(
        isinstance(node, ast.Call) and (node.args or node.keywords) for side in built for node in side
    )
    return not spelled or all(built)
