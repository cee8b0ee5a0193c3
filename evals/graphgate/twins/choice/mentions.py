"""Guesses from a change's words under which settings it matters.

A line can run and still do nothing, so the records of reach are not enough. The strategies ask
three questions here, and know nothing of how they are answered: `needs`, `further_variants` and
`config_keys`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from graphgate.change.reach.record import Candidate, Candidates
from graphgate.change.statements import Statement
from graphgate.common import diff
from graphgate.twins.choice import words
from graphgate.twins.choice.catalogue import AS_CUDA, Catalogue
from graphgate.twins.choice.covering import Need
from graphgate.twins.choice.survey import FileSurvey

_STEMS_OF_A_BOS = ("bos", "specials", "add_special_tokens")
_STEMS_OF_A_SCHEME = ("scale", "scales", "descale", "quant", "zp", "qzeros")


@dataclass(frozen=True)
class _Mention:
    """A name in or above a changed line, which means something else on some variants."""

    file: str
    name: str
    variants: Candidates  # those on which it does
    possible: Candidates  # those that may run the line


@dataclass(frozen=True)
class Mentions:
    """The variants that a change mentions.

    It may name one, a flag of one, a function that only they call, or what only they find true.
    """

    _catalogue: Catalogue
    _mentions: tuple[_Mention, ...]

    @classmethod
    def in_files(cls, files: list[FileSurvey], catalogue: Catalogue) -> "Mentions":
        """Read the statements that a change wrote or took out."""
        stems = _variants_by_stem(catalogue)
        mentions = []
        for file in files:
            guards = _variants_by_guard(file)
            for statement, forecast in file.touched.items():
                for name, variants in _mentioned_by(statement, stems, guards, catalogue):
                    cheap = variants - catalogue.rehearsed
                    if cheap:
                        mentions.append(_Mention(file.name, name, cheap, forecast.possible))
        return cls(catalogue, tuple(mentions))

    def needs(self) -> list[Need]:
        """Return what the mentions call for among the variants that have a record."""
        needs = []
        for mention in self._mentions:
            needs.append(Need(mention.file, mention.variants & mention.possible))
        return needs

    def further_variants(self, suite: str, chosen: list[str], file: str | None) -> dict[str, str]:
        """Return the optional variants of a suite that the change mentions, each with the name.

        Those with a record were chosen already, by `needs`. Most twins' optional variants have
        none, and are found by the name of one that has. If the suite's twin is a new one, `file`
        is the one that it was chosen for.
        """
        recorded = self._catalogue.candidates_of(suite)
        wanted: dict[str, str] = {}
        for mention in self._mentions:
            if mention.file != file and mention.possible.isdisjoint(recorded):
                continue
            fitting = self._optional_namesakes(mention.variants, suite)
            at_hand = [name for name in fitting if name in chosen or name in wanted]
            unrecorded = [name for name in fitting if Candidate(suite, name) not in recorded]
            if at_hand:
                wanted.setdefault(at_hand[0], mention.name)
            elif unrecorded:
                wanted[unrecorded[0]] = mention.name
        return wanted

    def config_keys(self, file: FileSurvey, lines_left: list[int]) -> list[str]:
        """Return the names that may be keys of a config on which a file's change depends.

        First come those in or above the lines that have not run, and then those in any others.
        """
        names = []
        for statement in file.statements_on(lines_left):
            names += words.names_around(statement)
        for statement in file.touched:
            names += words.names(statement)
        return list(dict.fromkeys(names))

    def _optional_namesakes(self, variants: Candidates, suite: str) -> list[str]:
        """Name a suite's variants that are called as these are, or none if a usual one is."""
        of_suite = self._catalogue.suites[suite].variants
        names = []
        for candidate in self._catalogue.candidates:
            # Another twin may need stand-ins that a GPU's further variants lack.
            suits_any_twin = (
                candidate not in self._catalogue.as_cuda or candidate.variant == AS_CUDA
            )
            if candidate in variants and candidate.variant in of_suite and suits_any_twin:
                if not of_suite[candidate.variant].optional:
                    return []
                names.append(candidate.variant)
        return names


def _mentioned_by(
    statement: Statement,
    stems: dict[str, Candidates],
    guards: dict[str, Candidates],
    catalogue: Catalogue,
) -> Iterator[tuple[str, Candidates]]:
    """Yield each function that a statement calls and each name around it, with its variants."""
    for name in words.called(statement):
        yield name, catalogue.reach.callers_of(name)
    for name in words.names(statement):
        if name in guards:
            yield name, guards[name]
    for name in words.names_around(statement):
        for stem, variants in stems.items():
            if words.has_stem(name, stem):
                yield name, variants


def _variants_by_guard(file: FileSurvey) -> dict[str, Candidates]:
    """For each name in a file's conditions, return the variants that run any of their blocks.

    A line that sets `is_bigram` runs on every server, and matters where `if is_bigram` holds. A
    common name is in some condition that holds for all variants, and so calls for no other.
    """
    by_name: dict[str, Candidates] = {}
    for condition, runners in file.conditions.items():
        for name in words.attributes(condition):
            by_name[name] = by_name.get(name, frozenset()) | runners
    return by_name


def _variants_by_stem(catalogue: Catalogue) -> dict[str, Candidates]:
    """For each flag's stem, return the variants that set that flag unlike their baseline.

    The name of an optional variant, such as `eagle`, is a stem too. So are the words for a BOS,
    where the twin's tokenizer adds one, and those for scales, where it is quantised.
    """
    by_stem: dict[str, Candidates] = {}
    for candidate in catalogue.candidates:
        suite = catalogue.suites[candidate.suite]
        flags = catalogue.variant(candidate).args
        stems = []
        if catalogue.variant(candidate).optional and candidate not in catalogue.brief:
            stems += words.stems(candidate.variant, None)
        family = catalogue.family_of(candidate)
        if family.adds_bos or not family.image:
            stems += _STEMS_OF_A_BOS
        if catalogue.served_by(candidate).scheme:
            stems += _STEMS_OF_A_SCHEME
        for flag in diff.changes(suite.variants[suite.baseline].args, flags):
            if flag != "device":  # every other line has that word
                stems += words.stems(flag, flags.get(flag))
        for stem in stems:
            by_stem[stem] = by_stem.get(stem, frozenset()) | {candidate}
    return by_stem
