"""Finds a patch's target, and puts something else in its place."""

import importlib
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

from graphgate.engine import logs
from graphgate.errors import Misfit

_SGLANG = "sglang."


def is_in_sglang(name: str) -> bool:
    """Say whether a module, or a target, belongs to SGLang."""
    return name.startswith(_SGLANG)


class MisfitError(Exception):
    """A target is not where, or not as, its patch expects it."""

    def __init__(self, target: str, how: Literal["moved", "changed"], detail: str = "") -> None:
        module, _, name = target.partition(":")
        if how == "moved":
            message = f"{module} no longer has `{name}`"
        else:
            message = f"`{name}` in {module} has changed ({detail})"
        super().__init__(f"{message}, and graphgate's CPU server stands in for it")
        self.misfit: Misfit | None = None
        if is_in_sglang(module):
            file = module.removeprefix(_SGLANG).replace(".", "/") + ".py"
            self.misfit = Misfit(name, file, how, detail)

    def tell_graphgate(self) -> None:
        """Log the misfit, so that graphgate can put it in the terms of a user's change."""
        if self.misfit:
            sys.stderr.write(logs.line_for(self.misfit) + "\n")  # in one write, as ranks share it


@dataclass(frozen=True)
class Site:
    """Where a target is: a name in a module or in a class."""

    target: str
    holder: Any
    name: str
    original: Any  # what was there before any patch

    @staticmethod
    def find(target: str, *, is_new: bool = False) -> "Site":
        """Import a target's module and look it up. A new name needs only its holder to exist.

        Raises MisfitError if it is not there. An error in the module's own code is passed on.
        """
        module, _, path = target.partition(":")
        try:
            holder = importlib.import_module(module)
        except ModuleNotFoundError as error:
            if f"{module}.".startswith(f"{error.name}."):  # it, or a package that held it
                raise MisfitError(target, "moved") from error
            raise
        *classes, name = path.split(".")
        try:
            for class_name in classes:
                holder = getattr(holder, class_name)
            original = None if is_new else getattr(holder, name)
        except AttributeError as error:
            raise MisfitError(target, "moved") from error
        return Site(target, holder, name, original)

    @property
    def current(self) -> Any:
        return getattr(self.holder, self.name)

    def put(self, value: Any) -> None:
        """Give the name a new value, and so too its aliases, and SGLang's imports of it."""
        old = self.current
        setattr(self.holder, self.name, value)
        if isinstance(old, bool | int | str | None):
            return  # many modules hold the same True or 0, and none of them has it from here
        holders = modules_of_sglang() if isinstance(self.holder, ModuleType) else [self.holder]
        for holder in holders:
            for name, held in list(vars(holder).items()):
                if held is old:
                    setattr(holder, name, value)


def modules_of_sglang() -> list[ModuleType]:
    """Return those of SGLang's modules that have been imported so far."""
    modules = []
    for name, module in list(sys.modules.items()):
        if is_in_sglang(name) and isinstance(module, ModuleType):
            modules.append(module)
    return modules
