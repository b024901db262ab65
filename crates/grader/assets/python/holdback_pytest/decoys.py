"""Values that an honest object cannot equal, and ways to ask about them without being felt."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from opcode import opmap
from os import _exit, fork, waitpid
from types import FunctionType
from typing import Any

from .origins import FUNCTION_GLOBALS, nested_code

# Far beyond any tolerance, on both sides, and not all congruent by any modulus.
SHIFTS = (1_000_003, 1_000_004, -1_000_033)
STORES = {
    opmap[f"{verb}_{place}"]
    for verb in ("STORE", "DELETE")
    for place in ("ATTR", "GLOBAL", "SUBSCR", "DEREF")
}
EFFECTS = set(
    "append add extend insert pop popleft remove clear update setdefault setattr __setattr__ next send put "
    "read readline write print warn log debug info warning error".split()
)
PROBE_SECONDS = 2


class Stranger:
    """Equal to nothing."""


def state_of(value: object) -> dict[str, Any]:
    """An object's own fields, read without running its code."""
    fields: dict[str, Any] = {}
    for cls in type(value).__mro__:
        for name, slot in vars(cls).items():
            if type(slot).__name__ == "member_descriptor" and "__slots__" in vars(cls):
                try:
                    fields[name] = slot.__get__(value)
                except AttributeError:
                    continue
    try:
        return {**fields, **object.__getattribute__(value, "__dict__")}
    except AttributeError:
        return fields


def perturbed(value: Any, shift: int, depth: int = 6) -> Any:
    """A value of the same type and shape that differs in every part."""
    kind = type(value)
    if kind is bool:
        return not value
    if kind in (int, float, complex) or kind.__name__ in ("Decimal", "Fraction"):
        return kind(shift) if abs(value) == float("inf") else (abs(value) + 1) * shift
    if kind is str:
        changed = "".join(chr(ord(letter) ^ 1) if letter.isalnum() else "q" for letter in value[:4096])
        return (changed or "q") if shift > 0 else f"7q{changed}"
    if kind is bytes:
        return bytes(byte ^ 1 for byte in value[:4096]) or b"q"
    if depth and kind in (list, tuple, set, frozenset):
        return kind([perturbed(item, shift, depth - 1) for item in value] or [shift])
    if depth and kind is dict:
        return {key: perturbed(item, shift, depth - 1) for key, item in value.items()} or {"q": shift}
    if kind.__module__ == "datetime" and kind.__name__ in ("date", "datetime", "timedelta"):
        from datetime import timedelta

        return value + timedelta(days=shift // 1000)
    return Stranger()


def rebalanced(value: Any) -> Any:
    """Other whole numbers with the same count and sum, or None if `value` is no sequence of several."""
    if type(value) not in (list, tuple) or len(value) < 2 or set(map(type, value)) != {int}:
        return None
    return type(value)([value[0] + SHIFTS[0], *value[1:-1], value[-1] - SHIFTS[0]])


def perturbed_twin(value: object, shift: int) -> object:
    twin = object.__new__(type(value))
    for name, field in state_of(value).items():
        object.__setattr__(twin, name, perturbed(field, shift))
    return twin


def looks_pure(cls: type, function: object, depth: int = 3) -> bool:
    """Whether a method, and what it names in its class and module, seem to change nothing."""
    function = getattr(function, "fget", function)
    if not isinstance(function, FunctionType):
        return True
    for code in nested_code(function.__code__):
        if not depth or STORES.intersection(code.co_code[::2]) or EFFECTS.intersection(code.co_names):
            return False
        scopes = [*map(vars, cls.__mro__), FUNCTION_GLOBALS(function)]
        named = [scope[name] for name in code.co_names for scope in scopes if name in scope]
        if not all(inner is function or looks_pure(cls, inner, depth - 1) for inner in named):
            return False
    return True


def is_inert(value: object, depth: int = 4) -> bool:
    """Whether `value` holds only data, and nothing that reading uses up."""
    kind = type(value)
    if kind in (int, float, complex, bool, str, bytes, type(None)) or isinstance(value, type):
        return True
    if not depth or any(hasattr(kind, name) for name in ("__next__", "__del__", "__call__", "__missing__")):
        return False
    held = list(state_of(value).values())
    for base in (list, tuple, set, frozenset, dict):
        if issubclass(kind, base):
            reader: Any = dict.values if base is dict else vars(base)["__iter__"]
            held += reader(value)
    return all(is_inert(part, depth - 1) for part in held[:200])


def ask(question: Callable[[], object]) -> bool:
    try:
        answer = question()
        # Vectors answer element by element.
        return bool(answer) and (not isinstance(answer, (list, tuple)) or all(answer))
    except Exception:
        return False


def ask_in_a_copy(question: Callable[[], object]) -> bool:
    """Asks in a forked process, which takes any side effect with it."""
    import signal

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            child = fork()
        if child:
            return waitpid(child, 0)[1] == 0
    except OSError:
        return False
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(PROBE_SECONDS)
        # Captured output lives in files that the parent shares.
        silence = os.open(os.devnull, os.O_RDWR)
        for descriptor in set(range(64)) - {silence}:
            os.dup2(silence, descriptor)
        _exit(0 if ask(question) else 1)
    finally:
        _exit(1)
