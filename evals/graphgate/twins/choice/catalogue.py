"""The variants of the shipped twins that can be chosen for a change, and what each one costs."""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from graphgate.change.reach import folder
from graphgate.change.reach.index import ReachIndex
from graphgate.change.reach.record import Candidate, Candidates
from graphgate.engine.settings import Settings
from graphgate.suite import layout
from graphgate.suite.load import Suite, Variant
from graphgate.twins import devices, families
from graphgate.twins.shipped import ANY_TWIN, shipped_suite
from graphgate.twins.twin import Twin

FIRST_SUITE = "cpu-qwen3-vl"  # it is preferred where others would do as well
AS_CUDA = "cuda"  # the variant of every twin that takes a GPU's branches
_OF_A_BOS = re.compile(r"(^|_)(bos|specials|add_special_tokens)($|_)")


@dataclass(frozen=True)
class Catalogue:
    """The variants whose reach is on record, and their suites."""

    reach: ReachIndex
    suites: dict[str, Suite]  # in order of preference, and with ANY_TWIN
    too_new: Candidates = frozenset()  # for the builds at hand, so that they are never chosen

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The variants that have a record, in order of preference."""
        candidates = []
        for name, suite in self.suites.items():
            for variant in suite.variants:
                candidate = Candidate(name, variant)
                if candidate in self.reach.candidates and candidate not in self.too_new:
                    candidates.append(candidate)
        return candidates

    @cached_property
    def rehearsed(self) -> Candidates:
        """The candidates of GPU suites, which run under --twin. They are the last resort."""
        return frozenset(each for each in self.candidates if is_rehearsed(self.suites[each.suite]))

    @cached_property
    def usual(self) -> Candidates:
        """The candidates that a twin's suite runs unasked, such as `eager` and `bcg`."""
        return self._those(lambda variant: not variant.optional) - self.rehearsed

    @cached_property
    def as_cuda(self) -> Candidates:
        """The candidates that show SGLang a GPU. They are slower than the others."""
        shown_a_gpu = set()
        for candidate in self.candidates:
            settings = Settings(self.variant(candidate).args)
            if devices.shown_to(self.served_by(candidate), settings) == devices.CUDA:
                shown_a_gpu.add(candidate)
        return frozenset(shown_a_gpu)

    @cached_property
    def brief(self) -> Candidates:
        """Those of `as_cuda` that are there for a few files, and ask fewer probes than a twin's."""
        usual_probes = set(self.suites[ANY_TWIN].spec.probes or ())
        brief = set()
        for candidate in self.as_cuda:
            if not usual_probes.issubset(self.suites[candidate.suite].spec.probes or ()):
                brief.add(candidate)
        return frozenset(brief)

    def preferred(self, among: Candidates) -> Candidates:
        """Keep the plain CPU servers, or else those that ask every probe, or else all."""
        return (among - self.as_cuda) or (among - self.brief) or among

    @cached_property
    def on_loopback(self) -> Candidates:
        """The candidates that open no port to the network."""
        return self._those(is_one_server)

    def _those(self, is_wanted: Callable[[Variant], bool]) -> Candidates:
        wanted = set()
        for candidate in self.candidates:
            if is_wanted(self.variant(candidate)):
                wanted.add(candidate)
        return frozenset(wanted)

    def variant(self, candidate: Candidate) -> Variant:
        return self.suites[candidate.suite].variants[candidate.variant]

    def candidates_of(self, suite: str) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.suite == suite]

    def usual_variants(self, suite: str) -> list[str]:
        """Name the variants that a suite runs unasked, whether or not they have a record."""
        names = []
        for name, variant in self.suites[suite].variants.items():
            if not variant.optional:
                names.append(name)
        return names

    def twin_of(self, suite: str) -> Twin:
        return Twin.standing_for(self.suites[suite].spec.model)

    def suite_of(self, twin: Twin) -> str | None:
        """Name this twin's own suite, if it has one on record."""
        for candidate in self.candidates:
            if candidate not in self.rehearsed and self.twin_of(candidate.suite) == twin:
                return candidate.suite
        return None

    def sole_guards(self, file: str) -> list[Candidate]:
        """List the optional variants whose `guards` match a file that their usual ones' don't."""
        guarding = []
        for candidate in self.candidates:
            if candidate not in self.rehearsed and self.variant(candidate).guards_any([file]):
                guarding.append(candidate)
        usually_guarded = {candidate.suite for candidate in self.usual.intersection(guarding)}
        return [candidate for candidate in guarding if candidate.suite not in usually_guarded]

    def made_for(self, name: str) -> Candidates:
        """Return the variants that have a name in a flag's JSON, or a tokenizer that heeds it."""
        if not _OF_A_BOS.search(name):
            return self._those(lambda variant: f'"{name}":' in str(list(variant.args.values())))
        with_a_bos = set()
        for candidate in self.candidates:
            family = self.family_of(candidate)
            if family.adds_bos or not (family.image or family.layout):
                with_a_bos.add(candidate)
        return frozenset(with_a_bos)

    def uses_its_draft(self, candidate: Candidate) -> bool:
        """Say whether this is the variant for its model's own draft, which it is named after."""
        return candidate.variant == self.family_of(candidate).draft.lower()

    def family_of(self, candidate: Candidate) -> families.Family:
        return families.of(self.served_by(candidate).model_type)

    def served_by(self, candidate: Candidate) -> Twin:
        """Return a variant's twin, which need not be its suite's."""
        return Twin.standing_for(self.suites[candidate.suite].of(candidate.variant).spec.model)

    def cost(self, candidate: Candidate) -> int:
        """Count its ranks, over all its servers. Each one loads SGLang and answers every probe."""
        args = self.variant(candidate).args
        ranks = 0
        for role in layout.servers(args):
            ranks += Settings(layout.plain(args, role)).ranks
        return ranks


@functools.cache
def shipped() -> Catalogue:
    """Read the shipped records and their suites."""
    reach = ReachIndex(folder.SHIPPED.read_all())
    names = {ANY_TWIN}
    for candidate in reach.candidates:
        names.add(candidate.suite)
    return Catalogue(reach, {name: shipped_suite(name) for name in in_order(names)})


def in_order(suites: Iterable[str]) -> list[str]:
    """Put the names of some suites in order of preference."""
    return sorted(suites, key=lambda name: (name != FIRST_SUITE, name))


def is_rehearsed(suite: Suite) -> bool:
    """Say whether a suite names a real model, so that only --twin gives it a twin."""
    return not Twin.named(suite.spec.model)


def is_one_server(variant: Variant) -> bool:
    """Say whether a variant has one server on one node. Any other listens on every interface."""
    return layout.servers(variant.args) == [None] and layout.nodes(variant.args, None) == 1
