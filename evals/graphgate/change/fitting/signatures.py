"""The signatures of functions, and of the constructors that are made from a class's fields."""

import ast
from inspect import Parameter, Signature

from graphgate.change.fitting.scopes import Function, Scope, last_name


def of_function(function: Function) -> list[Parameter]:
    """Return a function's parameters. Each default is given as None."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    required = len(positional) - len(arguments.defaults)
    parameters = []
    for index, argument in enumerate(positional):
        parameter = _parameter(argument.arg, is_optional=index >= required)
        if argument in arguments.posonlyargs:
            parameter = parameter.replace(kind=Parameter.POSITIONAL_ONLY)
        parameters.append(parameter)
    if arguments.vararg:
        parameters.append(Parameter(arguments.vararg.arg, Parameter.VAR_POSITIONAL))
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        parameter = _parameter(argument.arg, is_optional=default is not None)
        parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
    if arguments.kwarg:
        parameters.append(Parameter(arguments.kwarg.arg, Parameter.VAR_KEYWORD))
    return parameters


def of_fields(lineage: list[Scope]) -> list[Parameter]:
    """Return the parameters of a dataclass or the like, given it and its bases."""
    parameters: dict[str, Parameter] = {}
    with_a_value: set[str] = set()
    for cls in reversed(lineage):
        for statement in cls.body:
            if isinstance(statement, ast.AnnAssign):
                name = last_name(statement.target)
                annotation = ast.unparse(statement.annotation)
                if "ClassVar" in annotation or "KW_ONLY" in annotation:
                    continue
                if _gives_a_default(statement.value) or len(cls.bindings.get(name, [])) > 1:
                    with_a_value.add(name)
                parameters[name] = _parameter(name, is_optional=name in with_a_value)
        for name in cls.bindings.keys() & parameters.keys():
            if not isinstance(cls.bindings[name][0], ast.Name):  # a default with no annotation
                parameters[name] = _parameter(name, is_optional=True)
    return list(parameters.values())


def refusal(parameters: list[Parameter], positional: int, keywords: list[str]) -> str | None:
    """Return why a call with so many arguments and these keywords is refused, if it is."""
    signature = Signature(parameters, __validate_parameters__=False)
    try:
        # A keyword that was renamed is named first, as Python does.
        signature.bind_partial(*range(positional), **dict.fromkeys(keywords))
        signature.bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return None


def takes_every_call(new: list[Parameter], old: list[Parameter]) -> bool:
    """Say whether the new parameters are the old ones, with only optional ones after them."""
    return new[: len(old)] == old and not refusal(new[len(old) :], 0, [])


def _parameter(name: str, *, is_optional: bool) -> Parameter:
    default = None if is_optional else Parameter.empty
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default)


def _gives_a_default(value: ast.expr | None) -> bool:
    """Say whether a field with this value may be left out."""
    if isinstance(value, ast.Call) and last_name(value) == "field":
        return any(word.arg in ("default", "default_factory", "init") for word in value.keywords)
    return value is not None
