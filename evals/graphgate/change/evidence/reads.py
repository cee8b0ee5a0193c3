"""Demands that what a change assigns is read: a constant, a default, a field or a variable."""

import ast
import re
from collections.abc import Iterator

from graphgate.change.evidence import entries, readers
from graphgate.change.evidence.demands import WHOLE_FILE, Demand, Hook, Span
from graphgate.change.evidence.entries import Key
from graphgate.change.evidence.parts import headings, name_in, span_of
from graphgate.change.evidence.sides import Side
from graphgate.change.reach.index import is_of_one_model
from graphgate.change.searching import PackageSearch
from graphgate.change.source import Def

_MAKES_AN_OBJECT = re.compile(r"_?[A-Z]\w*|cls|replace")
# Only a kernel's compiler or a type checker reads these, and no hook sees that.
_NOT_FOR_PYTHON = re.compile(r"constexpr|= (\w+\.)?(Union|Optional|Literal|Callable|[A-Z]\w+)\[")


def of_statement(side: Side, statement: ast.stmt, package: PackageSearch) -> Iterator[Demand]:
    """Yield the demands on the names that a changed statement sets, and on its other words."""
    for target, keys in _targets(side, statement):
        for key in keys:
            yield from _of_a_target(side, statement, target, key, package)
    if isinstance(statement, ast.Import | ast.ImportFrom):
        yield from _of_an_import(side, statement, package)
    for node in headings(statement):
        yield from entries.of_lookups(side, node)
        match node:
            case ast.Call(called):
                yield from _of_keywords(side, node, package)
                if isinstance(called, ast.Name) and not side.other.has_name(called, side.wording):
                    yield side.demand("called", called, is_optional=True)
            case ast.Constant(str(word)) if word.isidentifier():
                if not side.other.has_code(node, side.wording):
                    yield side.demand("in use", node, code=word, is_optional=True)


def of_defaults(side: Side, function: Def, earlier: list[ast.stmt]) -> Iterator[Demand]:
    """Demand a call that leaves each parameter whose default has changed to that default."""
    for old in earlier:
        if not (isinstance(old, Def) and old.name == function.name):
            continue
        old_defaults = _defaults(old)
        for name, default in _defaults(function).items():
            if name not in old_defaults:
                continue
            if side.wording.texts_of(default).isdisjoint(side.other.texts_of(old_defaults[name])):
                hook = Hook.at(side.file, "default", span_of(function), name=name)
                yield side.demand("default", default, hook, code=name)
                yield from _of_a_variable(side, default, name, None, function)


def of_a_class(side: Side, a_class: ast.ClassDef, package: PackageSearch) -> Iterator[Demand]:
    """Demand a use of a class whose bases or decorators have changed: a call, or else its name."""
    hooks = []
    for member in a_class.body:
        if isinstance(member, Def):
            mark = side.source.marks(side.source.by_line[member.lineno])[0]
            hooks.append(Hook(file=side.file, way="ran", mark=mark))
    if hooks:
        yield side.demand("used", a_class, *hooks, code=a_class.name)
    else:
        yield from _in_the_package(side, a_class, [a_class.name, f".{a_class.name}"], package)


def _of_a_target(
    side: Side, statement: ast.stmt, target: ast.expr, key: Key | None, package: PackageSearch
) -> Iterator[Demand]:
    """Demand that one name which a statement sets is read, or one entry of it."""
    name = name_in(target)
    function = side.source.function_of(statement)
    if isinstance(target, ast.Attribute):
        holder = side.source.holders[function] if function else None
        is_its_own = isinstance(holder, ast.ClassDef) and name_in(target.value) == "self"
        owner = getattr(holder, "name", "") if is_its_own else ""
        yield from _in_the_package(side, statement, [f".{name}"], package, key, owner)
    elif function:
        yield from _of_a_variable(side, target, name, key, function)
    elif not _NOT_FOR_PYTHON.search(ast.unparse(statement)):
        yield from _in_the_package(side, statement, [name, f".{name}"], package, key)


def _of_an_import(
    side: Side, statement: ast.Import | ast.ImportFrom, package: PackageSearch
) -> Iterator[Demand]:
    """Demand that a name which an import now binds to another object is read."""
    before: dict[str, str] = {}
    for node in side.other.nodes():
        if isinstance(node, ast.Import | ast.ImportFrom):
            before |= _bound_by(node)
    for name, origin in _bound_by(statement).items():
        if side.is_removed or before.get(name, origin) == origin:
            continue
        has_only_moved = readers.is_one_object(before[name], origin, package)
        if not has_only_moved and readers.of_name(side.file, [name], package).count(side.file):
            hook = Hook.at(side.file, "read", WHOLE_FILE, name=name)
            yield side.demand("read", statement, hook, code=name)


