"""The standard library's classes and functions cross by name. The tests' side takes only harmless ones."""

from __future__ import annotations

import os
import sys
from enum import Enum
from importlib import import_module
from types import BuiltinFunctionType, FunctionType, GeneratorType, MappingProxyType, ModuleType
from typing import Any

from . import plain

STDLIB = os.path.dirname(os.__file__) + "/"
# Their objects steer a test run, so they stay where they are and stand for nothing on the other side.
RUNNERS = {"unittest", "doctest", "bdb", "pdb"}
UNLISTED: dict[str, object] = {
    "Ellipsis": ...,
    "NotImplemented": NotImplemented,
    "NoneType": type(None),
    "generator": GeneratorType,
    "mappingproxy": MappingProxyType,
}
NAMEABLE = (type, FunctionType, BuiltinFunctionType, type(str.upper), type(int.__add__))

HARMLESS_BUILTINS = set(
    "abs all any ascii bin bool callable chr divmod enumerate filter float hash hex isinstance issubclass iter "
    "len map max min next object oct ord pow repr reversed round sorted str sum type zip".split()
)
HARMLESS_MODULES = {"math", "cmath", "itertools", "collections.abc", "numbers", "_operator"}
HARMLESS_NAMES = {"datetime.tzinfo", "_io.StringIO", "_io.BytesIO", "os.PathLike", "pathlib.Path"}
HARMLESS_NAMES |= {f"io.{name}IOBase" for name in ("", "Text", "Raw", "Buffered")}
# Importing these does nothing but define things.
IMPORTABLE = HARMLESS_MODULES | set(
    "argparse binascii configparser csv datetime decimal http json.decoder queue re struct subprocess".split()
)


def is_standard(name: object) -> bool:
    module = sys.modules.get(name) if type(name) is str else None
    if type(module) is not ModuleType or str(name).partition(".")[0] in RUNNERS or name == "__main__":
        return False
    file = vars(module).get("__file__")
    if file is None:
        return name in sys.builtin_module_names or getattr(module.__spec__, "origin", None) == "frozen"
    return bool(file.startswith(STDLIB)) and "-packages/" not in file


def is_library(value: object) -> bool:
    """Whether it is an installed module, of which the other side has its own copy."""
    if type(value) is not ModuleType or sys.modules.get(value.__name__) is not value:
        return False
    file = vars(value).get("__file__") or ""
    return "/site-packages/" in file or "/dist-packages/" in file


def find(module: str, path: str) -> Any:
    if module == "builtins" and path in UNLISTED:
        return UNLISTED[path]
    found = sys.modules.get(module) or import_module(module)
    for name in path.split(".") if path else ():
        found = getattr(found, name)
    return found


def name_of(value: Any) -> tuple[str, str] | None:
    kind = type(value)
    for name, unlisted in UNLISTED.items():
        if value is unlisted:
            return "builtins", name
    if kind is ModuleType:
        module, path = value.__name__, ""
    elif issubclass(kind, Enum):
        module, path = kind.__module__, f"{kind.__qualname__}.{value.name}"
    elif issubclass(kind, type):
        module, path = (type.__getattribute__(value, name) for name in ("__module__", "__qualname__"))
    elif kind in NAMEABLE:
        owner = getattr(value, "__objclass__", value)
        module, path = getattr(owner, "__module__", None), value.__qualname__
    else:
        return None
    try:
        return (module, path) if is_standard(module) and find(module, path) is value else None
    except AttributeError:
        return None


def harmless(module: str, path: str) -> tuple[Any] | None:
    """What a name from the provider's side stands for, if a test that calls or raises it gives nothing away."""
    if module == "builtins" and path in UNLISTED:
        return (UNLISTED[path],)
    tag = f"{module.partition('.')[0]}.{path}"
    if module in IMPORTABLE:
        import_module(module)
    if not is_standard(module) or path.startswith("_"):
        return None
    first, _, member = path.partition(".")
    found = vars(sys.modules[module]).get(first)
    if member:
        is_enum = isinstance(found, type) and issubclass(found, Enum)
        members: Any = getattr(found, "__members__", {}) if is_enum else {}
        return (members[member],) if member in members else None
    if isinstance(found, type) and issubclass(found, BaseException):
        is_ordinary = issubclass(found, Exception) and is_standard(found.__module__)
        return (found,) if is_ordinary or found in (BaseException, SystemExit) else None
    is_listed = (
        tag in plain.TYPES
        or tag in HARMLESS_NAMES
        or (module == "builtins" and path in HARMLESS_BUILTINS)
        or (module in HARMLESS_MODULES and path not in ("attrgetter", "methodcaller", "call"))
    )
    return (found,) if is_listed and type(found) is not ModuleType and callable(found) else None
