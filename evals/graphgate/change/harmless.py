"""Finds the lines of a Python file that only log, raise or count metrics.

Such a line can't make an answer wrong with no error, so a pass need not wait for it to run.
A line that this can't be sure of is not harmless.
"""

import ast
import re
import warnings
from collections.abc import Iterator

_LOGS = re.compile(
    r"(\w+\.)*_?(logger|logging)\.(debug|info|warning|error|exception|critical|log)(_once)?"
    r"|warnings\.warn|traceback\.print_exc|print|print_\w+_once|log_\w+_on_rank0|rank0_log"
)
_COUNTS = re.compile(r"(\w+\.)*\w*(metrics_collector|time_stats)\.[\w.]+|.*\.labels\(.*\)\.\w+")
_STATISTIC = re.compile(r"(\w+\.)*(stats|time_stats)\.\w+")  # what SGLang hands to its collector
# The calls that may stand in such a line, as they change nothing.
_ONLY_READS = re.compile(
    r"abs|all|any|bool|float|getattr|hasattr|int|isinstance|len|max|min|repr|round|sorted|str|sum"
    r"|type|time\.(time|monotonic|perf_counter)|logging\.getLogger|[\w.]*(Error|Exception)"
    r"|.*\.(all|any|dim|format|format_exc|isEnabledFor|item|items|join|keys|labels|numel|size"
    r"|tolist|values)"
)
_ITERATES = re.compile(r"all|any|max|min|sorted|sum|.*\.join")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def lines_of(content: bytes) -> set[int]:
    """Return the numbers of the harmless lines. Raises SyntaxError or ValueError as `ast` does."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(content)
    harmless = _harmless_statements(module)
    lines: set[int] = set()
    for statement in harmless:
        lines.update(_span(statement))
    for node in ast.walk(module):
        if isinstance(node, ast.If) and node.orelse and harmless.issuperset(node.orelse):
            lines.update(range(_span(node.body[-1]).stop, node.orelse[0].lineno))  # its `else:`
    for node in ast.walk(module):
        if isinstance(node, ast.stmt) and node not in harmless:  # it may share a line with one
            lines.difference_update(_header(node))
    return lines


def _harmless_statements(module: ast.Module) -> set[ast.stmt]:
    statements = [node for node in ast.walk(module) if isinstance(node, ast.stmt)]
    harmless = set(filter(_only_reports, statements)) - set(_caught(module))
    _add_blocks(statements, harmless)
    for function in statements:
        if isinstance(function, _Function):
            harmless.update(_used_only_to_report(function, harmless))
    _add_blocks(statements, harmless)
    return harmless


def _only_reports(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise() | ast.Assert() | ast.Pass():
            return _changes_nothing(statement)
        case ast.Expr(ast.Call(called, arguments, keywords)):
            name = ast.unparse(called)
            is_report = _LOGS.fullmatch(name) or _COUNTS.fullmatch(name)
            return bool(is_report) and all(map(_changes_nothing, [called, *arguments, *keywords]))
        case ast.Assign([target], value) | ast.AugAssign(target, _, value):
            name = ast.unparse(target)
            return bool(_STATISTIC.fullmatch(name) or name == "logger") and _changes_nothing(value)
        case ast.Import([ast.alias("logging" | "warnings", None)]):
            return True
    return False


def _changes_nothing(node: ast.AST) -> bool:
    for part in ast.walk(node):
        if isinstance(part, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            return False
        if isinstance(part, ast.Call) and not _ONLY_READS.fullmatch(ast.unparse(part.func)):
            return False
        if any(isinstance(source, ast.Name) for source in _iterated_by(part)):
            return False  # it may be a generator, as a model's weights are, and then it is used up
    return True


def _iterated_by(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.comprehension(iter=source) | ast.Starred(value=source):
            return [source]
        case ast.Call(called, [source]) if _ITERATES.fullmatch(ast.unparse(called)):
            return [source]
    return []


def _caught(module: ast.Module) -> Iterator[ast.stmt]:
    """Yield each `raise` and `assert` that may choose a path, and not end the request.

    It stands in a `try`, or the file catches its kind of exception by name.
    """
    caught_kinds: set[str] = set()
    for node in ast.walk(module):
        if isinstance(node, ast.ExceptHandler) and node.type:
            caught_kinds.update(re.findall(r"[\w.]+", ast.unparse(node.type)))
        if isinstance(node, ast.Try) and node.handlers:
            for part in ast.walk(ast.Module(node.body, [])):
                if isinstance(part, ast.Raise | ast.Assert):
                    yield part
    for node in ast.walk(module):
        if isinstance(node, ast.Raise) and node.exc:
            kind = ast.unparse(node.exc).partition("(")[0]
            if kind in caught_kinds:
                yield node


def _add_blocks(statements: list[ast.stmt], harmless: set[ast.stmt]) -> None:
    """Add each `if` whose branches are all harmless."""
    for statement in reversed(statements):  # the innermost first
        if isinstance(statement, ast.If):
            has_harmless_branches = harmless.issuperset([*statement.body, *statement.orelse])
            if has_harmless_branches and _changes_nothing(statement.test):
                harmless.add(statement)


def _used_only_to_report(function: _Function, harmless: set[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the assignments to those local names that only harmless statements read."""
    nodes = list(ast.walk(function))
    reporting: set[ast.AST] = set()
    for statement in harmless.intersection(nodes):
        reporting.update(ast.walk(statement))
    reported: set[str] = set()
    used_otherwise: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Global | ast.Nonlocal):
            used_otherwise.update(node.names)
        elif isinstance(node, ast.AugAssign):  # it may change a tensor in place
            used_otherwise.add(ast.unparse(node.target))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            (reported if node in reporting else used_otherwise).add(node.id)
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value):
                if name in reported - used_otherwise and _changes_nothing(value):
                    yield node


def _span(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)


def _header(statement: ast.stmt) -> range:
    """Return the lines of a statement, without those of the blocks under it."""
    body = getattr(statement, "body", None)
    if not body:
        return _span(statement)
    return range(statement.lineno, max(body[0].lineno, statement.lineno + 1))
