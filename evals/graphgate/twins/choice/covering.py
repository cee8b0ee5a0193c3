"""Finds cheap variants that meet a list of needs."""

from collections.abc import Iterable
from dataclasses import dataclass

from graphgate.change.reach.record import Candidate, Candidates
from graphgate.twins.choice.catalogue import Catalogue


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

    Each usual variant that meets a need is chosen, though one would do: a line that the plain
    server runs may go wrong only under the graph. If it meets no need, they all are.
    """
    candidates = catalogue.candidates_of(suite)
    chosen = []
    for candidate in candidates:
        if candidate in catalogue.usual and _count_met(needs, candidate):
            chosen.append(candidate)
    while True:
        addition = best(catalogue, unmet(needs, chosen), candidates)
        if not addition:
            break
        chosen.append(addition)
    if not chosen:
        return catalogue.usual_variants(suite)
    return [candidate.variant for candidate in chosen]
