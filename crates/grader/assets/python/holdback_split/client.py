"""The tests' side of the proxies. It takes nothing on trust from the provider's."""

from __future__ import annotations

import inspect
import logging
import os
import sys
import threading
import warnings
from _socket import AF_UNIX, socket
from dis import opname
from os import getcwd, getpid
from typing import Any, NoReturn

from . import link, names, plain
from .loans import Loan, Loans, is_lent
from .mirrors import (
    COMPARISONS,
    CONVERSIONS,
    OPERATORS,
    SPECIAL,
    Holder,
    is_handle,
    own,
    registry,
)
from .modules import Modules, ProxyModule
from .offers import Offers, is_collected
from .operators import PREDICATES, Operators
from .peer import Peer, is_awaitable, signature
from .records import Records
from .terms import Terms
from .transfers import Transfers
from .wire import Broken, Line

CALLS_PER_TEST_MAX = 50_000
# pytest and unittest look for these on whatever a test module holds.
STEERING = ("_pytest", "pytestmark", "__pytest", "__unittest", "__test__", "__tracebackhide__")
INTROSPECTION = {"__code__", "__globals__", "__closure__", "gi_frame", "cr_frame"}
# The types of each event's details.
EVENTS: dict[str, tuple[Any, ...]] = {
    "output": (int, bytes),
    "warning": (Warning, str, int),
    "log": ((str, type(None)), int, str, (BaseException, type(None))),
    "limit": (str, str),
}
OURS = os.path.dirname(__file__)


class Unsplittable(BaseException):
    """The test needs something that cannot cross between the sandboxes."""


