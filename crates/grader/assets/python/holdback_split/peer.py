"""What both sides do alike: turn values into messages and back, ask, and answer."""

from __future__ import annotations

from importlib import import_module
from types import CoroutineType
from typing import Any, Callable, NoReturn

from . import names, plain
from .mirrors import ANCHORS, Holder, make_handle, make_mirror, mro, own, registry
from .wire import NESTING_MAX, Broken, Line, TooLarge

JSON_INTEGER_MAX = 1 << 63
KINDS = ("ask", "value", "error", "too-large")
STEPS = ("async_generator_asend", "async_generator_athrow")
ERROR_FIELDS = ("filename", "filename2", "name", "path")


class Peer:
    def __init__(self) -> None:
        registry.peer = self
        # Our objects that the other side knows, by `id`, and its objects by their numbers.
        self.exports: dict[int, Any] = {}
        self.imports: dict[int, Any] = {}
        self.classes: dict[int, type] = {}
        self.standard_errors: dict[int, Any] = {}

    def line(self) -> Line:
        raise NotImplementedError

    def answer(self, line: Line, question: list[Any]) -> Any:
        raise NotImplementedError

    def events(self) -> list[Any]:
        """What has happened on this side since the last message."""
        raise NotImplementedError

    def is_event(self, event: Any) -> bool:
        """Whether `happen` can take it."""
        return True

    def happen(self, event: list[Any]) -> None:
        raise NotImplementedError

    def resolve(self, module: str, path: str) -> tuple[Any] | None:
        """The standard library's object of this name, if this side accepts it."""
        raise NotImplementedError

    def members(self, kind: type) -> dict[str, bool]:
        return {name: value is not None for name, value in own(kind).items() if type(name) is str}

    def subclassed(self, made: type, keywords: dict[str, Any]) -> None:
        self.refuse("objects", f"a subclass of {made.__bases__[0].__name__}")

    def refuse(self, limit: str, detail: str) -> NoReturn:
        raise NotImplementedError

    def garbled(self, cause: BaseException) -> BaseException:
        return cause

    def sending(self, value: object) -> None:
        """Sees each string and path on its way out."""

    def received(self, value: object) -> None:
        """Sees each string and path that came in."""

    def exporting(self, value: object) -> None:
        self.exports[id(value)] = value

    def attribute(self, handle: object, name: str) -> Any:
        return self.ask("getattr", handle, name)

    def assign(self, handle: object, name: str, value: object) -> None:
        self.ask("setattr", handle, name, value)

    def call(self, handle: object, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        return self.ask("call", handle, arguments, keywords)

    def special(
        self, holder: type, name: str, handle: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        __tracebackhide__ = True
        if name == "__call__" and not any(
            name in own(base) for base in mro(type(handle)) if base is not holder
        ):
            return self.call(handle, arguments, keywords)
        if name in ("__exit__", "__aexit__"):
            arguments = (*arguments[:2], None)
        return self.ask("special", Holder(holder), name, handle, arguments, keywords)

    def ask(self, *question: object) -> Any:
        __tracebackhide__ = True
        line = self.line()
        with line.turn:
            try:
                self.send(line, "ask", question)
            except TooLarge as excess:
                self.refuse("size", str(excess))
            kind, body = self.converse(line)
        if kind == "error":
            raise body
        return body

    def converse(self, line: Line) -> tuple[str, Any]:
        """Answers the other side's questions until it answers ours."""
        while True:
            try:
                kind, descriptions, body, events = line.receive()
                for description in descriptions:
                    self.learn(*description)
                body, events = self.decode(body), [self.decode(event) for event in events]
                if kind not in KINDS or not all(map(self.is_event, events)):
                    raise ValueError("a message or an event of no known kind")
                if kind == "error" and not issubclass(type(body), BaseException):
                    raise ValueError("an error that is no exception")
            except (Exception, Broken) as cause:
                raise self.garbled(cause) from None
            if kind != "ask":
                for event in events:
                    self.happen(event)
                return kind, body
            try:
                for event in events:
                    self.happen(event)
                reply = "value", self.answer(line, body)
            except Broken:
                raise
            except BaseException as error:
                reply = "error", error
            try:
                self.send(line, *reply)
            except TooLarge as excess:
                self.send(line, "too-large", str(excess))

    def send(self, line: Line, kind: str, body: object) -> None:
        encoded = self.encode(body, line, 0)
        line.send(kind, encoded, [self.encode(event, line, 0) for event in self.events()])

    def encode(self, value: Any, line: Line, depth: int) -> Any:
        kind = type(value)
        if kind is str:
            self.sending(value)
            return value
        if value is None or kind is bool or kind is float or (kind is int and abs(value) < JSON_INTEGER_MAX):
            return value
        if depth > NESTING_MAX:
            raise TooLarge(f"a value holds itself, or is nested more than {NESTING_MAX} deep")
        tag = plain.tag_of(kind)
        if tag is not None:
            if tag == "pathlib.PosixPath":
                self.sending(value)
            return [tag, *[self.encode(part, line, depth + 1) for part in plain.TYPES[tag][0](value)]]
        if kind is Holder:
            return ["yours", registry.numbers[id(value.mirror)]]
        if id(value) in registry.numbers:
            return ["yours", registry.numbers[id(value)]]
        return self.encode_object(value, line, depth + 1)

    def encode_object(self, value: Any, line: Line, depth: int) -> Any:
        self.exporting(value)
        kind = type(value)
        if issubclass(kind, type):
            return ["class", self.describe(value, line), names.name_of(value)]
        if is_awaitable(kind):
            return ["coroutine", id(value)]
        content: Any = None
        if issubclass(kind, BaseException):
            cause = [value.__cause__] if value.__suppress_context__ else []
            content = BaseException.args.__get__(value), self.error_fields(value), cause  # type: ignore[attr-defined]
        elif any(f"{base.__module__}.{base.__name__}" in ANCHORS for base in mro(kind)) and plain.base_of(
            kind
        ):
            content = plain.as_base(value)
        try:
            content = self.encode(content, line, depth)
        except TooLarge:
            if not isinstance(content, (list, dict)):
                raise
            # Such as a node that lists its parent. The other side asks for the items anyway.
            content = self.encode(type(content)(), line, 0)
        return ["object", id(value), self.describe(kind, line), content, names.name_of(value)]

    def error_fields(self, error: BaseException) -> dict[str, Any]:
        if names.name_of(type(error)) is None:
            return {}
        found = {name: getattr(error, name, None) for name in ERROR_FIELDS}
        return {**{name: value for name, value in found.items() if value is not None}, **vars(error)}

    def describe(self, kind: type, line: Line) -> Any:
        if id(kind) in registry.numbers:
            return ["yours", registry.numbers[id(kind)]]
        if id(kind) not in line.described:
            bases = [self.describe(base, line) for base in kind.__bases__ if base is not object]
            naming = [kind.__name__, kind.__qualname__, str(kind.__module__)]
            members = {} if kind is object else self.members(kind)
            self.exports[id(kind)] = kind
            line.described.add(id(kind))
            line.descriptions.append([id(kind), naming, names.name_of(kind), bases, members])
        return id(kind)

    def learn(self, number: int, naming: list[str], name: Any, bases: list[Any], members: Any) -> None:
        if number in self.classes:
            return
        found = self.resolve(*name) if name else None
        standard = found[0] if found and isinstance(found[0], type) else None
        parents = [self.classes[base] for base in bases if type(base) is int]
        title = ".".join(name) if name else ""
        mirror = self.classes[number] = make_mirror([title, *naming], parents, members, standard)
        registry.numbers[id(mirror)] = number
        if standard is not None and issubclass(standard, BaseException):
            self.standard_errors[number] = standard

    def decode(self, data: Any) -> Any:
        if type(data) is str:
            self.received(data)
        if type(data) is dict:
            raise ValueError("a value without a type")
        if type(data) is not list:
            return data
        tag, *parts = data
        if tag in plain.TYPES:
            value = plain.build(tag, [self.decode(part) for part in parts])
            if tag.startswith("pathlib."):
                self.received(value)
            return value
        decode: Callable[..., Any] = getattr(self, "decode_" + tag)
        return decode(*parts)

    def decode_yours(self, number: int) -> Any:
        return self.exports[number]

    def decode_class(self, number: int, name: Any) -> Any:
        found = self.resolve(*name) if name else None
        return found[0] if found else self.classes[number]

    def decode_coroutine(self, number: int) -> Any:
        async def finish() -> Any:
            return self.ask("await", number)

        return finish()

    def decode_object(self, number: int, kind: Any, content: Any, name: Any) -> Any:
        found = self.resolve(*name) if name else None
        if found:
            return found[0]
        if number in self.imports:
            return self.imports[number]
        content = self.decode(content)
        # An instance of one of our own classes can only be made here, so it gets no more than a bare handle.
        mirror = (
            self.classes[kind]
            if type(kind) is int
            else make_mirror(["", "object", "object", ""], [], {}, None)
        )
        if issubclass(mirror, BaseException):
            arguments, fields, cause = content
            standard = self.standard_errors.get(kind)
            made = rebuild(standard, arguments, fields) if standard else make_handle(mirror, arguments)
            if cause:
                made.__cause__ = cause[0]
        else:
            made = make_handle(mirror, content)
        self.imports[number] = made
        registry.numbers[id(made)] = number
        if name:
            registry.titles[id(made)] = ".".join(name)
        return made


def is_awaitable(kind: type) -> bool:
    """The steps of an asynchronous generator have types that no module names."""
    return kind is CoroutineType or (kind.__module__ == "builtins" and kind.__name__ in STEPS)


def rebuild(kind: Any, arguments: tuple[Any, ...], fields: dict[str, Any]) -> Any:
    """An exception of the standard library. Only the builtins' own constructors run."""
    builtin = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    error = builtin.__new__(kind, *arguments)
    try:
        builtin.__init__(error, *arguments)
    except TypeError:
        error.args = arguments
    for name, value in fields.items():
        if name == "__notes__" or not (name.startswith("__") or callable(getattr(kind, name, None))):
            try:
                setattr(error, name, value)
            except (AttributeError, TypeError):
                continue
    return error


def signature(parameters: Any) -> Any:
    inspect = import_module("inspect")
    made = [
        inspect.Parameter(name, kind, default=default[0] if default else inspect.Parameter.empty)
        for name, kind, default in parameters
    ]
    return inspect.Signature(made)
