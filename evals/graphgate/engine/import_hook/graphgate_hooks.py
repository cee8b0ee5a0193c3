"""Compiles hooks into a few files as a server imports them. It needs only Python.

Unlike a tracer, they cost nothing in any other file, and they see which way a condition goes.
They would break a graph of torch.compile's, so only the twins of a run with no suite get them.
change/evidence/demands.py says what a hook is, and change/source.py what the mark of a line is.
"""

import ast
import builtins
import importlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib.machinery import SourceFileLoader
from typing import Any

_NOTES = "__graphgate__"  # the name by which hooked code finds `Notes`
_Def = ast.FunctionDef | ast.AsyncFunctionDef
_Hook = dict[str, Any]
_notes = importlib.import_module("graphgate_notes")  # now, while its folder is on the path


def _span(node: ast.expr | ast.stmt) -> tuple[int, ...]:
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def _method(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(_NOTES, ast.Load()), name, ast.Load())


def _call(method: str, place: ast.AST, *arguments: ast.expr | str | int) -> Any:
    """Make a call of one of the methods of `Notes`, on the lines of `place`."""
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.copy_location(ast.Call(_method(method), nodes, []), place)


def _name_in(node: ast.AST) -> str:
    """Return a variable's name, or with a dot that of an attribute or a `getattr`."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(attr=name):
            return f".{name}"
        case ast.Call(ast.Name("getattr" | "hasattr"), [_, ast.Constant(str(name)), *_]):
            return f".{name}"
    return ""


def _lookup_in(node: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    """Return the table and the key of `table[key]`, `key in table` or `table.get(key)`."""
    match node:
        case ast.Subscript(table, key) if not isinstance(key, ast.Slice | ast.Tuple):
            return table, key
        case ast.Compare(key, [ast.In() | ast.NotIn()], [table]):
            return table, key
        case ast.Call(ast.Attribute(table, "get" | "pop"), [key, *_]):
            return None if isinstance(key, ast.Starred) else (table, key)
    return None


def _only_reports(statement: ast.stmt) -> bool:
    """Say whether a statement logs, raises or asserts. What it reads alters no answer."""
    match statement:
        case ast.Raise() | ast.Assert() | ast.Expr(ast.Call(ast.Attribute(ast.Name("logger")))):
            return True
    return False


class _Hooking(ast.NodeTransformer):
    """Puts the hooks of one file into its tree."""

    def __init__(self, file: str, marks: list[int] | None, hooks: list[_Hook]) -> None:
        self._file = file
        self._marks = None if marks is None else set(marks)  # None is for every line
        self._by_span: dict[tuple[int, ...], list[_Hook]] = defaultdict(list)
        self._reads: dict[str, list[_Hook]] = defaultdict(list)
        self._statement_at_hand: ast.stmt = ast.Pass()
        self._of_entries: set[ast.expr] = set()  # the tables of which one entry is taken
        self._keys: dict[ast.expr, list[_Hook]] = {}  # the keys that take them, with their hooks
        self.on_import: list[int] = []  # the lines that can have no hook, and always run
        for hook in hooks:
            if hook["way"] == "read":
                self._reads[hook["name"]].append(hook)
            else:
                self._by_span[tuple(hook["span"])].append(hook)

    def visit(self, node: ast.AST) -> Any:
        """Return a node with its hooks, or a statement with those that go before it."""
        if isinstance(node, ast.pattern | ast.arg):  # neither a pattern nor a type may have a call
            return node
        if isinstance(node, ast.stmt):
            return self._statement(node)
        if isinstance(node, ast.ExceptHandler | ast.match_case):
            first = node.pattern.lineno if isinstance(node, ast.match_case) else node.lineno
            notes = self._notes(range(first, node.body[0].lineno), node.body[0])
            self.generic_visit(node)
            node.body[:0] = notes
            return node
        if isinstance(node, ast.expr):
            return self._expression(node)
        return self.generic_visit(node)

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        """Hook a statement. All the lines of its header count as run when it is reached."""
        match node:  # nothing may come before either of these
            case ast.Expr(ast.Constant(str())):
                return [node]
            case ast.ImportFrom("__future__"):
                self.on_import.append(node.lineno)
                return [node]
        first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
        end = (node.end_lineno or first) + 1
        if isinstance(node, ast.Match):
            end = node.cases[0].pattern.lineno
        elif hasattr(node, "body"):
            end = max(node.body[0].lineno, node.lineno + 1)
        self._statement_at_hand = node
        types = {key: getattr(node, key) for key in ("annotation", "returns") if hasattr(node, key)}
        for key in types:
            setattr(node, key, None)
        self.generic_visit(node)
        for key, annotation in types.items():
            setattr(node, key, annotation)
        if isinstance(node, _Def):
            start = 0 if ast.get_docstring(node, clean=False) is None else 1
            node.body[start:start] = self._notes([-first, 0], node) + self._defaults(node)
        return [*self._notes(range(first, end), node), node]

    def _notes(self, marks: Iterable[int], place: ast.stmt) -> list[ast.stmt]:
        """Make the statement that notes these marks, if any of them is wanted."""
        wanted = [str(mark) for mark in marks if self._marks is None or mark in self._marks]
        if not wanted:
            return []
        call = _call("mark", place, f"{','.join(wanted)} {self._file}")
        return [ast.copy_location(ast.Expr(call), place)]

    def _defaults(self, function: _Def) -> list[ast.stmt]:
        """Wrap a function's hooked defaults, and return the statements that unwrap them."""
        arguments = function.args
        positional = [*arguments.posonlyargs, *arguments.args]
        with_defaults = positional[len(positional) - len(arguments.defaults) :]
        lists: Any = (
            (with_defaults, arguments.defaults),
            (arguments.kwonlyargs, arguments.kw_defaults),
        )
        unwrapping: list[ast.stmt] = []
        for hook in self._by_span.get(_span(function), ()):
            name = hook["name"]
            for parameters, defaults in lists:
                for place, parameter in enumerate(parameters):
                    if parameter.arg == name:
                        defaults[place] = _call("default", function, defaults[place])
            value = _call("argument", function, self._key(hook), ast.Name(name, ast.Load()))
            assignment = ast.Assign([ast.Name(name, ast.Store())], value)
            unwrapping.append(ast.copy_location(assignment, function))
        if unwrapping:
            function.decorator_list.append(_method("with_plain_defaults"))
        return unwrapping

    def _expression(self, node: ast.expr) -> ast.expr:
        """Wrap an expression in a call for each of its hooks."""
        hooks = list(self._by_span.get(_span(node), ()))
        lookup = _lookup_in(node)
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if lookup:  # then it is the key that shows which entry is read
            table, key = lookup
            self._of_entries.add(table)
            if not is_stored:
                self._keys[key] = [
                    hook for hook in self._reads_of(table) if hook["key"] is not None
                ]
        for hook in self._reads_of(node):
            if hook["key"] is None or node not in self._of_entries:
                hooks.append(hook)
        self.generic_visit(node)
        if is_stored:
            return node
        for hook in [hook for hook in hooks if hook["owner"] and isinstance(node, ast.Attribute)]:
            hooks.remove(hook)
            node.value = _call("own", node, self._key(hook), hook["owner"], node.value)  # type: ignore[attr-defined]
        hooks += [hook | {"way": "looked up"} for hook in self._keys.get(node, ())]
        for hook in sorted(hooks, key=lambda hook: hook["way"] != "equal"):
            node = self._wrapped(node, hook)
        return node

    def _reads_of(self, node: ast.expr) -> list[_Hook]:
        """Return the hooks for which a node reads a name. `a.x = b.x` puts x to no use."""
        name = _name_in(node)
        statement = self._statement_at_hand
        if name not in self._reads or _only_reports(statement):
            return []
        if name.startswith(".") and name in map(_name_in, getattr(statement, "targets", ())):
            return []
        hooks = []
        for hook in self._reads[name]:
            first, _, last, _ = hook["span"]
            if first <= node.lineno <= (last or node.lineno):
                hooks.append(hook)
        return hooks

    def _wrapped(self, node: ast.expr, hook: _Hook) -> Any:
        """Return an expression with one more hook round it."""
        way = hook["way"]
        if way == "equal" and isinstance(node, ast.Compare):
            compare: Any = ast.parse("lambda left, right: left < right", mode="eval").body
            compare.body.ops = node.ops
            for part in ast.walk(compare):
                ast.copy_location(part, node)
            return _call("compare", node, self._key(hook), node.left, *node.comparators, compare)
        if way in ("matched", "looked up"):
            method = "match" if way == "matched" else "look_up"
            return _call(method, node, self._key(hook), hook["key"], node)
        if not hook["is_tested"]:
            way = "not false" if way == "true" else "not true"
        return _call("test", node, self._key(hook), way, node)

    def _key(self, hook: _Hook) -> str:
        return f"{hook['mark']} {self._file}"


def start(orders: dict[str, Any], package: str, note: Callable[[str, int], None]) -> None:
    """Have the files that the orders name compiled with hooks, which call `note` with a mark."""
    hooks: dict[str, list[_Hook]] = defaultdict(list)
    for hook in orders["hooks"]:
        hooks[hook["file"]].append(hook)
    names = {f"{package}/{name}": name for name in [*orders["marks"], *hooks]}
    get_plain_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, module: str) -> Any:
        name = names.get(loader.path)
        if not name:
            return get_plain_code(loader, module)
        tree = ast.parse(loader.get_data(loader.path), loader.path)
        hooking = _Hooking(name, orders["marks"].get(name, []), hooks[name])
        hooking.visit(tree)
        for line in hooking.on_import:
            note(name, line)
        return compile(ast.fix_missing_locations(tree), loader.path, "exec", dont_inherit=True)

    setattr(builtins, _NOTES, _notes.Notes(note))
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
