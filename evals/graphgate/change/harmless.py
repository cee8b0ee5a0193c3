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
_ITERATES = re.compile(r"all|any|max|min|sorted|sum|.*\.join")  # over its one argument


def lines_of(content: bytes) -> set[int]:
    """Return the numbers of the harmless lines. Raises SyntaxError or ValueError as `ast` does."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(content)
    statements = [node for node in ast.walk(module) if isinstance(node, ast.stmt)]
    harmless = _harmless_among(statements)
    lines: set[int] = set()
    for statement in statements:
        if statement in harmless:
            lines.update(_all_lines(statement))
        lines.update(_lines_of_a_harmless_else(statement, harmless))
    for statement in statements:
        if statement not in harmless:  # it may share a line with one that is
            lines.difference_update(_header_lines(statement))
    return lines


def _harmless_among(statements: list[ast.stmt]) -> set[ast.stmt]:
    """Pick the harmless ones from all of a file's statements, which come outermost first."""
    harmless = {statement for statement in statements if _only_reports(statement)}
    harmless.difference_update(_caught_raises(statements))
    _add_harmless_ifs(statements, harmless)
    for statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            harmless.update(_assignments_only_for_reports(statement, harmless))
    _add_harmless_ifs(statements, harmless)  # again, for those that hold such an assignment
    return harmless


def _only_reports(statement: ast.stmt) -> bool:
    """Say whether a simple statement does nothing but log, raise or count."""
    match statement:
        case ast.Raise() | ast.Assert() | ast.Pass():
            return _changes_nothing(statement)
        case ast.Expr(ast.Call(called, arguments, keywords)):
            name = ast.unparse(called)
            if _LOGS.fullmatch(name) or _COUNTS.fullmatch(name):
                return all(_changes_nothing(node) for node in [called, *arguments, *keywords])
        case ast.Assign([target], value) | ast.AugAssign(target, _, value):
            name = ast.unparse(target)
            if name == "logger" or _STATISTIC.fullmatch(name):
                return _changes_nothing(value)
        case ast.Import([ast.alias("logging" | "warnings", None)]):
            return True
    return False


def _changes_nothing(code: ast.AST) -> bool:
    """Say whether evaluating some code is sure to leave every value as it was."""
    for node in ast.walk(code):
        if isinstance(node, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            return False
        if isinstance(node, ast.Call) and not _ONLY_READS.fullmatch(ast.unparse(node.func)):
            return False
        if isinstance(_iterated_by(node), ast.Name):
            return False  # it may be a generator, as a model's weights are, and then it is used up
    return True


def _iterated_by(node: ast.AST) -> ast.expr | None:
    """Return the expression that a node iterates over, if it does."""
    match node:
        case ast.comprehension(iter=iterated) | ast.Starred(value=iterated):
            return iterated
        case ast.Call(called, [iterated]) if _ITERATES.fullmatch(ast.unparse(called)):
            return iterated
    return None


def _caught_raises(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield each `raise` and `assert` that may choose a path, and not end the request.

    It stands in a `try`, or the file catches its kind of exception by name.
    """
    caught_kinds = _caught_kinds(statements)
    for statement in statements:
        if isinstance(statement, ast.Try) and statement.handlers:
            for node in ast.walk(ast.Module(statement.body, [])):
                if isinstance(node, ast.Raise | ast.Assert):
                    yield node
        if isinstance(statement, ast.Raise) and statement.exc:
            kind = ast.unparse(statement.exc).partition("(")[0]
            if kind in caught_kinds:
                yield statement


def _caught_kinds(statements: list[ast.stmt]) -> set[str]:
    """Return the names of the exceptions that the `except` clauses of these statements name."""
    kinds: set[str] = set()
    for statement in statements:
        if not isinstance(statement, ast.Try | ast.TryStar):
            continue
        for handler in statement.handlers:
            if handler.type:
                kinds.update(re.findall(r"[\w.]+", ast.unparse(handler.type)))
    return kinds


def _add_harmless_ifs(statements: list[ast.stmt], harmless: set[ast.stmt]) -> None:
    """Add each `if` whose branches are all harmless."""
    for statement in reversed(statements):  # the innermost first
        if isinstance(statement, ast.If):
            has_harmless_branches = harmless.issuperset([*statement.body, *statement.orelse])
            if has_harmless_branches and _changes_nothing(statement.test):
                harmless.add(statement)


def _assignments_only_for_reports(function: ast.stmt, harmless: set[ast.stmt]) -> list[ast.stmt]:
    """Return a function's assignments to those local names that only harmless statements read."""
    nodes = list(ast.walk(function))
    names = _names_only_for_reports(nodes, harmless)
    assignments: list[ast.stmt] = []
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) if name in names and _changes_nothing(value):
                assignments.append(node)
    return assignments


def _names_only_for_reports(nodes: list[ast.AST], harmless: set[ast.stmt]) -> set[str]:
    """Return the names that harmless statements read, and no others of these nodes use."""
    in_reports: set[ast.AST] = set()
    for statement in harmless.intersection(nodes):
        in_reports.update(ast.walk(statement))
    reported: set[str] = set()
    used_otherwise: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Global | ast.Nonlocal):
            used_otherwise.update(node.names)
        elif isinstance(node, ast.AugAssign):  # it may change a tensor in place
            used_otherwise.add(ast.unparse(node.target))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            if node in in_reports:
                reported.add(node.id)
            else:
                used_otherwise.add(node.id)
    return reported - used_otherwise


def _lines_of_a_harmless_else(statement: ast.stmt, harmless: set[ast.stmt]) -> range:
    """Return the lines between the two blocks of an `if`, where the second is all harmless."""
    if isinstance(statement, ast.If) and statement.orelse and harmless.issuperset(statement.orelse):
        return range(_all_lines(statement.body[-1]).stop, statement.orelse[0].lineno)
    return range(0)


def _all_lines(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)


def _header_lines(statement: ast.stmt) -> range:
    """Return the lines of a statement, without those of the blocks under it."""
    body = getattr(statement, "body", None)
    if not body:
        return _all_lines(statement)
    return range(statement.lineno, max(body[0].lineno, statement.lineno + 1))
