"""Finds the functions that a change only moved, or whose locals it only renamed.

Their compiled code is the same, so their bodies need no evidence.
"""

import __future__

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import CodeType

from graphgate.change.searching import module_of
from graphgate.change.source import Source
from graphgate.change.statements import Statement, code_of

# With any other decorator, a function may be registered somewhere, and then its place matters.
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "cached_property", "no_grad"}
_READ_THEIR_NAMES = {"locals", "vars", "eval", "exec"}
_NOT_AN_ANSWERS = {"logger"}


@dataclass(frozen=True)
class _Function:
    """A function or a method that is not inside another function."""

    file: str
    source: Source
    header: Statement
    code: CodeType

    @property
    def heading(self) -> list[Statement]:
        """Its decorators, and its `def`."""
        return [*self.header.decorators, self.header]

    @property
    def body(self) -> list[Statement]:
        """The statements under its `def`, at any depth."""
        return list(_below(self.header))


def find(sides: Mapping[str, tuple[Source, Source]]) -> set[Statement]:
    """Return the statements that need no evidence, of the old and the new side of some files."""
    same: set[Statement] = set()
    gone: list[_Function] = []
    arrived: list[_Function] = []
    for file, (old, new) in sides.items():
        old_functions = _functions(file, old)
        new_functions = _functions(file, new)
        for name in old_functions.keys() | new_functions.keys():
            before = old_functions.get(name, [])
            after = new_functions.get(name, [])
            if not after:
                gone += before
            elif not before:
                arrived += after
            elif len(before) == len(after) == 1:
                same.update(_kept_in_its_file(before[0], after[0]))
    by_code = {_fingerprint(function.code): function for function in gone}
    for function in arrived:
        origin = by_code.get(_fingerprint(function.code))
        if origin:
            same.update(_moved(origin, function))
    return same


def _kept_in_its_file(old: _Function, new: _Function) -> list[Statement]:
    """Return what is the same of a function that both sides of one file have."""
    if not _has_same_body(old, new):
        return []
    same = old.body + new.body
    is_plain = all(_PLAIN_DECORATORS.intersection(each.words) for each in new.header.decorators)
    is_unconditional = _holders(old.header) == _holders(new.header)
    if is_plain and is_unconditional and code_of(old.heading) == code_of(new.heading):
        same += old.heading + new.heading
    return same


def _moved(old: _Function, new: _Function) -> list[Statement]:
    """Return what is the same of a function with a new name or file. It must be called there."""
    if not _has_same_body(old, new) or _signature(old) != _signature(new):
        return []
    same = old.heading + old.body
    if "__class__" not in new.code.co_freevars and _has_same_globals(old, new):
        same += new.body
    return same


def _has_same_body(old: _Function, new: _Function) -> bool:
    """Say whether two functions compile to the same code. A kernel is compiled from its text."""
    if new.header.compiler or _READ_THEIR_NAMES.intersection(_names(new.code)):
        return code_of(old.body) == code_of(new.body)
    return _fingerprint(old.code) == _fingerprint(new.code)


def _has_same_globals(old: _Function, new: _Function) -> bool:
    """Say whether each global name that a moved function uses means in its new file what it did."""
    before = _origins(old)
    after = _origins(new)
    for name in set(_names(new.code)) - _NOT_AN_ANSWERS:
        if (before[name] or after[name]) and before[name].isdisjoint(after[name]):
            return False
    return True


def _origins(function: _Function) -> dict[str, set[str]]:
    """Say where each name at the top of a function's file comes from, in all ways that it can."""
    origins: dict[str, set[str]] = defaultdict(set)
    module = module_of(function.file)
    waiting: list[ast.AST] = list(function.source.tree.body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import | ast.ImportFrom):
            holder = getattr(node, "module", "")
            for alias in node.names:
                origins[alias.asname or alias.name.partition(".")[0]].add(f"{holder}.{alias.name}")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            origins[node.name] |= {f"{module}.{node.name}", ast.dump(node)}
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            origins[node.targets[0].id] |= {f"{module}.{node.targets[0].id}", ast.dump(node)}
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            origins[node.id].add(f"{module}.{node.id}")
        else:
            waiting += ast.iter_child_nodes(node)
    return origins


def _functions(file: str, source: Source) -> dict[str, list[_Function]]:
    """Return a file's functions by their full names. A property's setter shares its getter's."""
    codes = {code.co_firstlineno: code for code in _codes_of_functions(source.compiled)}
    functions = defaultdict(list)
    for statement in source.statements:
        if statement.is_def:
            code = codes.get([*statement.decorators, statement][0].line)
            if code:
                functions[code.co_qualname].append(_Function(file, source, statement, code))
    return functions


def _codes_of_functions(holder: CodeType) -> Iterator[CodeType]:
    """Yield the code of each function in a module or a class, and in the classes inside it."""
    for constant in holder.co_consts:
        if not isinstance(constant, CodeType) or constant.co_name.startswith("<"):
            continue
        if "__qualname__" in constant.co_names and "__module__" in constant.co_names:
            yield from _codes_of_functions(constant)
        else:
            yield constant


def _fingerprint(code: CodeType) -> tuple[object, ...]:
    """Return all of a function's compiled code but its name, its lines and its locals' names."""
    constants: list[object] = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constants.append(_fingerprint(constant))
        else:
            constants.append(repr(constant))  # as 1, 1.0 and True are equal
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    flags = code.co_flags & ~__future__.annotations.compiler_flag
    shape = (code.co_argcount, code.co_posonlyargcount, flags, code.co_exceptiontable)
    return code.co_code, tuple(constants), code.co_names, parameters, shape


def _names(code: CodeType) -> Iterator[str]:
    """Yield the global names and the attributes that some code uses, inner functions included."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _signature(function: _Function) -> list[object]:
    """Return the words of a function's decorators and of its `def`, from its parameters on."""
    words = function.header.words
    return [*code_of(function.header.decorators), words[words.index("(") :]]


def _holders(statement: Statement) -> list[tuple[str, ...]]:
    """Return the words of the headers above a statement, other than those of classes."""
    holders = []
    while statement.parent:
        statement = statement.parent
        if not statement.is_class:
            holders.append(statement.words)
    return holders


def _below(header: Statement) -> Iterator[Statement]:
    for statement in header.body:
        yield statement
        yield from _below(statement)
