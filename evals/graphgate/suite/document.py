"""YAML that remembers its line numbers and never reinterprets what was written.

Only `true`, `false`, `null` and decimal numbers have a type. `no`, `off` and `010` stay text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from graphgate.common import files
from graphgate.errors import InputError, Place, Problem

MAX_BYTES = 1_000_000
MAX_NODES = 100_000  # counted after aliases are expanded
MAX_DEPTH = 32

Keys = tuple[str | int, ...]  # the way from the top of a document to one of its values
Spelling = Callable[[Keys, str], str]  # gives the usual form of a key in the mapping at some keys


class WrittenFloat(float):
    """A number that still knows its spelling, so that `1e3` reaches a flag as `1e3`."""

    text: str

    def __new__(cls, text: str) -> "WrittenFloat":
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text


class BareSwitch(str):
    """An unquoted yes, no, on or off: text here, but a boolean to other YAML readers."""


@dataclass
class Document:
    """A YAML mapping, and the place of every key in it."""

    data: dict[str, Any]
    places: dict[Keys, Place]
    problems: list[Problem] = field(default_factory=list)

    def place(self, *keys: str | int) -> Place:
        """Return the place of these keys, or of the nearest mapping around them."""
        longest_first = [keys[:length] for length in range(len(keys), -1, -1)]
        return next(self.places[prefix] for prefix in longest_first if prefix in self.places)

    def places_moved(self, at: Keys, to: Keys = ()) -> dict[Keys, Place]:
        """Return the places of all that is written under `at`, as if it stood under `to`."""
        moved = {}
        for keys, place in self.places.items():
            if keys[: len(at)] == at:
                moved[to + keys[len(at) :]] = place
        return moved

    def over(self, base: "Document") -> "Document":
        """Return this document laid over the one that it extends."""
        places = base.places | self.places
        return Document(merge(base.data, self.data), places, base.problems + self.problems)


def merge(base: dict[str, Any], over: dict[str, Any], within: Keys = ()) -> dict[str, Any]:
    """Lay one mapping over another, at every depth. `within` is where both lie in a document."""
    merged = base | over
    holds_variants_or_evals = within[-1:] in (("variants",), ("evals",))
    holds_flags = within[-1:] == ("args",)
    for key in base.keys() & over.keys():
        # A null that is left among an eval's keys takes that field out of its requests.
        undoes_a_key = is_evals(within[:-1]) and base[key] is not None
        if over[key] is None and (undoes_a_key or holds_variants_or_evals):
            del merged[key]
        # A flag's JSON value is one value, and is replaced whole.
        if not holds_flags and isinstance(base[key], dict) and isinstance(over[key], dict):
            merged[key] = merge(base[key], over[key], (*within, key))
    return merged


def without_nulls(mapping: dict[str, Any] | None) -> dict[str, Any]:
    """Drop the keys that are `null`, which only says that an inherited value is removed."""
    return {key: value for key, value in (mapping or {}).items() if value is not None}


def is_evals(keys: Keys) -> bool:
    """Say whether these keys lead to the suite's `evals`, or to a variant's."""
    if keys[:1] == ("variants",):
        return keys[2:] == ("evals",)
    return keys == ("evals",)


def read(path: Path, spelling: Spelling = lambda _, key: key) -> Document:
    """Read a file. `spelling` gives each key's usual form, in which duplicates are found too."""
    try:
        with files.open_text(path) as file:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(Problem(f"is over the limit of {MAX_BYTES:,} bytes", Place(path)))
            text = file.read()
    except UnicodeError as error:
        raise files.not_text(path) from error
    return parse(text, path, spelling)


def parse(text: str, path: Path, spelling: Spelling) -> Document:
    """Parse the text of the file at `path`. Raises InputError unless it is a YAML mapping."""
    try:
        no_break_space = re.search(r"^ *(?:[\w-]+:)?\xa0", text, re.MULTILINE)
        if no_break_space:
            place = Place(path, text.count("\n", 0, no_break_space.end()) + 1)
            raise InputError(Problem("has a no-break space", place, "type a plain space there"))
        root = yaml.compose(text, yaml.BaseLoader)
    except RecursionError as error:
        raise InputError(Problem(f"nests deeper than {MAX_DEPTH} levels", Place(path))) from error
    except yaml.YAMLError as error:
        raise InputError(_syntax_problem(path, text, error)) from error
    if not isinstance(root, yaml.MappingNode):
        message = "should hold keys and values, such as `model: ...`"
        raise InputError(Problem(message, Place(path, 1)))
    builder = _Builder(path, spelling)
    return Document(builder.build(root, ()), builder.places, builder.problems)


