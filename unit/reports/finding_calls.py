"""Reads from graphgate's source which findings it can make, and with which facts.

It follows a value back to the literals that it may come from, by name and in any order. So it
may credit a call with a fact that only another branch gives, but never misses a fact.
"""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import graphgate

PACKAGE = Path(graphgate.__file__).parent
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class FindingCall:
    """One place in the source that makes a finding."""

    place: str
    kinds: set[str]  # empty if they can't be read from the source
    facts: set[str]


class Source:
    """Parsed files, in which each node knows its `parent` and its `file`."""

    def __init__(self, texts: dict[str, str]):
        self.nodes = []
        for file, text in texts.items():
            tree = ast.parse(text)
            tree.parent = None
            for node in ast.walk(tree):
                node.file = file
                for child in ast.iter_child_nodes(node):
                    child.parent = node
                self.nodes.append(node)
        self._calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        self._classes = [node for node in self.nodes if isinstance(node, ast.ClassDef)]
        self._functions = [node for node in self.nodes if isinstance(node, _FUNCTIONS)]
        self._assignments = [node for node in self.nodes if _targets(node)]

    def finding_calls(self) -> Iterator[FindingCall]:
        """Yield every call of `Finding`, of `finding`, and of a method named `finding`."""
        for call in self._calls:
            if getattr(_scope(call), "name", "") == "finding":
                continue  # its callers say what it makes
            if _callee(call) == "Finding":
                kind = _argument(call, "kind")
                facts = self._keys(_argument(call, "facts"))
            elif _callee(call) == "finding":
                kind = _argument(call, "kind", position=1)
                facts = self._facts_of_shorthand(call)
            else:
                continue
            yield FindingCall(place_of(call), self.strings(kind), facts)

    def strings(self, node) -> set[str]:
        """Return the string literals that an expression may have as its value."""
        strings = set()
        for literal in self._literals(node, set()):
            if isinstance(literal, ast.Constant) and isinstance(literal.value, str):
                strings.add(literal.value)
        return strings

    def _facts_of_shorthand(self, call) -> set[str]:
        """Return the keywords of a call of `finding`, and what a method of that name adds."""
        facts = set()
        for keyword in call.keywords:
            facts |= {keyword.arg} if keyword.arg else self._keys(keyword.value)
        if isinstance(call.func, ast.Attribute):
            for method in _nearest(self._named(self._functions, "finding"), call):
                for inner in ast.walk(method):
                    if isinstance(inner, ast.Call) and _callee(inner) == "Finding":
                        facts |= self._keys(_argument(inner, "facts"))
        return facts

    def _keys(self, node) -> set[str]:
        """Return the keys that a dict may have."""
        keys = set()
        for literal in self._literals(node, set()):
            if isinstance(literal, ast.Dict):
                for key, value in zip(literal.keys, literal.values, strict=True):
                    keys |= self.strings(key) if key else self._keys(value)
        return keys

    def _literals(self, node, seen) -> Iterator[ast.expr]:
        """Yield the constants and dict literals that flow into an expression."""
        if node is None or node in seen:
            return
        seen.add(node)
        if isinstance(node, ast.Constant | ast.Dict):
            yield node
        for earlier in self._one_step_back(node):
            yield from self._literals(earlier, seen)

    def _one_step_back(self, node) -> Iterator[ast.expr]:
        match node:
            case ast.IfExp():
                yield from (node.body, node.orelse)
            case ast.BinOp(op=ast.BitOr()):
                yield from (node.left, node.right)
            case ast.Tuple() | ast.List() | ast.Set():
                yield from node.elts
            case ast.Subscript():
                for table in self._literals(node.value, set()):
                    yield from getattr(table, "values", ())
            case ast.Name():
                yield from self._assigned_to(node)
            case ast.Attribute():
                yield from self._given_as_field(node)
            case ast.Call():
                for function in _nearest(self._named(self._functions, _callee(node)), node):
                    returns = [inner for inner in ast.walk(function) if type(inner) is ast.Return]
                    yield from (statement.value for statement in returns)

    def _assigned_to(self, name) -> Iterator[ast.expr]:
        """Yield what a variable is set to, or what callers pass for a parameter."""
        scope = _scope(name)
        for assignment in self._assignments:
            if assignment.file != name.file or _scope(assignment) not in (scope, None):
                continue
            for target in _targets(assignment):
                if isinstance(target, ast.Name) and target.id == name.id:
                    yield assignment.value
                elif isinstance(target, ast.Subscript) and ast.unparse(target.value) == name.id:
                    yield ast.Dict([target.slice], [assignment.value])
        if scope:
            parameters = [given.arg for given in scope.args.args if given.arg != "self"]
            if name.id in parameters:
                for call in self._calls_of(scope.name):
                    yield _argument(call, name.id, parameters.index(name.id))

    def _given_as_field(self, attribute) -> Iterator[ast.expr]:
        """Yield what the nearest records with a field of this name are made with."""
        records = [record for record in self._classes if attribute.attr in _fields(record)]
        for record in _nearest(records, attribute):
            for call in self._calls_of(record.name):
                yield _argument(call, attribute.attr, _fields(record).index(attribute.attr))

    def _calls_of(self, name):
        return [call for call in self._calls if _callee(call) == name]

    def _named(self, definitions, name):
        return [definition for definition in definitions if definition.name == name]


@functools.cache
def of_graphgate() -> Source:
    paths = sorted(PACKAGE.rglob("*.py"))
    return Source({str(path.relative_to(PACKAGE)): path.read_text() for path in paths})


def place_of(node) -> str:
    return f"{node.file}:{node.lineno}"


def _nearest(definitions, node):
    """Return the definitions in the node's own file, or else those in its part of the package."""
    same_file = [definition for definition in definitions if definition.file == node.file]
    part = Path(node.file).parent.parts[:2]
    return same_file or [near for near in definitions if Path(near.file).parent.parts[:2] == part]


def _scope(node):
    """Return the function that a node is in, or None."""
    node = node.parent
    while node and not isinstance(node, _FUNCTIONS):
        node = node.parent
    return node


def _callee(call) -> str:
    return getattr(call.func, "id", "") or getattr(call.func, "attr", "")


def _argument(call, name, position=None):
    for keyword in call.keywords:
        if keyword.arg == name:
            return keyword.value
    if position is not None and position < len(call.args):
        return call.args[position]
    return None


def _targets(node):
    if isinstance(node, ast.AnnAssign | ast.AugAssign):
        return [node.target]
    if isinstance(node, ast.Assign):
        return node.targets
    return []


def _fields(record):
    return [line.target.id for line in record.body if isinstance(line, ast.AnnAssign)]
