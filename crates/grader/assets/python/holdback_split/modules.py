"""Makes `import` give a proxy for each module that runs on the provider's side."""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any, Iterator

from .mirrors import dunders, is_handle, registry

if TYPE_CHECKING:
    from .client import Client

OF_THE_IMPORT = dunders("name spec loader package path file cached builtins")
# What pytest would collect, call or obey if `import *` put it into a test module.
RESERVED = ("pytest", "test", "Test", "setUpModule", "tearDownModule", "collect_ignore", "__", "@")
RESERVED_FIXTURES = {"setup_module", "setup_function", "teardown_module", "teardown_function"}


class ProxyModule(ModuleType):
    @property
    def __doc__(self) -> Any:  # type: ignore[override]
        # Its examples could not run on this side.
        is_for_doctest = sys._getframe(1).f_globals.get("__name__") == "doctest"
        return None if is_for_doctest else registry.peer.attribute(self, "__doc__")

    def __getattr__(self, name: str) -> Any:
        __tracebackhide__ = True
        client: Any = registry.peer
        if name in OF_THE_IMPORT or name.startswith("pytest_") or name == "__warningregistry__":
            raise AttributeError(f"module '{self.__name__}' has no attribute '{name}'")
        if name == "__all__" and is_starring(sys._getframe(1)):
            return client.modules.starred(self, sys._getframe(1))
        return client.attribute(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        is_child = sys.modules.get(f"{self.__name__}.{name}", self) is value
        if name in OF_THE_IMPORT or (is_child and type(value) is not ProxyModule):
            vars(self)[name] = value
        elif not is_child:
            registry.peer.assign(self, name, value)

    def __delattr__(self, name: str) -> None:
        registry.peer.ask("delattr", self, name)

    def __dir__(self) -> Any:
        return registry.peer.ask("apply", "dir", self)


def is_starring(frame: FrameType) -> bool:
    from dis import opname

    return opname[frame.f_code.co_code[frame.f_lasti]] in ("IMPORT_STAR", "CALL_INTRINSIC_1")


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from names_in(constant)


class Modules:
    """A finder and a loader."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.terms = client.terms
        self.proxies: dict[str, ProxyModule] = {}
        self.loaded: set[str] = set()

    def proxy(self, name: str) -> ProxyModule:
        if name.partition(".")[0] not in self.terms.modules:
            raise ValueError("not a module of the provider's")
        if name not in self.proxies:
            self.proxies[name] = ProxyModule(name)
        return self.proxies[name]

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        __tracebackhide__ = True
        if name.partition(".")[0] not in self.terms.modules:
            return None
        here = PathFinder.find_spec(name, path)
        folders = list(here.submodule_search_locations or ()) if here else []
        # Tests may lie inside the package.
        if here and any(map(self.terms.is_buyers, [here.origin or "", *folders])):
            return None
        found = self.client.ask("find", name)
        if found is None and path is not None:
            # `from package import name` tries this too, and tells the two apart by the error's name.
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if found is None:
            self.check_absent(name)
            return None
        origin, is_package = found
        is_own = type(origin) is str and origin.startswith(self.terms.repo + "/")
        is_own = is_own and os.path.normpath(origin) == origin and not self.terms.is_buyers(origin)
        spec = ModuleSpec(name, self, origin=origin if is_own else None, loader_state=target)  # type: ignore[arg-type]
        spec.has_location = is_own
        spec.submodule_search_locations = folders if is_package else None
        return spec

    def check_absent(self, name: str) -> None:
        """The base's copy on this side must not stand in for a module that the submission removed."""
        if PathFinder.find_spec(name) is not None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.proxy(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        __tracebackhide__ = True
        name, spec = module.__name__, module.__spec__
        how = "reload" if spec and spec.loader_state else "anew" if name in self.loaded else "first"
        try:
            self.client.ask("import", name, how)
        except SystemExit:
            raise ImportError(f"`{name}` exited while it was imported") from None
        self.loaded.add(name)

    def starred(self, module: ProxyModule, frame: FrameType) -> list[str]:
        """The names for `import *`, less those that would change what the test module's own words mean."""
        allowed = []
        for name in self.client.ask("exported", module):
            if type(name) is not str:
                continue
            bound = frame.f_globals.get(name, vars(builtins).get(name, module))
            is_ours = not (is_handle(bound) or type(bound) is ProxyModule)
            if not is_ours and not name.startswith(RESERVED) and name not in RESERVED_FIXTURES:
                allowed.append(name)
            elif is_ours and self.terms.pinning and name in names_in(frame.f_code):
                theirs = getattr(module, name, bound)
                if theirs is not bound and not isinstance(bound, ModuleType):
                    self.client.note("shadows", name)
        return allowed
