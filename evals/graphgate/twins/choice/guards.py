"""Finds what stands between the twins and some untested code: the conditions that guard it."""

import ast
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

from graphgate.change.evidence.demands import Demand
from graphgate.change.evidence.parts import headings, name_in, span_of
from graphgate.change.lines import Lines
from graphgate.change.reach.index import is_of_one_model
from graphgate.change.reach.record import Candidates
from graphgate.change.source import LEAVES
from graphgate.twins.choice import wishes
from graphgate.twins.choice.codebase import Codebase, File
from graphgate.twins.choice.wishes import Reader, Ways, Wish

_DEEPEST = 3  # callers of callers
_MOST_PLACES = 3  # that call one function, or read one name
_MOST_CALLERS = 2  # files


@dataclass(frozen=True)
class Route:
    """One way to some code: the variants that come near it, and what they lack to go on."""

    near: Candidates
    wishes: tuple[Wish, ...]
    possible: Candidates = frozenset()  # those that, by their records, may run the code itself

    @property
    def is_of_another_vendor(self) -> bool:
        return any(wish.is_of_another_vendor for wish in self.wishes)


@dataclass(frozen=True)
class Guards:
    """Finds routes in one build, in which the lines `not_run` are known not to have run."""

    codebase: Codebase
    not_run: Lines | None  # before the first launch, nothing is known

    def routes_for(self, demand: Demand) -> list[Route]:
        """Return the routes on which some code would go the way that is demanded of it."""
        file = self.codebase.file(demand.file)
        nodes = file.source.nodes_on([demand.line])
        if not nodes:
            return []
        if demand.way == "read":
            return self._to_readers(demand)
        ways = self._within(file, nodes[0], demand)
        forecast = file.forecast(nodes[0].lineno)
        has_run = self.not_run is not None and demand.line not in self.not_run.get(file.name, ())
        if has_run and forecast and (forecast.likely or is_of_one_model(file.name)):
            ways = wishes.all_of([*self._new_guards(file, nodes[0]), ways])
            return [Route(forecast.likely, tuple(way), forecast.possible) for way in ways]
        return self._to_target(file, nodes[0], ways)

    def _new_guards(self, file: File, node: ast.stmt) -> list[Ways]:
        """Return what the guards need that the change put before a statement."""
        reader = Reader(self.codebase, file.name, node.lineno)
        needs = []
        earlier: ast.stmt | None = node
        while earlier and not isinstance(earlier, ast.FunctionDef | ast.AsyncFunctionDef):
            earlier, guard = _step_back(file, earlier)
            if earlier and guard and file.has_any(earlier, file.written):
                needs.append(reader.of_condition(*guard))
        return needs

    def _to_readers(self, demand: Demand) -> list[Route]:
        """Return the routes to the statements that read a name."""
        spans = {hook.file: hook.span for hook in demand.hooks}
        name = demand.hooks[0].name.lstrip(".")
        pattern = rf"\b{name}\b(?! *=[^=])"
        readers = []
        for file, node in self.codebase.places(
            name, pattern, demand.file, _MOST_PLACES, spans.__contains__
        ):
            first, _, last, _ = spans[file.name]
            is_a_use = not isinstance(node, ast.ImportFrom | ast.FunctionDef | ast.AnnAssign)
            is_its_own = file.name == demand.file and node.lineno <= demand.line <= span_of(node)[2]
            if is_a_use and not is_its_own and first <= node.lineno <= (last or node.lineno):
                readers.append((file, node))
        readers.sort(key=lambda reader: not self._runners(*reader))
        routes = []
        for file, node in readers[:_MOST_PLACES]:
            routes += self._to_target(file, node, [[]], depth=_DEEPEST - 1)
        return routes

    def _within(self, file: File, statement: ast.stmt, demand: Demand) -> Ways:
        """Return what a statement needs, once it is reached, for a part of it to go one way."""
        reader = Reader(self.codebase, file.name, statement.lineno)
        nodes = [node for node in headings(statement) if isinstance(node, ast.expr)]
        part = next((node for node in nodes if span_of(node) == demand.span), None)
        if not part or demand.way == "called":
            return [[]]
        ways = []
        for node in nodes:
            for test, outcome in _tests_before(part, node):
                ways.append(reader.of_condition(test, outcome))
        if not demand.hooks:  # all that is known of it is a word
            ways.append([[Wish(demand.code)]])
        elif demand.way in ("true", "false"):
            ways.append(reader.of_condition(part, demand.way == "true"))
        elif demand.way == "matched":
            ways.append(reader.of_value(part, Wish("", True, operator.eq, demand.hooks[0].key)))
        elif demand.way in ("set", "in use", "entered"):
            ways.append(reader.of_value(part))
        for target in getattr(statement, "targets", ()) if demand.way == "true" else ():
            ways.append([[Wish(name_in(target))]] if name_in(target) else [[]])
        return wishes.all_of(ways)

    def _to_target(self, file: File, node: ast.stmt, ways: Ways, depth: int = 0) -> list[Route]:
        forecast = file.forecast(node.lineno)
        possible = forecast.possible if forecast else frozenset()
        return [replace(route, possible=possible) for route in self._to(file, node, ways, depth)]

    def _to(self, file: File, node: ast.stmt, ways: Ways, depth: int) -> list[Route]:
        """Walk back from a statement to one that some variant runs, gathering the guards."""
        reader = Reader(self.codebase, file.name, node.lineno)
        if wishes.OF_ANOTHER_VENDOR.search(file.name) and not self._runners(file, node):
            return [Route(frozenset(), (Wish(file.name),))]
        while not self._runners(file, node):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                return self._to_callers(file, node, ways, depth)
            earlier, guard = _step_back(file, node)
            if guard:
                ways = wishes.all_of([reader.of_condition(*guard), ways])
            if not earlier:
                break
            node = earlier
        return [Route(self._runners(file, node), tuple(way)) for way in ways]

    def _to_callers(
        self, file: File, function: ast.FunctionDef | ast.AsyncFunctionDef, ways: Ways, depth: int
    ) -> list[Route]:
        """Return the routes through a function's callers. A method needs its class to be used."""
        own_name = Wish(function.name)
        if own_name.is_of_another_vendor or function.name == "forward_cuda":
            ways = wishes.all_of([Reader(self.codebase, file.name, 0).of_name(own_name), ways])
            return [Route(frozenset(), tuple(way)) for way in ways]
        name = function.name
        holder = file.source.holders[function]
        if isinstance(holder, ast.ClassDef) and not self._is_in_use(file, holder):
            name = holder.name
        unknown = [Route(frozenset(), tuple(way)) for way in ways]
        if depth == _DEEPEST:
            return unknown
        calls = []
        pattern = rf"(?<!def )(?<!class )\b{name}\b"
        for caller, call in self.codebase.places(name, pattern, file.name, _MOST_CALLERS):
            is_text = isinstance(getattr(call, "value", None), ast.Constant)
            is_a_call = not (is_text or isinstance(call, ast.ImportFrom | ast.FunctionDef))
            if is_a_call and caller.source.function_of(call):
                calls.append((caller, call))
        routes = []
        for caller, call in calls[: _MOST_PLACES - depth]:
            routes += self._to(caller, call, ways, depth + 1)
        are_all = len(calls) <= _MOST_PLACES - depth
        if routes and are_all and len(self.codebase.files_with(name)) <= _MOST_CALLERS + 1:
            return routes
        return routes + unknown  # so that a few callers of one vendor's don't speak for all

    def _is_in_use(self, file: File, a_class: ast.ClassDef) -> bool:
        """Say whether some variant calls one of a class's methods."""
        methods = [node for node in a_class.body if isinstance(node, ast.FunctionDef)]
        return any(self._runners(file, method) for method in methods)

    def _runners(self, file: File, node: ast.stmt) -> Candidates:
        """Return the variants that should run a statement, unless it is known not to have run."""
        forecast = file.forecast(node.lineno)
        if not forecast or file.has_any(node, (self.not_run or {}).get(file.name, ())):
            return frozenset()
        return forecast.likely


