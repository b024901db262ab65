"""Handles, which stand for objects of the other side, and the classes that mirror theirs."""

from __future__ import annotations

from abc import ABCMeta
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Callable

from . import plain

if TYPE_CHECKING:
    from .peer import Peer


def dunders(names: str) -> set[str]:
    return {f"__{name}__" for name in names.split()}


ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor".split()
COMPARISONS = dunders("eq ne lt le gt ge")
OPERATORS = {f"__{side}{name}__" for name in ARITHMETIC for side in ("", "r", "i")}
CONVERSIONS = dunders("neg pos abs invert int float complex index round trunc floor ceil bool len iter")
SPECIAL = COMPARISONS | OPERATORS | CONVERSIONS
SPECIAL |= dunders(
    "call next reversed contains getitem setitem delitem missing length_hint str repr bytes format hash "
    "fspath enter exit aenter aexit aiter anext get set delete set_name init"
)
RAISING = dunders("traceback cause context suppress_context notes") | {"with_traceback", "add_note"}
OF_A_HANDLE = dunders("reduce reduce_ex copy deepcopy init_subclass subclasshook")
OF_A_CLASS = OF_A_HANDLE | dunders(
    "class dict mro bases base name qualname module flags subclasses weakref getattribute setattr delattr"
)
OF_A_CLASS |= {"mro"}
# A handle of a subclass of these is one too, and holds the value, so that C code can read it.
FROZEN = {
    *("builtins." + name for name in "int float complex str bytes tuple frozenset".split()),
    *("datetime." + name for name in "date time datetime timedelta".split()),
    "decimal.Decimal",
}
ANCHORS = FROZEN | {"builtins.list", "builtins.dict", "builtins.set", "datetime.tzinfo"}


class Registry:
    """Kept apart from the handles, since every attribute of theirs is the other side's."""

    peer: Peer

    def __init__(self) -> None:
        # By `id`. Handles are kept for the whole run, so no `id` is used twice.
        self.numbers: dict[int, int] = {}
        self.mirrors: set[int] = set()
        self.standard: dict[int, Any] = {}
        self.titles: dict[int, str] = {}


registry = Registry()


def is_handle(value: object) -> bool:
    return id(value) in registry.numbers and issubclass(type(value), (Handle, Mirror))


def mro(kind: type) -> tuple[type, ...]:
    return tuple(type.__getattribute__(kind, "__mro__"))


def is_enum(mirror: type) -> bool:
    return any(registry.titles.get(id(base)) == "enum.Enum" for base in mro(mirror))


def own(kind: type) -> Any:
    return type.__getattribute__(kind, "__dict__")


def is_answered_here(kind: type, name: str) -> bool:
    """Whether `name` is a method that this side wrote, or one of a value that the handle holds."""
    for base in mro(kind):
        if name in own(base):
            member = own(base)[name]
            if id(base) in registry.mirrors:
                return hasattr(member, "__objclass__")
            return base is not Handle and isinstance(member, (FunctionType, classmethod, staticmethod))
    return False