def _syntax_problem(path: Path, text: str, error: yaml.YAMLError) -> Problem:
    """Turn PyYAML's error into a problem with a line."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return Problem(f"is not valid YAML: {str(error).splitlines()[0]}", Place(path, line))
    place = Place(path, error.problem_mark.line + 1)
    if text[error.problem_mark.index :].startswith("\t"):
        return Problem("has a tab, which YAML does not allow here", place, "indent with spaces")
    return Problem(f"is not valid YAML: {error.problem}", place)


class _Builder:
    """Turns YAML's nodes into plain data, and notes places and problems on the way."""

    def __init__(self, path: Path, spelling: Spelling) -> None:
        self.path = path
        self.spelling = spelling
        self.places: dict[Keys, Place] = {(): Place(path, 1)}
        self.problems: list[Problem] = []
        self.nodes = 0

    def build(self, node: yaml.Node, keys: Keys, depth: int = 0) -> Any:
        """Return the value of the node that stands at `keys`."""
        self.nodes += 1
        if self.nodes > MAX_NODES or depth > MAX_DEPTH:
            limit = f"{MAX_NODES:,} values or {MAX_DEPTH} levels"
            raise InputError(Problem(f"expands past the limit of {limit}", self._place(node)))
        if node.tag.rpartition(":")[2] not in ("str", "seq", "map"):
            message = f"has the tag {node.tag}"
            raise InputError(Problem(message, self._place(node), "remove the tag"))
        if isinstance(node, yaml.ScalarNode):
            if node.style:  # it is quoted, or a block of text
                return node.value
            return _plain(node.value)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self.places[(*keys, index)] = self._place(item)
            return [self.build(item, (*keys, i), depth + 1) for i, item in enumerate(node.value)]
        return self._mapping(node, keys, depth)

    def _mapping(self, node: yaml.Node, keys: Keys, depth: int) -> dict[str, Any]:
        """Build a mapping. What is written in it wins over what `<<` merges into it."""
        merged: dict[str, Any] = {}
        written: dict[str, Any] = {}
        merges_first = sorted(node.value, key=lambda pair: pair[0].value != "<<")
        for key_node, value_node in merges_first:
            place = self._place(key_node)
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError(Problem("has a key that is not plain text", place))
            if key_node.value == "<<":
                merged = self._merged_in(value_node, keys, depth, place) | merged
                continue
            key = self.spelling(keys, key_node.value)
            if key in written:
                message = f"duplicate key `{key}`, first on line {self.places[(*keys, key)].line}"
                self.problems.append(Problem(message, place, "keep one of the two"))
            is_empty = value_node.value == ""
            if keys[-1:] == ("args",) and is_empty and not value_node.style:
                fix = "write true for a bare flag, or null to remove an inherited one"
                self.problems.append(Problem(f"`{key}` has no value", place, fix))
            self.places[(*keys, key)] = place
            written[key] = self.build(value_node, (*keys, key), depth + 1)
            if is_empty and (keys == ("variants",) or is_evals(keys)):
                written[key] = {}  # only a `null` in so many words removes an inherited one
        return merged | written

    def _merged_in(self, node: yaml.Node, keys: Keys, depth: int, place: Place) -> dict[str, Any]:
        """Build the value of a `<<`: a mapping, or a list of mappings in which the first wins."""
        sources = node.value if isinstance(node, yaml.SequenceNode) else [node]
        merged: dict[str, Any] = {}
        for source in sources:
            if not isinstance(source, yaml.MappingNode):
                raise InputError(Problem("`<<` takes a mapping", place))
            merged = self.build(source, keys, depth + 1) | merged
        return merged

    def _place(self, node: yaml.Node) -> Place:
        return Place(self.path, node.start_mark.line + 1)


def _plain(text: str) -> Any:
    """Return the value of a scalar that is written without quotes."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.lower() in ("", "~", "null"):
        return None
    if text.lower() in ("yes", "no", "on", "off"):
        return BareSwitch(text)
    if re.fullmatch(r"0|-?[1-9][0-9]{0,30}", text):
        return int(text)
    if re.fullmatch(r"-?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)", text):
        return WrittenFloat(text)
    return text


def read_extended(
    source: Path | Document,
    find: Callable[[str, Place], Path | Document],
    spelling: Spelling = lambda _, key: key,
    seen: tuple[Path, ...] = (),
) -> Document:
    """Return a file or a document, laid over whatever its top-level `extends` names.

    `find` looks that name up. `seen` has the files on the way here, so that a cycle is noticed.
    """
    if isinstance(source, Path):
        seen = (*seen, source.resolve())
        source = read(source, spelling)
    parent = source.data.pop("extends", None)
    if parent is None:
        return source
    place = source.place("extends")
    base = find(str(parent), place)
    if isinstance(base, Path) and base.resolve() in seen:
        loop = " -> ".join(file.name for file in (*seen, base))
        raise InputError(Problem(f"`extends` forms a cycle: {loop}", place))
    return source.over(read_extended(base, find, spelling, seen))
