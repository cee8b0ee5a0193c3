"""Checks that a stand-in takes the arguments of the function that it stands in for.

SGLang could otherwise swap or rename two parameters, and get wrong numbers with no error.
"""

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from graphgate_cpu.patching.sites import MisfitError, Site

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def of(function: Any) -> Signature | None:
    """Return a function's signature. A class, a compiled function and a plain value have none."""
    if inspect.isclass(function):
        return None
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


def check(site: Site, stand_in: Any) -> None:
    """Raise MisfitError if a stand-in's parameters are not the target's."""
    ours = of(stand_in)
    theirs = of(site.original)
    if ours is None or theirs is None:
        return
    difference = _misplaced(ours, theirs) or _unknown(ours, theirs) or _not_taken(ours, theirs)
    if difference:
        raise MisfitError(site.target, "changed", difference)


def _misplaced(ours: Signature, theirs: Signature) -> str | None:
    """Describe the first positional parameter of ours that the target does not have there."""
    their_names = _names(theirs, _POSITIONAL)
    for place, name in enumerate(_names(ours, _POSITIONAL)):
        if place >= len(their_names):
            if not _names(theirs, (Parameter.VAR_POSITIONAL,)):
                return f"it no longer takes `{name}` as argument {place + 1}"
        elif their_names[place] not in (name, "self"):
            return f"argument {place + 1} is now `{their_names[place]}`, and was `{name}`"
    return None


def _unknown(ours: Signature, theirs: Signature) -> str | None:
    """Describe the first keyword of ours that the target lacks.

    An optional one may be another release's. But not if we take any keyword, as the same argument
    could then come under a new name, and be ignored.
    """
    takes_any_keyword = bool(_names(ours, (Parameter.VAR_KEYWORD,)))
    for name in _names(ours, (Parameter.KEYWORD_ONLY,)):
        is_required = ours.parameters[name].default is Parameter.empty
        if name not in theirs.parameters and (is_required or takes_any_keyword):
            return f"it no longer takes `{name}`"
    return None


def _not_taken(ours: Signature, theirs: Signature) -> str | None:
    """Describe the first parameter that the target requires and we do not take."""
    if _names(ours, (Parameter.VAR_POSITIONAL,)):
        return None  # a wrapper, which hands on whatever it gets
    for name, parameter in theirs.parameters.items():
        is_required = parameter.default is Parameter.empty and parameter.kind not in _VARIADIC
        if is_required and name != "self" and name not in ours.parameters:
            return f"it now requires `{name}`"
    return None


def _names(signature: Signature, kinds: tuple[Any, ...]) -> list[str]:
    return [name for name, parameter in signature.parameters.items() if parameter.kind in kinds]


def refusal(signature: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
    """Return why a function with this signature would refuse a call, if it would."""
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        return str(error)
    return None


def guarded(site: Site, stand_in: Any) -> Any:
    """Return the stand-in, made to raise MisfitError on a call that only the target would take.

    A stand-in leaves out the optional parameters that SGLang does not pass. If a change starts to
    pass one, the TypeError would otherwise be taken for a crash of that change.
    """
    ours = of(stand_in)
    theirs = of(site.original)
    if ours is None or theirs is None:
        return stand_in
    function: Callable[..., Any] = stand_in

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        why = refusal(ours, args, kwargs)
        if why and not refusal(theirs, args, kwargs):
            error = MisfitError(site.target, "changed", f"it is called in a new way: {why}")
            error.tell_graphgate()
            raise error
        return function(*args, **kwargs)

    return call