def _step_back(file: File, node: ast.stmt) -> tuple[ast.stmt | None, tuple[ast.expr, bool] | None]:
    """Return the statement that leads to one, and the test that must go one way in between."""
    block = file.source.block_of(node)
    before = [each for each in block[: block.index(node)] if not hasattr(each, "decorator_list")]
    if before:
        earlier = before[-1]
        if isinstance(earlier, ast.If) and isinstance(earlier.body[-1], LEAVES):
            return earlier, (earlier.test, False)
        return earlier, None
    holder = file.source.holders[node]
    if isinstance(holder, ast.If | ast.While):
        return holder, (holder.test, block is holder.body)
    if isinstance(holder, ast.ExceptHandler | ast.match_case):
        holder = file.source.holders[holder]
    return (holder if isinstance(holder, ast.stmt) else None), None


def _tests_before(part: ast.expr, node: ast.expr) -> Iterator[tuple[ast.expr, bool]]:
    """Yield the tests of one node that must go some way for a part inside it to be evaluated."""
    if isinstance(node, ast.IfExp):
        for branch, outcome in ((node.body, True), (node.orelse, False)):
            if part in ast.walk(branch):
                yield node.test, outcome
    elif isinstance(node, ast.BoolOp):
        for place, operand in enumerate(node.values):
            if part in ast.walk(operand):
                for earlier in node.values[:place]:
                    yield earlier, isinstance(node.op, ast.And)
