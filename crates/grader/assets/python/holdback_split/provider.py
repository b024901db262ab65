"""The provider's side: imports the real modules and does what the tests ask. Nothing here is trusted."""

from __future__ import annotations

import codecs
import importlib.util
import io
import os
import sys
import types
from _socket import AF_UNIX, socket
from _thread import get_ident, start_new_thread
from typing import Any, NoReturn

from . import loans, names, plain, views
from .mirrors import is_enum, is_handle
from .peer import Peer, signature
from .surroundings import Surroundings
from .wire import Broken, Line, TooLarge

WATCHED_MAX = 20
# Where the functions are that the tests' side may have applied to an object.
HOMES = {"copy": "copy", "deepcopy": "copy", "getitem": "operator"}
ABSENT = object()


class Provider(Peer):
    def __init__(self, descriptor: int, modules: list[str], pinning: bool) -> None:
        super().__init__()
        self.modules = modules
        self.pinning = pinning
        self.process = os.getpid()
        self.main = Line(descriptor)
        self.lines = {get_ident(): self.main}
        self.surroundings = Surroundings(lambda: self.ask("stdin"))
        self.originals: dict[tuple[int, str], Any] = {}
        # Attributes that the code set on the tests' objects.
        self.shadows: dict[int, dict[str, Any]] = {}
        self.lent: dict[int, Any] = {}
        self.watched: list[tuple[Any, Any]] = []
        self.twins: set[int] = set()
        self.loop: Any = None

    def serve(self, line: Line) -> None:
        line.turn.acquire()
        try:
            self.converse(line)
        except Broken:
            return

    def listen(self, name: str) -> None:
        """Each thread of the tests gets one here."""
        listener = socket(AF_UNIX)
        listener.bind(name)
        listener.listen(128)

        def serve(descriptor: int) -> None:
            line = self.lines[get_ident()] = Line(descriptor)
            self.serve(line)
            del self.lines[get_ident()]
            os.close(descriptor)

        def accept() -> None:
            while True:
                start_new_thread(serve, (getattr(listener, "_accept")()[0],))  # noqa: B009

        start_new_thread(accept, ())

    def line(self) -> Line:
        if os.getpid() != self.process:
            raise RuntimeError("An object of the tests cannot be used from a forked process")
        return self.lines.get(get_ident(), self.main)

    def answer(self, line: Line, question: list[Any]) -> Any:
        # While the owner works, the code's other threads may use the line to call back.
        is_lent = line.owner == get_ident()
        if is_lent:
            line.turn.release()
        try:
            return getattr(self, "do_" + question[0])(*question[1:])
        finally:
            if os.getpid() != self.process:
                os._exit(0)
            if is_lent:
                line.turn.acquire()

    def events(self) -> list[Any]:
        events = self.surroundings.take()
        if self.watched and any(self.snapshot(value) != before for value, before in self.watched):
            self.watched = []
            events.append(["limit", "containers", "the code changes a container that the test passed"])
        return events

    def snapshot(self, value: object) -> Any:
        try:
            return self.encode(value, self.line(), 0)
        except TooLarge:
            return None

    def happen(self, event: list[Any]) -> None:
        if event[0] == "listen":
            self.listen(event[1])
        elif event[0] == "change":
            loans.apply_change(self.lent[event[1]], *event[2:])
        elif event[0] == "return":
            self.lent.pop(event[1], None)
        else:
            self.surroundings.follow(*event)
            self.watched = [] if event[0] == "test" else self.watched

    def resolve(self, module: str, path: str) -> tuple[Any] | None:
        try:
            return (names.find(module, path),)
        except (ImportError, AttributeError):
            return None

    def refuse(self, limit: str, detail: str) -> NoReturn:
        self.surroundings.pending.append(["limit", limit, detail])
        raise TypeError(f"Split isolation cannot carry this: {detail}")

    def encode_object(self, value: Any, line: Line, depth: int) -> Any:
        if issubclass(type(value), types.ModuleType):
            name = value.__name__
            if name.partition(".")[0] in self.modules and sys.modules.get(name) is value:
                return ["module", name]
        return super().encode_object(value, line, depth)

    def decode_module(self, name: str) -> Any:
        return importlib.import_module(name)

    def attribute(self, handle: object, name: str) -> Any:
        found = self.shadows.get(id(handle), {}).get(name, ABSENT)
        if found is not ABSENT:
            return found
        if name == "__signature__":
            return signature(self.ask("parameters", handle))
        if name == "__dict__" and not callable(handle):
            return {**self.ask("apply", "vars", handle), **self.shadows.get(id(handle), {})}
        if name == "__members__" and isinstance(handle, type) and is_enum(handle):
            fields = self.ask("apply", "vars", handle)
            return {key: value for key, value in fields.items() if type(value) is handle}
        return super().attribute(handle, name)

    def assign(self, handle: object, name: str, value: object) -> None:
        self.shadows.setdefault(id(handle), {})[name] = value
        self.surroundings.pending.append(["limit", "objects", f"the code sets `{name}`"])

    def do_find(self, name: str) -> Any:
        module = sys.modules.get(name)
        if module is not None:
            return getattr(module, "__file__", None), hasattr(module, "__path__")
        spec = importlib.util.find_spec(name)
        return spec and (spec.origin, spec.submodule_search_locations is not None)

    def do_import(self, name: str, how: str) -> None:
        if how == "reload":
            importlib.reload(sys.modules[name])
        elif how == "anew":
            sys.modules.pop(name, None)
        importlib.import_module(name)

    def do_exported(self, module: object) -> list[str]:
        listed = getattr(module, "__all__", None)
        return [name for name in vars(module) if not name.startswith("_")] if listed is None else list(listed)

    def do_getattr(self, target: object, name: str, loan: int | None = None) -> Any:
        found = getattr(target, name)
        if loan is not None and loans.is_lent(found):
            self.lent[loan] = found
        return found

    def do_codec(self, name: str, parts: list[str]) -> list[Any] | None:
        try:
            found = codecs.lookup(name)
        except LookupError:
            return None
        return [getattr(found, part, None) for part in parts]

    def do_setattr(self, target: object, name: str, value: object) -> None:
        if isinstance(target, type):
            self.originals.setdefault((id(target), name), vars(target).get(name))
        setattr(target, name, value)

    def do_restore(self, target: type, name: str) -> None:
        setattr(target, name, self.originals.pop((id(target), name), vars(target).get(name)))

    def do_delattr(self, target: object, name: str) -> None:
        if isinstance(target, type):
            self.originals.setdefault((id(target), name), vars(target).get(name))
        delattr(target, name)

    def do_member(self, holder: type, name: str, instance: object, owner: type | None) -> Any:
        member = vars(holder)[name]
        bind = getattr(type(member), "__get__", None)
        return member if bind is None else bind(member, instance, owner or type(instance))

    def do_call(self, target: Any, arguments: Any, keywords: Any) -> Any:
        if self.pinning:
            passed = filter(plain.is_mutable, [*arguments, *keywords.values()])
            self.watched = [*self.watched, *((it, self.snapshot(it)) for it in passed)][-WATCHED_MAX:]
        return target(*arguments, **keywords)

    def do_special(self, holder: type, name: str, target: object, arguments: Any, keywords: Any) -> Any:
        return self.do_call(self.do_member(holder, name, target, None), arguments, keywords)

    def do_apply(self, function: str, *arguments: object) -> Any:
        return names.find(HOMES.get(function, "builtins"), function)(*arguments)

    def do_view(self, target: object, kind: str) -> list[Any]:
        return views.view(target, kind)

    def do_items(self, target: Any) -> list[Any]:
        return views.items(target)

    def do_ahead(self, iterator: Any, count: int) -> tuple[list[Any], Exception | None]:
        found: list[Any] = []
        try:
            while len(found) < count:
                found.append(next(iterator))
                # The next step may change what this one gave.
                if plain.is_mutable(found[-1]) or plain.base_of(type(found[-1])) is None:
                    break
        except Exception as error:
            return found, error
        return found, None

    def do_parameters(self, target: Any) -> Any:
        found = importlib.import_module("inspect").signature(target).parameters.values()
        return [(it.name, int(it.kind), [] if it.default is it.empty else [it.default]) for it in found]

    def do_pickle(self, target: object, protocol: int) -> bytes:
        def borrowed(value: object) -> str | None:
            if not is_handle(value) and id(value) not in self.twins:
                return None
            self.exporting(value)
            return str(id(value))

        file = io.BytesIO()
        kind = type("Pickler", (names.find("pickle", "Pickler"),), {"persistent_id": staticmethod(borrowed)})
        kind(file, protocol).dump(target)
        return file.getvalue()

    def do_unpickle(self, data: bytes) -> Any:
        scope = {"persistent_load": lambda _, number: self.exports[int(number)]}
        return type("Unpickler", (names.find("pickle", "Unpickler"),), scope)(io.BytesIO(data)).load()

    def do_await(self, number: int) -> Any:
        self.loop = self.loop or importlib.import_module("asyncio").new_event_loop()
        return self.loop.run_until_complete(self.exports[number])

    def do_subclass(self, naming: list[str], bases: Any, members: Any, keywords: Any) -> Any:
        """Makes the twin of a class that the tests derived from one of ours. Its methods call theirs."""
        scope = {name: self.twin(*member) for name, member in members.items()}
        scope["__qualname__"], scope["__module__"] = naming[1:]
        parents = tuple(self.exports[base] if type(base) is int else base for base in bases)

        def fill(namespace: Any) -> None:
            for name, value in scope.items():
                namespace[name] = value

        made = types.new_class(naming[0], parents, keywords, fill)
        self.exporting(made)
        self.twins.add(id(made))
        return id(made)

    def twin(self, kind: str, *parts: Any) -> Any:
        if kind == "value":
            return parts[0]
        functions = list(map(self.as_function, parts))
        return functions[0] if kind == "function" else names.find("builtins", kind)(*functions)

    def as_function(self, callback: Any) -> Any:
        if not is_handle(callback):
            return callback

        def method(*arguments: object, **keywords: object) -> Any:
            return self.call(callback, arguments, keywords)

        method.__name__, method.__doc__ = callback.__name__, callback.__doc__
        # The marks that a decorator of ours left on it.
        vars(method).update(self.shadows.get(id(callback), {}), __wrapped__=callback)
        return method


def main() -> None:
    """The connection is standard input. The arguments say whether this run pins, and name the modules."""
    descriptor = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    provider = Provider(descriptor, sys.argv[2:], sys.argv[1] == "pin")
    sys.argv = ["pytest"]
    provider.serve(provider.main)
    os._exit(0)
