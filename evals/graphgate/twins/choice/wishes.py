"""Reads a condition as wishes: what each name in it must be, for it to go the way that we want."""

import ast
import itertools
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from graphgate.change.evidence.parts import name_in
from graphgate.engine.knobs import Knob
from graphgate.twins import devices
from graphgate.twins.choice.codebase import Codebase

OF_ANOTHER_VENDOR = re.compile(
    r"(?i)(^|[/_])(npu|ascend|hip|rocm|aiter|amd|gfx\d+|xpu|musa|mlx|mps|hpu|amx)($|[/_.])"
)
_OF_CUDA = re.compile(r"_?(is|forward)_cuda(_alike|_available)?")
_OF_BLACKWELL = re.compile(r"_?is_(sm100|blackwell)\w*")
_DEEPEST = 3  # definitions that are followed from one name
_MOST_DEFINITIONS = 2  # of one name: the nearest above the line that uses it
_MOST_WAYS = 6

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda value, choices: value in choices,
    ast.NotIn: lambda value, choices: value not in choices,
}


def _is_true(value: object, _constant: object) -> bool:
    return bool(value)


def does_something(value: object, _constant: object) -> bool:
    """Say whether a setting is none of those with which code has no effect, such as a size of 1."""
    return value is True or (bool(value) and value != 1)


@dataclass(frozen=True)
class Wish:
    """That `compare(NAME, constant)` comes out as `outcome`."""

    name: str
    outcome: bool = True
    compare: Callable[[Any, Any], Any] = _is_true
    constant: Any = None
    knob: Knob | None = None  # the setting of that name, if there is one
    is_of_config: bool = False  # it is read from a model's config

    @property
    def is_of_another_vendor(self) -> bool:
        return self.is_met_by(True) and bool(OF_ANOTHER_VENDOR.search(self.name))

    def is_met_by(self, value: object) -> bool:
        try:
            return bool(self.compare(value, self.constant)) == self.outcome
        except TypeError:  # as in `None > 1`, where SGLang has yet to fill in a small default
            return not self.outcome

    def example(self, knob: Knob) -> object:
        """Return a value of a knob that would grant this wish, or None if none is known."""
        constants = self.constant if isinstance(self.constant, tuple) else (self.constant,)
        values = [True, False, *constants, *knob.choices]
        if type(self.constant) in (int, float):
            values += [self.constant + 1, self.constant - 1]
        for value in [*values, 2, 0.5]:
            suits = type(value) is knob.of_type or (type(value), knob.of_type) == (int, float)
            if suits and self.is_met_by(value):
                return value
        return None


AS_CUDA = Wish("device", True, operator.eq, devices.CUDA, Knob("flag", "device", "cpu", str))
_CARD = Knob("variable", devices.CARD_VARIABLE, devices.CARDS[0], str)
_AS_BLACKWELL = Wish(_CARD.name, True, operator.eq, devices.CARDS[1], _CARD)

Ways = list[list[Wish]]  # any one of these lists would do, if all of its wishes are granted


def all_of(parts: list[Ways]) -> Ways:
    """Return the ways to grant each of several things."""
    combinations = itertools.islice(itertools.product(*parts), _MOST_WAYS)
    return [[wish for way in ways for wish in way] for ways in combinations]


