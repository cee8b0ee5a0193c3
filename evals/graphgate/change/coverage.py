"""Which variants of the twins are likely to run a statement, from coverage recorded on one release.

`ci/record_coverage.py` records it. Statements are known by their words and not by their lines, so
the map holds for other releases as far as their code is the same. It only guides the choice: what
really ran is recorded in each run.

A set of variants is a bit mask. A statement has the mask of the one before it, or of its block's
header, unless the map has an entry for that step. A function always has an entry.
"""

import functools
import operator
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic import BaseModel

from graphgate.change.source import ANY_CALL, Source
from graphgate.change.statements import Statement
from graphgate.common import project

FILE = project.SHIPPED / "configs/coverage.json"
# SGLang's registry says which twin these are for.
_OF_MODELS = ("srt/models/", "srt/multimodal/processors/", "srt/configs/")
Steps = dict[str, int]  # a mask by key


class Candidate(BaseModel, frozen=True):
    suite: str
    variant: str
    seconds: int


class FileCoverage(BaseModel):
    mask: int  # those that called any of its functions
    steps: Steps
    within: dict[str, list[int]]  # by function: all the masks that its statements have


@dataclass(frozen=True)
class Guess:
    likely: int  # the variants that should run it
    others: frozenset[int]  # if they don't: groups of variants that run code near it
    governed: frozenset[int]  # if it is a condition: the groups that run its blocks
    possible: int  # as `likely`; but in a function that is not on record, all that use its file


class Coverage(BaseModel):
    sglang: str
    candidates: list[Candidate]
    files: dict[str, FileCoverage]
    unused: str  # the keys of the files that no variant uses, with spaces between them

    def guesses(self, name: str, source: Source, new_lines: set[int]) -> dict[int, Guess]:
        """For each line of a file. `new_lines` are those that the change wrote."""
        file, guesses = self.files.get(name), dict[int, Guess]()
        masks, nearby = dict[Statement, int](), dict[Statement, frozenset[int]]()
        is_new_file = all(new_lines.intersection(one.words_by_line) for one in source.statements)
        for statement in source.statements:
            function = statement.function
            key = _name_key(function) if function else None
            masks[statement] = _inherited(statement, masks, file.mask) if file else 0
            if file and (step := _step_key(statement)) in file.steps:
                masks[statement] = file.steps[step]
            others = set[int]()
            if file and key in file.steps:
                others = set(file.within.get(key, ()) if masks[statement] else ())
            elif not (is_new_file or (function and function.line in new_lines)):
                others = self._near(name)  # new code needs none, as its callers have changed too
            nearby[statement] = frozenset(others)
        users = file.mask if file else functools.reduce(operator.or_, self._near(name), 0)
        for statement, mask in masks.items():
            function = statement.function
            is_on_record = file and (not function or _name_key(function) in file.steps)
            blocks = [] if statement.defines else statement.body[:1]
            blocks += [statement.after] if blocks and statement.after else []
            governed = frozenset(masks[one] for one in blocks)
            guess = Guess(mask, nearby[statement], governed, mask if is_on_record else users)
            guesses |= dict.fromkeys(statement.words_by_line, guess)
        return guesses

    def callers_of(self, function: str) -> int:
        """The variants that call a function of this name at the top of any file."""
        key, mask = _key(function), 0
        for file in self.files.values():
            mask |= file.steps.get(key, 0)
        return mask

    def _near(self, name: str) -> set[int]:
        """For code that the recorded release did not have."""
        if name in self.files:
            return set(self.files[name].steps.values())
        if _key(name) in self.unused or name.startswith(_OF_MODELS):
            return set()
        folder = PurePosixPath(name).parent
        return {
            one.mask for other, one in self.files.items() if PurePosixPath(other).parent == folder
        }


@functools.cache
def shipped() -> Coverage:
    return Coverage.model_validate_json(FILE.read_bytes())


def of_file(source: Source, recorded: list[set[int]]) -> FileCoverage | None:
    """`recorded` has each candidate's marks. None if no candidate uses the file."""

    def mask_of(marks: list[int]) -> int:
        return sum(1 << index for index, own in enumerate(recorded) if own.issuperset(marks))

    has_functions = any(statement.is_def for statement in source.statements)
    imported = sum(1 << index for index, own in enumerate(recorded) if own)
    if not (whole := mask_of([ANY_CALL]) if has_functions else imported):
        return None
    masks = {statement: mask_of(source.marks(statement)) for statement in source.statements}
    merged, needed, within = Steps(), set(), dict[str, set[int]]()
    for statement, mask in masks.items():
        key = _step_key(statement)
        merged[key] = merged.get(key, 0) | mask  # like statements share a key
        if statement.defines or mask != _inherited(statement, masks, whole):
            needed.add(key)
        if statement.function and mask not in (0, masks[statement.function]):
            within.setdefault(_name_key(statement.function), set()).add(mask)
    steps = {key: mask for key, mask in merged.items() if key in needed}
    return FileCoverage(mask=whole, steps=steps, within={k: sorted(v) for k, v in within.items()})


def keys_of(names: list[str]) -> str:
    return " ".join(map(_key, names))


def _inherited(statement: Statement, masks: dict[Statement, int], of_file: int) -> int:
    if statement.defines:
        return 0
    if not statement.function:
        return of_file
    before = statement.before
    while before and (before.defines or before.is_later_clause):  # these may not have run
        before = before.before
    source = before or statement.parent
    assert source, "a function's statements lie under its `def`"
    return masks[source]


def _step_key(statement: Statement) -> str:
    """Of the way to it, which stays the same if the statement itself is edited."""
    if statement.defines:
        return _name_key(statement.defines)
    if statement.is_later_clause or not (statement.before or statement.parent):
        return _key("at", *_path(statement))
    if statement.before:
        return _key("after", *_path(statement.before))
    assert statement.parent
    return _key("into", *_path(statement.parent))


def _name_key(function: Statement) -> str:
    return _key(*_path(function))


def _path(statement: Statement) -> Iterator[str]:
    """Its words and those of the headers above it. A function or class counts by its name."""
    if statement.parent:
        yield from _path(statement.parent)
    if statement.is_later_clause and statement.before:
        yield from statement.before.words
    is_named = statement.is_def or statement.words[0] == "class"
    yield from [statement.name] if is_named else statement.words


def _key(*words: str) -> str:
    """Without spaces, as releases of Python split an f-string differently."""
    return f"{zlib.crc32(''.join(''.join(words).split()).encode()):08x}"
