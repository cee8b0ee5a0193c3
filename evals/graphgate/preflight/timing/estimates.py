"""The time that each variant is expected to take, and that they take together."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphgate.engine.builds import Build
from graphgate.plan import sharing
from graphgate.plan.outline import Outline
from graphgate.preflight.timing import speeds, work
from graphgate.preflight.timing.earlier_runs import EarlierRuns, Measurement
from graphgate.preflight.timing.work import Work

_NO_BASIS = "none, as we have no figures for this kind of server. A finished run in runs/ gives one"


@dataclass(frozen=True)
class Estimate:
    """One variant's time, from its launch to its last answer."""

    work: Work
    basis: str  # completes "Basis: ..."
    seconds: float | None = None  # None where there is no basis
    is_measured: bool = False
    at_the_caps: float | None = None  # the seconds if every reply ran to its cap


@dataclass(frozen=True)
class Total:
    """The time of several variants. One that has no estimate counts for nothing."""

    seconds: float
    how: str  # such as "one after another"


class Estimates:
    """Estimates the variants of one outline, each of them once."""

    def __init__(self, outline: Outline, earlier: EarlierRuns | None = None) -> None:
        self.outline = outline
        self.earlier = earlier or EarlierRuns(outline)
        self._by_variant: dict[str, Estimate] = {}

    def of(self, name: str) -> Estimate:
        """Return a variant's estimate: from an earlier run if there is one, or else modelled."""
        if name not in self._by_variant:
            self._by_variant[name] = self._estimate(name)
        return self._by_variant[name]

    def total(self, names: Sequence[str]) -> Total:
        """Add up a run of these variants, as it would be scheduled."""
        ours = self._on_one_build(names)
        compared = [name for name in names if name in self.outline.compared]
        if not (compared and isinstance(self.outline.builds.against, Build)):
            return ours
        seconds = ours.seconds + self._on_one_build(compared).seconds
        return Total(seconds, f"{ours.how}, and on the other build too unless that is cached")

    def bases(self, names: Sequence[str]) -> list[str]:
        """Give each basis of these variants' estimates once, as a sentence."""
        names_by_basis: dict[str, list[str]] = {}
        for name in names:
            names_by_basis.setdefault(self.of(name).basis, []).append(name)
        if len(names_by_basis) == 1:
            return [f"Basis: {basis}." for basis in names_by_basis]
        return [f"Basis for {', '.join(its)}: {basis}." for basis, its in names_by_basis.items()]

    def _estimate(self, name: str) -> Estimate:
        part = self.outline.of(name)
        variant = part.suite.variants[name]
        asked = work.of(part, variant)
        speed = speeds.of(part, variant)
        with_other_counts: Measurement | None = None
        for measured in self.earlier.measurements(part, variant):
            if asked.with_questions(measured.questions) == asked:
                basis = f"measured in {measured.folder}"
                return Estimate(asked, basis, measured.seconds, is_measured=True)
            with_other_counts = with_other_counts or measured
        if with_other_counts:
            return _scaled(with_other_counts, asked, speed)
        if not speed:
            return Estimate(asked, _NO_BASIS)
        at_the_caps = speed.seconds(asked, at_the_caps=True)
        return Estimate(asked, speed.in_words, speed.seconds(asked), at_the_caps=at_the_caps)

    def _on_one_build(self, names: Sequence[str]) -> Total:
        seconds = {name: self.of(name).seconds or 0 for name in names}
        if self.outline.slurm is not None:
            longest = max(seconds.values(), default=0)
            return Total(longest, "as Slurm jobs that all start at once")
        shares = sharing.shares(self.outline, names)
        room = shares.pool().room
        if not room:
            return Total(sum(seconds.values()), "one after another")
        kind = "cores" if shares.cores else "idle GPUs"
        return Total(_side_by_side(seconds, shares.needs, room), f"sharing {room} {kind}")


def _scaled(measured: Measurement, asked: Work, speed: speeds.Speed | None) -> Estimate:
    """Scale a measurement to today's numbers of questions: as the model does, or by requests."""
    counts = {}
    for name, of_eval in asked.evals.items():
        counts[name] = of_eval.questions or measured.questions[name]
    now = asked.with_questions(counts)
    then = asked.with_questions(measured.questions)
    if now == then:
        basis = f"measured in {measured.folder}, if the data has not changed since"
        return Estimate(asked, basis, measured.seconds, is_measured=True)
    basis = f"an estimate, scaled from {measured.folder}, which had other numbers of questions"
    ratio = now.requests / then.requests
    if speed:
        ratio = speed.seconds(now) / speed.seconds(then)
    return Estimate(asked, basis, measured.seconds * ratio)


def _side_by_side(seconds: dict[str, float], needs: dict[str, int], room: int) -> float:
    """Return when the last variant ends, if each starts in its turn as soon as it has room."""
    free_at = [0.0] * room  # for each GPU or core, the earliest first
    for name, its_seconds in seconds.items():
        need = needs[name]
        start = free_at[need - 1]
        free_at = sorted(free_at[need:] + [start + its_seconds] * need)
    return max(free_at)
