"""What is stored of each parser: its format, and what it made of each text in that format."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from graphgate.common import files
from graphgate.engine.forcing import Generation
from graphgate.steps.parsers.formats import CallFormat, ThoughtFormat
from graphgate.store import jsonfiles
from graphgate.store.reference import Reference
from graphgate.store.variant_folder import VariantFolder

Flag = Literal["--reasoning-parser", "--tool-call-parser"]
REASONING: Flag = "--reasoning-parser"
TOOL_CALLS: Flag = "--tool-call-parser"


class Reading(BaseModel, frozen=True):
    """What a client gets from one reply, once it has put the chunks together."""

    error: str = ""
    reasoning: str = ""
    content: str = ""
    calls: tuple[str, ...] = ()  # each as `name({...})`, with sorted keys if it is sound JSON
    finish_reason: str = ""
    call_ids: tuple[str, ...] = ()  # each call's index and id, without the id's random part


class Streamed(BaseModel):
    """One reading of a streamed text, and all the ways to split the text that gave it."""

    splits: list[str]
    reading: Reading


class Trial(BaseModel):
    """One text, and what the server made of it."""

    text: str
    expected: Reading | None = None  # unknown for a text that is cut off, or not well formed
    should_be_allowed: bool | None = None  # by the request's grammar
    is_plain: bool = False  # any parser must get it right
    whole: Reading
    generation: Generation = Generation()
    streams: list[Streamed] = []

    def by_split(self) -> dict[str, Reading]:
        readings: dict[str, Reading] = {}
        for stream in self.streams:
            readings |= dict.fromkeys(stream.splits, stream.reading)
        return readings


class Parser(BaseModel):
    """One entry of a registry. It has no trials if no format was found for it."""

    flag: Flag
    name: str
    source: str  # a digest of its code
    error: str = ""  # why it can't be built
    partner: str | None = None  # the reasoning parser that a tool-call parser is also asked with
    thought_format: ThoughtFormat | None = None
    call_format: CallFormat | None = None
    is_alias: bool = False  # an earlier name has the same class, so this one is asked less
    trials: dict[str, Trial] = {}  # by the name of the case

    @property
    def label(self) -> str:
        return f"{self.flag} {self.name}"


class ParserState(BaseModel):
    """This step's key of state.json."""

    parsers: list[str] | None = None  # the labels of all, once they have been asked


def file_of(variant: VariantFolder) -> Path:
    return variant.path / "parsers.jsonl"


@functools.lru_cache(maxsize=2)
def _read(file: Path, _digest: str) -> dict[str, Parser]:
    """Read a file of some megabytes only once, as each verdict of a run needs it many times."""
    return {parser.label: parser for parser in jsonfiles.lines(Parser, file)}


@dataclass(frozen=True)
class AllParsers:
    """Every parser of one build, by label."""

    by_label: dict[str, Parser]

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None:
        """Read them. Return None unless each one that the server had is there."""
        listed = variant.read(ParserState).parsers
        file = file_of(variant)
        if not (listed and file.is_file()):
            return None
        stored = _read(file, files.digest([file]))
        if set(listed) != set(stored):
            return None
        return cls(stored)

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> None:
        """Return nothing, as a reference keeps nothing of parsers."""