def _bound_by(statement: ast.Import | ast.ImportFrom) -> dict[str, str]:
    """Return the names that an import binds, each with the full name of its object."""
    module = getattr(statement, "module", None)
    bound = {}
    for alias in statement.names:
        bound[alias.asname or alias.name] = f"{module}.{alias.name}" if module else alias.name
    return bound


def _of_keywords(side: Side, call: ast.Call, package: PackageSearch) -> Iterator[Demand]:
    """Demand that the field or the parameter which a keyword sets is read."""
    for keyword in call.keywords:
        if not keyword.arg or side.other.has_argument(keyword, side.wording):
            continue
        if _MAKES_AN_OBJECT.fullmatch(name_in(call.func)):
            yield from _in_the_package(side, keyword.value, [f".{keyword.arg}"], package)
            continue
        for file, function in readers.of_parameter(name_in(call.func), keyword.arg, package):
            hook = Hook.at(file, "read", span_of(function), name=keyword.arg)
            yield side.demand("read", keyword.value, hook, code=keyword.arg)
        if isinstance(keyword.value, ast.Constant):
            yield side.demand("in use", keyword.value, code=keyword.arg, is_optional=True)


def _of_a_variable(
    side: Side, node: ast.expr, name: str, key: Key | None, function: Def
) -> Iterator[Demand]:
    """Demand that a function reads one of its variables, after this line if it can."""
    lines = set()
    for other in ast.walk(function):
        if isinstance(other, ast.Name) and isinstance(other.ctx, ast.Load) and other.id == name:
            lines.add(other.lineno)
    own_lines = side.source.by_line[node.lineno].words_by_line
    lines -= side.source.harmless | own_lines.keys()
    if side.is_removed or not lines:
        return
    span: Span = span_of(function)
    if max(lines) > node.lineno:
        span = (max(own_lines) + 1, 0, *span[2:])
    hook = Hook.at(side.file, "read", span, name=name, key=key)
    yield side.demand("read", node, hook, code=_in_words(name, key))


def _in_the_package(
    side: Side,
    node: ast.expr | ast.stmt,
    spellings: list[str],
    package: PackageSearch,
    key: Key | None = None,
    owner: str = "",
) -> Iterator[Demand]:
    """Demand that some file reads a field or a constant, and hope that the models which do are run.

    It is our build that has to read it, even if the change only took an assignment out.
    """
    all_files = readers.of_name(side.file, spellings, package)
    of_models = [file for file in all_files if is_of_one_model(file) and file != side.file]
    for files, is_optional in ((all_files, False), (of_models, True)):
        if not 0 < len(files) <= readers.MOST_FILES:
            continue
        hooks = []
        for file in files:
            for name in spellings:
                hooks.append(Hook.at(file, "read", WHOLE_FILE, name=name, key=key, owner=owner))
        code = _in_words(spellings[0].lstrip("."), key)
        yield side.demand("read", node, *hooks, code=code, is_optional=is_optional)


def _in_words(name: str, key: Key | None) -> str:
    return name if key is None else f"{name}[{key!r}]"


def _targets(side: Side, statement: ast.stmt) -> Iterator[tuple[ast.expr, list[Key | None]]]:
    """Yield the names that a statement assigns, with the keys of a table's changed entries."""
    waiting: list[ast.expr] = []
    match statement:
        case ast.Assign(targets):
            waiting += targets
        case ast.AugAssign(target) | ast.AnnAssign(target, _, ast.expr()):
            waiting.append(target)
    while waiting:
        match waiting.pop(0):
            case ast.Tuple(elements):
                waiting += elements
            case ast.Subscript(table, ast.Constant(str(key))) if name_in(table):
                yield table, [key]
            case ast.Name() | ast.Attribute() as node if not name_in(node).startswith("__"):
                yield node, [*entries.changed_keys(side, statement, name_in(node))] or [None]


def _defaults(function: Def) -> dict[str, ast.expr]:
    """Return the default of each parameter that has one."""
    arguments = function.args
    positional = reversed([*arguments.posonlyargs, *arguments.args])
    pairs = [*zip(positional, reversed(arguments.defaults), strict=False)]
    defaults = {parameter.arg: default for parameter, default in pairs}
    for parameter, keyword_default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        if keyword_default:
            defaults[parameter.arg] = keyword_default
    return defaults