class Member:
    """Stands in a mirror's `__dict__`, where `super()` and `mock.patch` look."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __set_name__(self, holder: type, name: str) -> None:
        self.holder = holder

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return registry.peer.ask("member", Holder(self.holder), self.name, instance, owner)


class Special(Member):
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, instance: object, /, *arguments: object, **keywords: object) -> Any:
        __tracebackhide__ = True
        return registry.peer.special(self.holder, self.name, instance, arguments, keywords)


class Holder:
    """A mirror as the place of a member, even where it mirrors a class that crosses by name."""

    def __init__(self, mirror: type) -> None:
        self.mirror = mirror


class Mirror(type):
    def __new__(cls, name: str, bases: tuple[type, ...], scope: dict[str, Any], **keywords: Any) -> Any:
        made = type.__new__(cls, name, bases, {k: v for k, v in scope.items() if k != "__slots__"})
        registry.peer.subclassed(made, keywords)
        return made

    def __init__(cls, *_: object, **__: object) -> None:
        pass

    def __call__(cls, /, *arguments: object, **keywords: object) -> Any:
        __tracebackhide__ = True
        return registry.peer.call(cls, arguments, keywords)

    def __getattribute__(cls, name: str) -> Any:
        # `ExitStack` takes `__exit__` from the class, and must get the one that this side checks.
        is_checked = name in ("__exit__", "__aexit__")
        if is_checked or name in OF_A_CLASS or id(cls) not in registry.numbers or is_answered_here(cls, name):
            return type.__getattribute__(cls, name)
        return registry.peer.attribute(cls, name)

    def __setattr__(cls, name: str, value: object) -> None:
        if isinstance(value, Member):
            registry.peer.ask("restore", cls, name)
        else:
            registry.peer.assign(cls, name, value)

    def __delattr__(cls, name: str) -> None:
        registry.peer.ask("delattr", cls, name)

    def __bool__(cls) -> bool:
        return True

    def __dir__(cls) -> Any:
        return registry.peer.ask("apply", "dir", cls)

    def __iter__(cls) -> Any:
        return registry.peer.ask("apply", "iter", cls)

    def __len__(cls) -> Any:
        return registry.peer.ask("apply", "len", cls)

    def __getitem__(cls, key: object) -> Any:
        return registry.peer.ask("apply", "getitem", cls, key)


class Handle:
    def __getattribute__(self, name: str) -> Any:
        kind = type(self)
        if name == "__class__":
            return registry.standard.get(id(kind), kind)
        is_own = name in OF_A_HANDLE or (name in RAISING and issubclass(kind, BaseException))
        if is_own or is_answered_here(kind, name):
            return object.__getattribute__(self, name)
        if name in SPECIAL and name != "__init__" and any(name in own(base) for base in mro(kind)):
            return object.__getattribute__(self, name)
        return registry.peer.attribute(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in RAISING and issubclass(type(self), BaseException):
            BaseException.__setattr__(self, name, value)
        else:
            registry.peer.assign(self, name, value)

    def __delattr__(self, name: str) -> None:
        registry.peer.ask("delattr", self, name)

    def __dir__(self) -> Any:
        return registry.peer.ask("apply", "dir", self)

    def __copy__(self) -> Any:
        return registry.peer.ask("apply", "copy", self)

    def __deepcopy__(self, _: object) -> Any:
        return registry.peer.ask("apply", "deepcopy", self)

    def __reduce_ex__(self, protocol: object) -> Any:
        return unpickle, (registry.peer.ask("pickle", self, protocol),)


def unpickle(data: bytes) -> Any:
    """An object is pickled and unpickled on its own side. Here the bytes are only carried."""
    return registry.peer.ask("unpickle", data)


def bind(function: Callable[..., Any], instance: object, _: object = None) -> Any:
    return function if instance is None else MethodType(function, instance)


def make_mirror(naming: list[str], bases: list[type], members: dict[str, bool], standard: Any) -> type:
    """`members` says of each name whether it is more than None; `standard` is the class itself, if we have it."""
    title, name, qualname, module = naming
    is_anchor = standard is not None and (title in ANCHORS or issubclass(standard, BaseException))
    scope: dict[str, Any] = {"__module__": module, "__qualname__": qualname}
    if is_anchor and title in FROZEN:
        scope.update((key, value) for key, value in vars(standard).items() if key not in OF_A_CLASS)
        members = {"__new__": True}
    for member, is_set in members.items():
        if member in SPECIAL:
            scope[member] = Special(member) if is_set else None
        elif member == "__new__" or not (member.startswith("__") or member in RAISING or member == "mro"):
            scope[member] = Member(member)
    if (module, name) == ("builtins", "function"):
        scope["__get__"] = bind
    parents = (*(bases or [Handle]), *([standard] if is_anchor else []))
    mirror: type = type.__new__(Mirror, name, parents, scope)
    registry.mirrors.add(id(mirror))
    registry.titles[id(mirror)] = title
    if standard is not None and not is_anchor:
        registry.standard[id(mirror)] = standard
    if isinstance(standard, ABCMeta):
        standard.register(mirror)
    return mirror


def make_handle(mirror: type, content: Any) -> Any:
    """`content` is an exception's arguments, or the value that an instance of a plain type's subclass holds."""
    anchor: Any = next(base for base in mro(mirror) if type(base) is not Mirror and is_built_in(base))
    if issubclass(anchor, BaseException):
        # `OSError` has a layout of its own, wherever it stands among the bases.
        maker: Any = OSError if issubclass(mirror, OSError) else anchor
        handle = maker.__new__(mirror, *content)
    elif anchor is object or anchor.__name__ == "tzinfo":
        handle = object.__new__(mirror)
    elif anchor in (list, dict, set):
        handle = anchor.__new__(mirror)
        anchor.__init__(handle, content)
    elif anchor.__module__ == "datetime":
        parts = plain.TYPES[f"datetime.{anchor.__name__}"][0](content)
        is_folded = "time" in anchor.__name__ and anchor.__name__ != "timedelta"
        handle = anchor.__new__(mirror, *(parts[:-1] if is_folded else parts))
    else:
        handle = anchor.__new__(mirror, content)
    return handle


def is_built_in(kind: type) -> bool:
    title = f"{kind.__module__}.{kind.__name__}"
    return kind is object or title in ANCHORS or (kind.__module__ == "builtins" and kind is not Handle)