class Client(Peer):
    def __init__(self, terms: Terms, provider: int) -> None:
        super().__init__()
        self.terms = terms
        self.process = getpid()
        self.offers = Offers(terms.is_buyers)
        self.records = Records(self.offers)
        self.loans = Loans()
        self.operators = Operators(self)
        self.transfers = Transfers(terms)
        self.modules = Modules(self)
        self.main = Line(provider)
        self.local = threading.local()
        self.local.line = self.main
        self.address = f"{terms.address}-{os.urandom(8).hex()}"
        self.is_listening = False
        self.pending: list[Any] = []
        self.seen: dict[str, Any] = {"directory": getcwd(), "arguments": list(sys.argv)}
        self.variables = dict(os.environ)
        self.raw_variables: Any = None
        self.handed_classes: set[int] = set()
        # Handles that were found on an instance, whatever the provider's side says they are.
        self.methods: set[int] = set()
        self.broken: Broken | None = None
        # Of the test that is running.
        self.limits: list[tuple[str, str]] = []
        self.failure: BaseException | None = None
        self.is_decided = False
        self.calls = 0
        self.codecs: set[str] = set()
        self.fetched: list[tuple[Any, Any, str]] = []

    def begin_test(self) -> None:
        self.pending += self.changes(is_last=True)
        self.limits, self.failure, self.is_decided, self.calls, self.fetched = [], None, False, 0, []
        self.codecs = set()
        self.transfers.begin_test()
        if ["test", None] not in self.pending:
            self.pending.append(["test", None])

    def note(self, limit: str, detail: str) -> None:
        """Records a limit that the test came near, which may be why it fails."""
        if self.terms.pinning and (limit, detail) not in self.limits:
            self.limits.append((limit, detail))

    def refuse(self, limit: str, detail: str) -> NoReturn:
        __tracebackhide__ = True
        self.note(limit, detail)
        self.failure = Unsplittable(f"Split isolation cannot carry this: {detail}")
        raise self.failure

    def garbled(self, cause: BaseException) -> BaseException:
        sense = Broken(f"The provider's process sent something that makes no sense ({type(cause).__name__})")
        self.failure = self.broken = cause if isinstance(cause, Broken) else sense
        return self.broken

    def line(self) -> Line:
        if getpid() != self.process:
            self.refuse("processes", "the test forks")
        line: Line | None = getattr(self.local, "line", None)
        if line is None:
            if not self.is_listening:
                self.local.line = self.main
                self.ask("apply", "id", None)
            connection = self.local.connection = socket(AF_UNIX)
            link.connect(connection, self.address)
            line = self.local.line = Line(connection.fileno())
        return line

    def ask(self, *question: object) -> Any:
        __tracebackhide__ = True
        if self.broken is not None:
            self.failure = self.broken
            raise Broken(*self.broken.args)
        self.count_call()
        if question[0] in ("call", "setattr", "delattr", "await"):
            self.operators.views.clear()
        outer, self.local.verdict = getattr(self.local, "verdict", None), None
        try:
            return super().ask(*question)
        except Broken as broken:
            self.failure = self.broken = broken
            raise
        finally:
            verdict, self.local.verdict = self.local.verdict, outer
            if verdict is not None:
                raise verdict

    def count_call(self) -> None:
        self.calls += 1
        if self.calls % CALLS_PER_TEST_MAX == 0:
            self.refuse("size", f"more than {CALLS_PER_TEST_MAX} calls in one test")

    def converse(self, line: Line) -> tuple[str, Any]:
        kind, body = super().converse(line)
        if kind == "too-large":
            self.refuse("size", str(body))
        return kind, body

    def send(self, line: Line, kind: str, body: object) -> None:
        self.transfers.is_open = kind == "ask" or getattr(self.local, "is_unprompted", False)
        encoded = self.encode(body, line, 0)
        self.transfers.is_open = False
        line.send(kind, encoded, [self.encode(event, line, 0) for event in self.events()])

    def changes(self, is_last: bool = False) -> list[Any]:
        events = self.loans.settle(is_last) if self.loans.open else []
        for came in [event[3] for event in events if event[0] == "change"]:
            self.transfers.hand_over_among(came)
        return events

    def events(self) -> list[Any]:
        events, self.pending = self.pending, []
        events += self.changes()
        if not self.is_listening and threading.active_count() > 1:
            self.is_listening = True
            events.append(["listen", self.address])
        try:
            directory = getcwd()
        except OSError:
            directory = self.seen["directory"]
        for what, value in (("directory", directory), ("arguments", sys.argv), ("search", sys.path)):
            if self.seen.get(what) != value:
                self.seen[what] = value[:]
                events.append([what, value])
                self.transfers.hand_over(value[1:] if what == "arguments" else [])
        raw = getattr(os.environ, "_data", os.environ)
        if raw != self.raw_variables:
            self.raw_variables, before, self.variables = dict(raw), self.variables, dict(os.environ)
            changed = {name for name, _ in before.items() ^ self.variables.items() if link.is_passed_on(name)}
            if changed:
                events.append(["variables", {name: self.variables.get(name) for name in changed}])
                self.transfers.hand_over([self.variables.get(name, "") for name in changed])
        return events

    def is_event(self, event: Any) -> bool:
        types = EVENTS.get(event[0]) if type(event) is list else None
        if types is None or len(event) != 1 + len(types):
            return False
        return all(issubclass(type(detail), kind) for detail, kind in zip(event[1:], types))

    def happen(self, event: list[Any]) -> None:
        kind, *details = event
        if kind == "output":
            show(sys.stdout if details[0] == 1 else sys.stderr, details[1])
        elif kind == "warning":
            warn(*details)
        elif kind == "log":
            log(*details)
        elif kind == "limit":
            self.note(*map(str, details))

    def resolve(self, module: str, path: str) -> tuple[Any] | None:
        return names.harmless(module, path)

    def sending(self, value: object) -> None:
        self.transfers.sending(value)

    def received(self, value: object) -> None:
        self.transfers.received(str(value), is_path=type(value) is not str)

    def members(self, kind: type) -> dict[str, bool]:
        offered = self.offers.of(kind)
        return {name: is_set for name, is_set in super().members(kind).items() if name in offered}

    def exporting(self, value: object) -> None:
        if names.name_of(value) is not None:
            # The provider's side has its own `open`, and must not get to call ours, even from another thread.
            return
        super().exporting(value)
        if isinstance(value, type):
            self.handed_classes.add(id(value))
        elif self.terms.pinning:
            withheld = self.offers.withheld(value)
            if withheld:
                self.note("objects", f"the test passes {withheld}")

    def encode_object(self, value: Any, line: Line, depth: int) -> Any:
        if type(value) is ProxyModule or names.is_library(value):
            return ["module", value.__name__]
        return super().encode_object(value, line, depth)

    def decode_yours(self, number: int) -> Any:
        found = self.exports[number]
        # Of a class that only came as the type of an instance, the provider's side may say no more than that.
        return Holder(found) if isinstance(found, type) and number not in self.handed_classes else found

    def decode_module(self, name: str) -> Any:
        return self.modules.proxy(name)

    def attribute(self, handle: object, name: str) -> Any:
        __tracebackhide__ = True
        if name.startswith(STEERING):
            raise AttributeError(name)
        if name in PREDICATES and not isinstance(handle, (type, ProxyModule)):
            return self.operators.predicate(handle, name)
        if name == "__signature__":
            return signature(self.ask("parameters", handle))
        if name in INTROSPECTION and self.terms.is_buyers(sys._getframe(2).f_code.co_filename):
            self.note("introspection", f"the test reads `{name}`")
        number = next(self.loans.numbers)
        found = self.ask("getattr", handle, name, number)
        if is_handle(found) and not isinstance(handle, (type, ProxyModule)):
            self.methods.add(id(found))
        if is_lent(found):
            self.loans.open[number] = Loan(found)
        elif (
            self.terms.pinning
            and plain.is_mutable(found)
            and hasattr(found, "__len__")
            and name != "__dict__"
        ):
            self.fetched.append((found, len(found), name))
        return found

    def call(self, handle: object, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        result = super().call(handle, arguments, keywords)
        self.is_decided |= id(handle) in self.methods and type(result) is bool
        return result

    def special(
        self, holder: type, name: str, handle: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        __tracebackhide__ = True

        def forward() -> Any:
            __tracebackhide__ = True
            if name not in CONVERSIONS and name not in ("__repr__", "__str__", "__hash__"):
                self.operators.views.clear()
            return Peer.special(self, holder, name, handle, arguments, keywords)

        if name in COMPARISONS:
            return self.operators.compare(name, handle, arguments[0], forward)
        if name == "__contains__":
            return self.operators.contains(handle, arguments[0], forward)
        if name in OPERATORS:
            return self.operators.calculate(name, handle, arguments[0], forward)
        if name == "__next__" and self.operators.is_long(handle):
            return self.operators.next_of_many(handle)
        if name == "__aexit__":
            return self.leave_later(forward(), arguments[1])
        result = forward()
        if name == "__exit__":
            return self.leave(result, arguments[1])
        self.is_decided |= name == "__bool__" or (id(handle) in self.methods and type(result) is bool)
        return self.operators.inherit(result, handle) if name in CONVERSIONS else result

    def leave(self, swallows: object, error: BaseException | None) -> bool:
        """A context manager may swallow only what the test raised on purpose, or it could cut a test short."""
        if error is None or not swallows:
            return False
        place = error.__traceback__
        while place is not None and place.tb_next is not None:
            place = place.tb_next
        if (
            place is None
            or is_verdict(error)
            or not self.terms.is_buyers(place.tb_frame.f_code.co_filename)
            or opname[place.tb_frame.f_code.co_code[place.tb_lasti]] != "RAISE_VARARGS"
        ):
            self.refuse("errors", f"a context manager swallows `{type(error).__name__}`")
        return True

    async def leave_later(self, swallows: Any, error: BaseException | None) -> bool:
        return self.leave(await swallows, error)

    def subclassed(self, made: type, keywords: dict[str, Any]) -> None:
        if is_collected(made) or {"__getattribute__", "__setattr__", "__delattr__"} & set(own(made)):
            self.refuse("subclasses", f"`{made.__name__}` derives from a class of the provider's")
        bases = [registry.numbers.get(id(base), base) for base in made.__bases__]
        bases = [base for base in bases if type(base) is int or names.name_of(base)]
        naming = [made.__name__, made.__qualname__, made.__module__]
        number = self.ask("subclass", naming, bases, self.offers.to_twin(made), keywords)
        registry.numbers[id(made)] = number
        self.classes[number] = made

    def answer(self, line: Line, question: list[Any]) -> Any:
        self.local.is_unprompted = False
        try:
            self.count_call()
            result = self.offered(*question)
        except BaseException as error:
            if is_verdict(error):
                # The code cannot catch a failed assertion: it comes out of the call that led to it.
                self.local.verdict = error
            raise
        self.local.is_unprompted = question[0] == "special" and question[2] == "__next__"
        return result

    def offered(self, deed: str, *details: Any) -> Any:
        if deed == "stdin":
            text = getattr(sys.stdin, "buffer", sys.stdin).readline()
            return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")
        if deed == "await":
            return self.finish(self.exports[details[0]])
        if deed in ("special", "member"):
            _, name, target, *rest = details
            if deed == "special" and name not in SPECIAL:
                # An attribute that holds our `open` crosses by name, and must not be called here.
                raise TypeError("The tests' object has no such operator")
            method = self.offered("getattr", target, name)
            return method(*rest[0], **rest[1]) if deed == "special" else method
        target = details[1] if deed == "apply" else details[0]
        if id(target) not in self.exports and type(target) is not Holder:
            raise TypeError("The tests passed no such object")
        if deed == "call" and type(target) is not Holder:
            return target(*details[1], **details[2])
        if deed == "parameters":
            found = inspect.signature(target).parameters.values()
            return [(it.name, int(it.kind), [] if it.default is it.empty else [None]) for it in found]
        if deed == "apply":
            for result in self.records.apply(*details):
                return result
        name = details[1] if deed == "getattr" else details[0] if deed == "apply" else deed
        if deed == "getattr" and type(name) is str:
            if name == "__dict__" and callable(target):
                return {}
            if name in self.offers.of(type(target)) and type(target) is not Holder:
                return getattr(target, name)
            for value in self.records.read(target, name):
                return value
            if inspect.getattr_static(target, name, self) is self and not hasattr(
                type(target), "__getattr__"
            ):
                raise AttributeError(f"'{type(target).__name__}' object has no attribute '{name}'")
        if not str(name).startswith("__") or name in INTROSPECTION:
            self.note("objects", f"the code wants `{name}` of a `{type(target).__name__}`")
        raise AttributeError(f"Under split isolation, a test's `{type(target).__name__}` offers no `{name}`")

    def finish(self, coroutine: Any) -> Any:
        if is_awaitable(type(coroutine)):
            try:
                coroutine.send(None)
            except StopIteration as stop:
                return stop.value
        self.refuse("processes", "the code awaits a coroutine of the test that has to wait")


def is_verdict(error: BaseException) -> bool:
    """Whether this side raised `error` to end the test."""
    is_outcome = type(error).__module__ in ("builtins", "_pytest.outcomes") and hasattr(error, "pytrace")
    is_ours = id(error) not in registry.numbers
    return is_ours and (is_outcome or isinstance(error, (AssertionError, Unsplittable)))


def show(stream: Any, data: bytes) -> None:
    try:
        stream.write(data.decode())
    except (UnicodeError, TypeError):
        stream.flush()
        getattr(stream, "buffer", stream).write(data)


def warn(warning: Warning, file: str, line: int) -> None:
    if file.startswith(OURS):
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith(OURS):
            frame = frame.f_back
        file, line = frame.f_code.co_filename, frame.f_lineno
    warnings.warn_explicit(warning, type(warning), file, line)


def log(name: str, level: int, message: str, error: BaseException | None) -> None:
    logger = logging.getLogger(name)
    if level > logger.manager.disable:
        raised = (type(error), error, None) if error is not None else None
        logger.handle(logger.makeRecord(name, level, "", 0, message, (), raised))
