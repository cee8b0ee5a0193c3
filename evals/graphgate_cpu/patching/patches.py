"""The kinds of patch. Each says what it relies on, so none can be applied and change nothing."""

import ast
import functools
import importlib
import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from types import ModuleType
from typing import Any

from graphgate_cpu.kernels import NoStandInError
from graphgate_cpu.patching import rewriting, signatures
from graphgate_cpu.patching.sites import MisfitError, Site, is_in_sglang, modules_of_sglang


@dataclass(frozen=True)
class Patch(ABC):
    """One change to SGLang, or to a package that it uses."""

    target: str  # "module:name" or "module:Class.name", where it is defined and not imported
    reason: str
    _: KW_ONLY
    formerly: str | None = None  # the target in older releases
    # The first and the last release that need it. On any other it is applied only if it fits.
    since: str | None = None
    until: str | None = None
    only_for_speed: bool = False  # if it does not fit, the server starts without it

    def locate(self, target: str) -> Site:
        """Find the target, or its former one. Raises MisfitError if the patch does not fit it."""
        return Site.find(target)

    @abstractmethod
    def apply(self, site: Site) -> None:
        """Make the change. Raises MisfitError if it does not fit after all."""

    def undoes(self, other: "Patch") -> bool:
        """Say whether another patch of the same target would have no effect beside this one."""
        return False


@dataclass(frozen=True)
class Uses(Patch):
    """Changes nothing, but stops the launch if a name that our own code imports is gone."""

    def apply(self, site: Site) -> None:
        """Do nothing, as it has been found."""


@dataclass(frozen=True)
class Replace(Patch):
    """Puts a stand-in in the target's place. A function must have the target's parameter names."""

    stand_in: Any

    def locate(self, target: str) -> Site:
        site = Site.find(target)
        signatures.check(site, self.stand_in)
        return site

    def apply(self, site: Site) -> None:
        site.put(signatures.guarded(site, self.stand_in))

    def undoes(self, other: Patch) -> bool:
        return not isinstance(other, Wrap | Uses)


@dataclass(frozen=True)
class Shortcut(Replace):
    """Replaces a Triton kernel for speed. A call that the stand-in refuses goes to the kernel."""

    def apply(self, site: Site) -> None:
        signature = inspect.signature(self.stand_in)

        @functools.wraps(self.stand_in)
        def call(*args: Any, **kwargs: Any) -> Any:
            if signatures.refusal(signature, args, kwargs):
                return site.original(*args, **kwargs)
            try:
                return self.stand_in(*args, **kwargs)
            except NoStandInError:
                return site.original(*args, **kwargs)

        site.put(call)


@dataclass(frozen=True)
class Supply(Replace):
    """Puts a kernel where SGLang has None for a platform without it, and so in its imports too."""

    def apply(self, site: Site) -> None:
        for module in modules_of_sglang():
            if vars(module).get(site.name, ...) is None:
                setattr(module, site.name, self.stand_in)


@dataclass(frozen=True)
class Wrap(Patch):
    """Puts something that is made from the target in its place."""

    wrapping: Callable[[Any], Any]  # from what is there to what takes its place

    def apply(self, site: Site) -> None:
        wrapper = self.wrapping(site.current)
        if wrapper is site.current:  # whatever else it did, nothing could check
            raise ValueError("its wrapping gives back what it was given")
        signatures.check(site, wrapper)
        site.put(signatures.guarded(site, wrapper))


@dataclass(frozen=True)
class Rewrite(Patch):
    """Gives an expression another value, within the target function alone."""

    expression: str
    value: Any
    _: KW_ONLY
    formerly_spelt: str | None = None  # the expression in older releases

    def locate(self, target: str) -> Site:
        site = Site.find(target)
        self._spelling_in(site)
        return site

    def apply(self, site: Site) -> None:
        source = rewriting.source_of(_function_at(site))
        source.replace(self._spelling_in(site), self.value)

    def undoes(self, other: Patch) -> bool:
        return isinstance(other, Rewrite) and other.expression == self.expression

    def _spelling_in(self, site: Site) -> str:
        """Return the expression as this release spells it. Raises MisfitError."""
        function = _function_at(site)
        if not inspect.isfunction(function):
            raise MisfitError(site.target, "changed", "it is no longer a function")
        for spelling in (self.expression, self.formerly_spelt):
            if spelling and rewriting.source_of(function).has(spelling):
                return spelling
        raise MisfitError(site.target, "changed", f"it no longer has `{self.expression}`")


def _function_at(site: Site) -> Any:
    """Return the target without its decorators, `classmethod` among them."""
    return inspect.unwrap(getattr(site.original, "__func__", site.original))


@dataclass(frozen=True)
class Add(Patch):
    """Gives a module or a class a name that SGLang reads, and that it has only with a GPU."""

    value: Any

    def locate(self, target: str) -> Site:
        site = Site.find(target, is_new=True)
        if is_in_sglang(target) and not _is_read_in_its_module(site):
            raise MisfitError(target, "moved")
        return site

    def apply(self, site: Site) -> None:
        setattr(site.holder, site.name, self.value)

    def undoes(self, other: Patch) -> bool:
        return not isinstance(other, Uses)


def _is_read_in_its_module(site: Site) -> bool:
    """Say whether the target's module reads its name, as a variable or as an attribute."""
    module = sys.modules[site.target.partition(":")[0]]
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Load()) | ast.Name(id=name, ctx=ast.Load()):
                if name == site.name:
                    return True
    return False


@dataclass(frozen=True)
class Provide(Add):
    """Lets SGLang import a name from a module of a GPU's library, which is never loaded."""

    def locate(self, target: str) -> Site:
        module_name, _, name = target.partition(":")
        module = sys.modules.setdefault(module_name, ModuleType(module_name))
        return Site(target, module, name, None)


@dataclass(frozen=True)
class RegisterOnCpu(Patch):
    """Registers one of SGLang's Python operators for the CPU too."""

    def locate(self, target: str) -> Site:
        site = Site.find(target)
        if not hasattr(importlib.import_module("torch").ops.sglang, site.name):
            raise MisfitError(target, "changed", "it is no longer a registered operator")
        return site

    def apply(self, site: Site) -> None:
        torch = importlib.import_module("torch")
        operator = f"sglang::{site.name}"
        is_for_cuda = torch._C._dispatch_has_kernel_for_dispatch_key(operator, "CUDA")  # to 0.5.22
        kernel = torch.library.get_kernel(operator, "CUDA" if is_for_cuda else "PrivateUse1")
        keys = torch.DispatchKeySet(torch.DispatchKey.CPU)

        def on_cpu(*args: Any, **kwargs: Any) -> Any:
            return kernel.call_boxed(keys, *args, **kwargs)

        torch.library.impl(operator, "cpu", on_cpu)
