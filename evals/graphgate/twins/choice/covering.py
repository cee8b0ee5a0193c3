"""Finds cheap variants that meet a list of needs."""

from collections.abc import Iterable
from dataclasses import dataclass

from graphgate.change.reach.record import Candidate, Candidates
from graphgate.twins.choice.catalogue import Catalogue

# These turn text into tokens and back, in processes that have no graph.
_BEFORE_THE_SCHEDULER = (
    "srt/entrypoints/",
    "srt/function_call/",
    "srt/parser/",
    "srt/managers/tokenizer_",
    "srt/managers/detokenizer_",
)


@dataclass(frozen=True)
class Need:
    """Some changed code in this file calls for one of these variants, and any would do."""

    file: str
    any_of: Candidates


def unmet(needs: Iterable[Need], chosen: Iterable[Candidate]) -> list[Need]:
    """Keep the needs that some variant could meet, and that none of the chosen ones does."""
    chosen = frozenset(chosen)
    left = []
    for need in needs:
        if need.any_of and need.any_of.isdisjoint(chosen):
            left.append(need)
    return left


def _count_met(needs: list[Need], candidate: Candidate) -> int:
    count = 0
    for need in needs:
        if candidate in need.any_of:
            count += 1
    return count


def best(catalogue: Catalogue, needs: list[Need], among: list[Candidate]) -> Candidate | None:
    """Return the first of those that meet the most needs for their cost, if any meets one."""
    leader = None
    leaders_worth = 0.0
    for candidate in among:
        worth = _count_met(needs, candidate) / catalogue.cost(candidate)
        if worth > leaders_worth:
            leader = candidate
            leaders_worth = worth
    return leader


def variants_for(catalogue: Catalogue, suite: str, needs: list[Need]) -> list[str]:
    """Choose the variants of one suite that meet as many of these needs as it can.

    A line can run where it does nothing, so the cheapest variant that runs it may not be enough.
    `_is_chosen_anyway` and `_widest` say what is added. If none meets a need, the usual ones run.
    """
    candidates = catalogue.candidates_of(suite)
    chosen = []
    for candidate in candidates:
        if any(_is_chosen_anyway(catalogue, candidate, need) for need in needs):
            chosen.append(candidate)
    while True:
        needs_left = unmet(needs, chosen)
        addition = best(catalogue, needs_left, candidates)
        if not addition:
            break
        chosen.append(_widest(catalogue, addition, needs_left))
    if not chosen:
        return catalogue.usual_variants(suite)
    return [candidate.variant for candidate in chosen]


def _is_chosen_anyway(catalogue: Catalogue, candidate: Candidate, need: Need) -> bool:
    """Say whether a variant is chosen for a need even if another meets it too.

    Each usual one is, as a line that the plain server runs may go wrong only under the graph. So is
    the one with the model's own draft, for a file that has code for speculation: a buffer's size,
    say, is set on any server, and is too small only for drafts.
    """
    if candidate not in need.any_of or candidate in catalogue.rehearsed:
        return False
    if candidate in catalogue.usual:
        is_baseline = candidate.variant == catalogue.suites[candidate.suite].baseline
        return is_baseline or not need.file.startswith(_BEFORE_THE_SCHEDULER)
    if not catalogue.uses_its_draft(candidate):
        return False
    usual = catalogue.usual.intersection(catalogue.candidates_of(candidate.suite))
    for group in catalogue.reach.groups_in_file(need.file):
        if candidate in group and group.isdisjoint(usual):
            return True
    return False


def _widest(catalogue: Catalogue, candidate: Candidate, needs: list[Need]) -> Candidate:
    """Swap a variant of several ranks for its suite's widest that meets the same needs.

    A line that takes several ranks passes data between them, and may do no harm in a group of one.
    Attention DP 2 on two ranks has such groups, and on four it has none.
    """
    if catalogue.cost(candidate) == 1:
        return candidate
    met = [need for need in needs if candidate in need.any_of]
    widest = candidate
    for other in catalogue.candidates_of(candidate.suite):
        if _count_met(met, other) == len(met) and catalogue.cost(other) > catalogue.cost(widest):
            widest = other
    return widest
