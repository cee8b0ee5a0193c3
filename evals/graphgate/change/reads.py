"""Demands that what a change assigns is read: a constant, a default, a field or a variable."""

import ast
import re
from collections.abc import Iterator

from graphgate.change.demands import WHOLE_FILE, Demand, Hook, Span
from graphgate.change.meaning import headings
from graphgate.change.parts import name_in, span_of
from graphgate.change.reach.index import is_of_one_model
from graphgate.change.searching import PackageSearch
from graphgate.change.sides import Side

# Any server reads a name that so many files do, and there is no telling whose it then is.
_MOST_FILES = 15
_MAKES_AN_OBJECT = re.compile(r"_?[A-Z]\w*|cls|replace")
_Def = ast.FunctionDef | ast.AsyncFunctionDef


def of_statement(side: Side, statement: ast.stmt, package: PackageSearch) -> Iterator[Demand]:
    """Yield the demands on the names that a changed statement sets, and on its other words."""
    function = side.source.function_of(statement)
    for target in _targets(statement):
        if isinstance(target, ast.Attribute):
            yield from _of_a_field(side, statement, target.attr, package)
        elif function:
            yield from _of_a_variable(side, target, name_in(target), function)
        else:
            yield from _of_a_field(side, statement, name_in(target), package, may_be_bare=True)
    for node in headings(statement):
        match node:
            case ast.Call(called):
                yield from _of_keywords(side, node, package)
                if isinstance(called, ast.Name) and not side.other.has_name(called, side.wording):
                    yield side.demand("called", called, is_optional=True)
            case ast.Constant(str(key)) if key.isidentifier():
                if not side.other.has_code(node, side.wording):
                    yield side.demand("in use", node, code=key, is_optional=True)


def of_defaults(side: Side, function: _Def, earlier: list[ast.stmt]) -> Iterator[Demand]:
    """Demand a call that leaves each parameter whose default has changed to that default."""
    for old in earlier:
        if not (isinstance(old, _Def) and old.name == function.name):
            continue
        old_defaults = _defaults(old)
        for name, default in _defaults(function).items():
            if name not in old_defaults:
                continue
            if side.wording.texts_of(default).isdisjoint(side.other.texts_of(old_defaults[name])):
                hook = Hook.at(side.file, "default", span_of(function), name)
                yield side.demand("default", default, hook, code=name)
                yield from _of_a_variable(side, default, name, function)


def _of_keywords(side: Side, call: ast.Call, package: PackageSearch) -> Iterator[Demand]:
    """Demand that a field which an object is made with is read, and hope that a switch is used."""
    for keyword in call.keywords:
        if not keyword.arg or side.other.has_argument(keyword, side.wording):
            continue
        if _MAKES_AN_OBJECT.fullmatch(name_in(call.func)):
            yield from _of_a_field(side, keyword.value, keyword.arg, package)
        elif isinstance(keyword.value, ast.Constant):
            yield side.demand("in use", keyword.value, code=keyword.arg, is_optional=True)


def _of_a_variable(side: Side, node: ast.expr, name: str, function: _Def) -> Iterator[Demand]:
    """Demand that a function reads one of its variables, after this line if it can."""
    lines = []
    for other in ast.walk(function):
        is_read = isinstance(other, ast.Name) and isinstance(other.ctx, ast.Load)
        if is_read and name_in(other) == name:
            lines.append(other.lineno)  # type: ignore[attr-defined]
    lines = [line for line in lines if line not in side.source.harmless and line != node.lineno]
    if side.is_removed or not lines:
        return
    span: Span = span_of(function)
    if max(lines) > node.lineno:
        span = (node.lineno, 0, *span[2:])
    yield side.demand("read", node, Hook.at(side.file, "read", span, name), code=name)


def _of_a_field(
    side: Side,
    node: ast.expr | ast.stmt,
    name: str,
    package: PackageSearch,
    *,
    may_be_bare: bool = False,
) -> Iterator[Demand]:
    """Demand that some file reads a field or a constant, and hope that the models which do are run.

    It is our build that has to read it, even if the change only took an assignment out.
    """
    readers = _readers(side.file, name, may_be_bare, package)
    of_models = [file for file in readers if is_of_one_model(file) and file != side.file]
    for files, is_optional in ((readers, False), (of_models, True)):
        if 0 < len(files) <= _MOST_FILES:
            hooks = [Hook.at(file, "read", WHOLE_FILE, name) for file in files]
            yield side.demand("read", node, *hooks, code=name, is_optional=is_optional)


def _readers(home: str, name: str, may_be_bare: bool, package: PackageSearch) -> list[str]:
    """Find the files that may read a name which `home` sets. Another model's `self` has its own."""
    not_assigned = r"\b(?! *(:[^=\n]*)?=[^=])"
    as_attribute = rf"\.{name}{not_assigned}|attr\([^()]*['\"]{name}['\"]"
    bare = rf"(?<![\w.]){name}{not_assigned}"
    readers: list[str] = []
    for file, text in package.files_with(name):
        if len(readers) > _MOST_FILES and not is_of_one_model(file):
            continue
        text = "\n".join(row for row in text.split("\n") if name in row)
        is_imported = file == home or re.search(rf"import .*\b{name}\b|(?m:^ +{name},$)", text)
        if is_of_one_model(home) and is_of_one_model(file) and file != home:
            text = text.replace(f"self.{name}", "")
        if re.search(as_attribute, text) or (may_be_bare and is_imported and re.search(bare, text)):
            readers.append(file)
    return readers


def _targets(statement: ast.stmt) -> Iterator[ast.Name | ast.Attribute]:
    """Yield the names and attributes to which a statement gives a value."""
    waiting: list[ast.expr] = []
    match statement:
        case ast.Assign(targets):
            waiting += targets
        case ast.AugAssign(target) | ast.AnnAssign(target, _, ast.expr()):
            waiting.append(target)
    while waiting:
        node = waiting.pop(0)
        if isinstance(node, ast.Tuple):
            waiting += node.elts
        elif isinstance(node, ast.Name | ast.Attribute) and not name_in(node).startswith("__"):
            yield node


def _defaults(function: _Def) -> dict[str, ast.expr]:
    """Return the default of each parameter that has one."""
    arguments = function.args
    positional = reversed([*arguments.posonlyargs, *arguments.args])
    pairs = [*zip(positional, reversed(arguments.defaults), strict=False)]
    defaults = {parameter.arg: default for parameter, default in pairs}
    for parameter, keyword_default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        if keyword_default:
            defaults[parameter.arg] = keyword_default
    return defaults