@dataclass(frozen=True)
class Reader:
    """Reads the conditions near one line, and follows their names to the knobs behind them."""

    codebase: Codebase
    file: str
    line: int
    depth: int = 0

    def of_condition(self, node: ast.expr, outcome: bool) -> Ways:
        """Return the ways to make a condition true, or false."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self.of_condition(operand, not outcome)
            case ast.BoolOp(op, values):
                parts = [self.of_condition(value, outcome) for value in values]
                if isinstance(op, ast.And) == outcome:
                    return all_of(parts)
                return [way for ways in parts for way in ways]
            case ast.Compare(left, [op], [right]):
                try:
                    constant = ast.literal_eval(right)
                except ValueError:
                    return all_of([self.of_value(left), self.of_value(right)])
                if isinstance(constant, list | set):
                    constant = tuple(constant)
                return self.of_value(left, Wish("", outcome, _COMPARISONS[type(op)], constant))
        return self.of_value(node, Wish("", outcome))

    def of_value(self, node: ast.expr, wish: Wish | None = None) -> Ways:
        """Return the ways to grant a wish of an expression. By default, that it does something."""
        wish = wish or Wish("", compare=does_something)
        match node:
            case ast.Call(function, [ast.Constant(str(name)), *_]) if name.startswith("SGLANG_"):
                of_type = bool if "bool" in name_in(function) else str
                return [[replace(wish, name=name, knob=Knob("variable", name, None, of_type))]]
            case ast.Call(ast.Attribute(holder, "get")) | ast.Call(
                ast.Name("bool" | "len"), [holder]
            ):
                return self.of_value(holder, wish)
            case ast.Call(ast.Attribute(ast.Attribute(attr="cuda"), "is_available")):
                return self.of_name(replace(wish, name="is_cuda"))
            case ast.Call(function) if not name_in(node):
                return self.of_value(function, wish)
            case ast.BoolOp(ast.Or(), [first, *_]) | ast.BinOp(first):
                return self.of_value(first, wish)
        is_of_config = bool(re.search(r"config(\.\w+$|, ')", ast.unparse(node)))
        return self.of_name(replace(wish, name=name_in(node), is_of_config=is_of_config))

    def of_name(self, wish: Wish) -> Ways:
        """Return the ways to grant a wish of a name: by its knob, or by what it is made from."""
        if not wish.name:
            return [[]]
        if _OF_CUDA.fullmatch(wish.name) and wish.outcome:
            return [[AS_CUDA]]
        if _OF_BLACKWELL.fullmatch(wish.name) and wish.outcome:
            return [[AS_CUDA, _AS_BLACKWELL]]
        if wish.is_of_another_vendor:
            return [[wish]]
        knob = self._knob_for(wish.name)
        is_no_field = wish.is_of_config or len(wish.name) == 1  # `n` is mostly some count
        if knob and not (knob.kind == "field" and is_no_field):
            return [[replace(wish, knob=knob)]]
        return self._by_definition(wish) or [[wish]]

    def _knob_for(self, name: str) -> Knob | None:
        """Find a name's knob. A rank, such as `attn_tp_rank`, depends on its group's size."""
        group = re.fullmatch(r"(?:\w+_)?([tdpe]p)_(?:rank|size)", name)
        knob = self.codebase.knobs.get(name.lstrip("_"))
        if group and not knob:
            return self.codebase.knobs.get(f"{group[1]}_size")
        return knob

    def _by_definition(self, wish: Wish) -> Ways:
        """Follow a name to what it is assigned, or returns, as far as that leads to knobs."""
        if self.depth == _DEEPEST or wish.is_of_config:
            return []
        pattern = rf"\b{wish.name}(: [^=]*)? = |def {wish.name}\("
        ways: Ways = []
        places = list(self.codebase.places(wish.name, pattern, self.file, most_files=1))
        places.sort(
            key=lambda place: (place[1].lineno > self.line, abs(place[1].lineno - self.line))
        )
        for file, node in places[:_MOST_DEFINITIONS]:
            value = getattr(node.body[-1] if hasattr(node, "body") else node, "value", None)
            if not value or name_in(value) == wish.name:
                continue
            reader = Reader(self.codebase, file.name, node.lineno, self.depth + 1)
            is_a_condition = isinstance(value, ast.BoolOp | ast.Compare | ast.UnaryOp)
            if is_a_condition and wish.compare in (_is_true, does_something):
                ways += reader.of_condition(value, wish.outcome)
            else:
                ways += reader.of_value(value, replace(wish, name=""))
        return [way for way in ways if any(map(_is_settled, way))]


def _is_settled(wish: Wish) -> bool:
    """Say whether it is known what a wish takes."""
    return bool(wish.knob) or wish.is_of_config or wish.is_of_another_vendor
