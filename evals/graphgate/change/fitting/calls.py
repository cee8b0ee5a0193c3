"""Tells whether a call is certain to be refused by the function that it calls."""

import ast
import re
from inspect import Parameter

from graphgate.change.fitting import signatures
from graphgate.change.fitting.classes import Classes, Lineage, has_decorator
from graphgate.change.fitting.scopes import Function, Imported, Scope, last_name

_TUNERS = {"triton.autotune", "triton.heuristics"}
_KEEP_THE_SIGNATURE = {
    "abc.abstractmethod",
    "classmethod",
    "contextlib.asynccontextmanager",
    "contextlib.contextmanager",
    "functools.cache",
    "functools.lru_cache",
    "staticmethod",
    "torch.compile",
    "torch.compiler.disable",
    "torch.inference_mode",
    "torch.no_grad",
    "triton.jit",
}
_MADE_OF_FIELDS = (Imported("msgspec.Struct"), Imported("typing.NamedTuple"))


class Calls:
    """The calls of one copy of the package."""

    def __init__(self, classes: Classes, old_parameters: set[str]) -> None:
        """`old_parameters` are the names that the changed functions took before the change."""
        self._classes = classes
        self._resolver = classes.resolver
        self._old_parameters = old_parameters

    def refusal(self, call: ast.Call, scope: Scope) -> str | None:
        """Return why a call raises a TypeError, or None if it does not or that is not certain."""
        is_unpacked = any(isinstance(argument, ast.Starred) for argument in call.args)
        if is_unpacked or any(keyword.arg is None for keyword in call.keywords):
            return None
        if isinstance(call.func, ast.Subscript):
            return self._of_a_launch(call, self._resolver.meaning(call.func.value, scope))
        callee = self._resolver.meaning(call.func, scope)
        if isinstance(callee, Scope):
            if isinstance(callee.node, ast.ClassDef):
                why = self._of_a_constructor(call, callee)
            else:
                why = self._of_a_function(call, callee, bound=0)
            return why if why and not self._is_patched(callee.name) else None
        if isinstance(call.func, ast.Attribute):
            return self._of_a_method(call, call.func, scope)
        return None

    def _of_a_function(self, call: ast.Call, function: Scope, bound: int) -> str | None:
        """Bind a call to a function. `bound` counts the arguments that Python adds."""
        if not isinstance(function.node, Function):
            return None
        parameters = signatures.of_function(function.node)
        why = signatures.refusal(parameters, bound + len(call.args), _keywords(call))
        if why and set(self._classes.decorators(function)) <= _KEEP_THE_SIGNATURE:
            return why
        return None

    def _of_a_launch(self, call: ast.Call, kernel: object) -> str | None:
        """Bind `kernel[grid](...)` to a Triton kernel."""
        if not isinstance(kernel, Scope) or not isinstance(kernel.node, Function):
            return None
        decorators = set(self._classes.decorators(kernel))
        if decorators - _TUNERS != {"triton.jit"}:
            return None
        parameters = signatures.of_function(kernel.node)
        if decorators & _TUNERS:
            parameters = [_as_tuned(parameter, kernel) for parameter in parameters]
        # Each vendor's Triton has options of its own, such as `num_warps`, all in lower case.
        no_options = self._old_parameters | {parameter.name for parameter in parameters}
        keywords = []
        for keyword in _keywords(call):
            is_an_option = keyword.islower() and keyword not in no_options
            if keyword in kernel.bindings or not (is_an_option or keyword.startswith("num_")):
                keywords.append(keyword)
        why = signatures.refusal(parameters, len(call.args), keywords)
        return why if why and not self._is_patched(kernel.name) else None

    def _of_a_constructor(self, call: ast.Call, cls: Scope) -> str | None:
        """Bind a call to a class's `__init__`, or to its fields."""
        lineage = self._classes.lineage(cls)
        ours = [base for base in lineage if isinstance(base, Scope)]
        if any("__new__" in base.bindings or not self._classes.is_plain(base) for base in ours):
            return None
        outside = [base for base in lineage if isinstance(base, Imported)]
        if any("__init__" in base.bindings for base in ours):
            if set(outside) - {Imported("torch.nn.Module")}:
                return None  # it may have a `__new__` or a metaclass
            return self._in_a_lineage(call, "__init__", lineage, on_a_class=False)
        is_a_dataclass = not outside and all(has_decorator(base, "dataclass") for base in ours)
        is_a_struct = len(outside) == 1 and outside[0] in _MADE_OF_FIELDS
        if not is_a_dataclass and not is_a_struct:
            return None
        text = " ".join(ast.unparse(base.node) for base in ours)
        if call.args and re.search("kw_only|KW_ONLY|init=", text):
            return None  # the fields are not taken in their order
        return signatures.refusal(signatures.of_fields(ours), len(call.args), _keywords(call))

    def _of_a_method(self, call: ast.Call, method: ast.Attribute, scope: Scope) -> str | None:
        """Bind a call on `self`, `cls` or `super()`. Every subclass must refuse it too."""
        owner = method.value
        is_super = isinstance(owner, ast.Call) and last_name(owner) == "super" and not owner.args
        if is_super:
            owner = ast.Name("cls" if "cls" in scope.bindings else "self")
        cls = self._classes.class_of(owner, scope)
        if not cls or method.attr == "__new__":
            return None
        on_a_class = last_name(owner) == "cls"
        lineage = self._classes.lineage(cls)[is_super:]
        why = self._in_a_lineage(call, method.attr, lineage, on_a_class=on_a_class)
        if not why and _supplier(method.attr, lineage):
            return None  # as for nearly every call, with no search

        for member in self._classes.family(cls):
            lineage = self._classes.lineage(member)
            if cls not in lineage:
                return None
            if is_super:
                lineage = lineage[lineage.index(cls) + 1 :]
            elif any(_assigns(method.attr, base) for base in lineage):
                return None
            if _supplier(method.attr, lineage):
                why = self._in_a_lineage(call, method.attr, lineage, on_a_class=on_a_class)
                if not why:
                    return None
        if method.attr == "__init__":
            return why
        return why if why and not self._is_patched(method.attr) else None

    def _in_a_lineage(
        self, call: ast.Call, name: str, lineage: Lineage, *, on_a_class: bool
    ) -> str | None:
        """Bind a call to the first method of its name in a lineage."""
        supplier = _supplier(name, lineage)
        if not isinstance(supplier, Scope) or len(supplier.bindings.get(name, [])) != 1:
            return None
        (definition,) = supplier.bindings[name]
        if not isinstance(definition, Function):
            return None
        method = supplier.child(definition)
        is_bound = has_decorator(method, "classmethod") or not on_a_class
        bound = int(is_bound and not has_decorator(method, "staticmethod"))
        why = self._of_a_function(call, method, bound)
        on_the_way = lineage[: lineage.index(supplier) + 1]
        if why and all(isinstance(b, Scope) and self._classes.is_plain(b) for b in on_the_way):
            return why
        return None

    def _is_patched(self, name: str) -> bool:
        """Say whether any file may put something else in the place of a function or a class."""
        assigned = rf"(?<!\bself)\.{name} = |\b{name}\.__init__ = "
        by_its_name = rf"""(?:setattr\([^()]*|\[)["']{name}["'](?:,|\] = )"""
        patch = re.compile(f"{assigned}|{by_its_name}")
        return any(patch.search(text) for _, text in self._resolver.search.files_with(name))


def _keywords(call: ast.Call) -> list[str]:
    return [keyword.arg for keyword in call.keywords if keyword.arg]


def _supplier(name: str, lineage: Lineage) -> Scope | Imported | None:
    """Return the first class of a lineage that has a method, or that may have it."""
    for base in lineage:
        if isinstance(base, Imported) or name in base.bindings:
            return base
        if name == "__init__" and has_decorator(base, "dataclass"):
            return base
    return None


def _assigns(name: str, cls: Scope | Imported) -> bool:
    """Say whether a class's file gives an object an attribute that may hide a method."""
    return isinstance(cls, Scope) and bool(re.search(rf"self\.{name}(?::.*)? = ", cls.text))


def _as_tuned(parameter: Parameter, kernel: Scope) -> Parameter:
    """Make a kernel's parameter optional if a tuner may supply it."""
    name = parameter.name
    is_supplied = re.search(rf"""["']{name}["']|\b{name}: [\w.]*constexpr""", kernel.text)
    if parameter.kind is Parameter.POSITIONAL_OR_KEYWORD and (is_supplied or name.isupper()):
        return parameter.replace(default=None)
    return parameter
