"""The records of result.json. docs/reference/results.md describes each field.

A field with `exclude=True` is not stored. The judge sets it, so a result that was read back from
a file has only its default.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, SerializeAsAny, model_validator

from graphgate.engine.memory_log import MemoryReport
from graphgate.store.records import AboutRun, Gated

# A run is only ever pass, fail or error, and so is a variant that it launched. A rehearsal may skip
# a variant, and a variant's parts may warn or be skipped.
Verdict = Literal["pass", "warn", "skip", "fail", "error"]
RANKING: tuple[Verdict, ...] = ("fail", "error", "warn", "pass", "skip")  # the gravest first
# For a pull request, where a run that only left a part untested must not look like an error.
Standing = Literal["fail", "error", "untested", "pass"]  # the gravest first
Role = Literal["baseline", "reference", "build", "oracle"]  # of a side that is compared with
Origin = Literal["brought", "inherited", "fixed"]  # what the change did to a variant's fault

EXIT_CODES = {"pass": 0, "fail": 1, "error": 3}
ANSWERS = "answers"  # the aspect of most findings: what the model computes
_SAME_SIZE = {"rel_tol": 0.02, "abs_tol": 0.001}  # two launches measure one fault a little apart


class ProbeRequest(BaseModel, frozen=True):
    """The probe request that shows a finding."""

    scene: str
    case: str
    index: int | None = None  # None if it takes the whole scene to show it


class Finding(BaseModel):
    """One thing that a judge found. reports/findings/ has the words for each kind.

    `facts` fill in those words, and nothing else may depend on them. What other code needs to
    know of a finding has a field of its own.
    """

    verdict: Verdict | Literal["note"]
    kind: str
    facts: dict[str, Any] = {}
    side: Role | None = Field(None, exclude=True)  # that it was found beside, if any
    # What it finds wrong with the replies. A fault in one aspect excuses no difference in another.
    aspect: str = Field(ANSWERS, exclude=True)
    request: ProbeRequest | None = Field(None, exclude=True)
    # What was measured, and varies a little from launch to launch, such as a drift.
    sizes: tuple[float, ...] = Field((), exclude=True)
    # What was seen, and is just the same wherever the fault is, such as a count or a wrong reply.
    symptom: tuple[object, ...] = Field((), exclude=True)
    # The smallest loss of score that this comparison would have shown 95% of the time.
    visible_loss: float | None = Field(None, exclude=True)
    is_known_gap: bool = Field(False, exclude=True)  # SGLang is known to have this fault
    is_inherited: bool = Field(False, exclude=True)  # the other build has the same fault
    is_unfinished: bool = Field(False, exclude=True)  # evidence is missing, as it was never asked
    # It is only a difference from the side, which can't tell which of the two is wrong.
    may_be_either_side: bool = Field(False, exclude=True)

    def is_same_fault(self, other: "Finding") -> bool:
        """Say whether the other finding shows the same fault: alike in kind, place and size.

        A finding with no `sizes` and no `symptom` is the same as no other, as it could hide a
        worse fault.
        """
        if not (self.sizes or self.symptom):
            return False
        if self._identity() != other._identity():
            return False
        for ours, theirs in zip(self.sizes, other.sizes, strict=True):
            if not math.isclose(ours, theirs, **_SAME_SIZE):
                return False
        return True

    def _identity(self) -> tuple[object, ...]:
        """Return all that two findings of one fault must have exactly in common."""
        place = (self.side, self.aspect, self.request)
        return (self.verdict, self.kind, place, self.symptom, len(self.sizes))


def finding(verdict: Verdict | Literal["note"], kind: str, **facts: Any) -> Finding:
    """Make a finding that has only words."""
    return Finding(verdict=verdict, kind=kind, facts=facts)


def gravest(parts: Iterable["Finding | Check"]) -> Verdict:
    """Return the gravest of these verdicts, or `skip` if there is none.

    A fail outranks an error, as it is a verdict, and an error is the lack of one.
    """
    verdicts = {part.verdict for part in parts}
    for verdict in RANKING:
        if verdict in verdicts:
            return verdict
    return "skip"


def overall(parts: Iterable["Finding | Check"]) -> Verdict:
    """Return the verdict of a variant or a run that has these parts."""
    verdict = gravest(parts)
    if verdict in ("fail", "error"):
        return verdict
    return "pass"


class Check(BaseModel):
    """Anything that has a verdict: one check, a variant or a run."""

    verdict: Verdict
    reason: str = ""  # the findings in words; only the reports fill it in
    findings: list[Finding] = []
    on_images: bool | None = None  # whether what it asked has images, if it asked anything

    @classmethod
    def of(cls, *findings: Finding, **fields: Any) -> Self:
        """Make a check that has the gravest verdict of these findings."""
        return cls(verdict=gravest(findings), findings=list(findings), **fields)

    def first(self, verdict: Verdict) -> Finding | None:
        """Return its first finding with this verdict. Those of its parts do not count."""
        for candidate in self.findings:
            if candidate.verdict == verdict:
                return candidate
        return None


class ImageLoad(BaseModel):
    """One phase of the largest-image check."""

    phase: str
    outcome: Literal["ok", "out of memory", "died", "refused", "timeout", "failed"]
    detail: str = ""
    prompt_tokens: int = 0


class Headroom(BaseModel):
    """What the largest-image check sent, and how much memory that left."""

    size: tuple[int, int]
    tokens: int | None  # as worked out from the processor's limit
    loads: list[ImageLoad] = []
    source: Literal["NVML", "RSS"] | None = None  # None where it can't be read from here
    total_bytes: int | None = None
    start_bytes: int | None = None  # in use before the first image, on the fullest device
    peak_bytes: int | None = None
    least_free_bytes: int | None = None


class Group(BaseModel):
    """A comparison on the questions of one subject, or with one number of images."""

    questions: int = 0
    correct_before: int = 0
    correct_after: int = 0
    difference: float = 0  # the mean change in credit


class Comparison(BaseModel):
    """Two sets of answers, on the questions that both answered."""

    against: str  # what reports call the other side
    side: Role | None = Field(None, exclude=True)
    questions: int
    partial: bool  # one side answered more than these, so they may not be a fair sample
    scores: tuple[float, float] | None = None  # theirs and ours, on those questions
    difference: float
    interval: tuple[float, float]
    lost: list[str]
    gained: list[str]
    p_value: float
    p_corrected: float
    by_subject: dict[str, Group]
    by_images: dict[str, Group]
    median_tokens: tuple[float, float]
    truncated: tuple[int, int]
    models: tuple[str, str] | None = None  # theirs and ours, where they differ
    kept: float | None = None  # our credit, as a share of theirs
    # Under `scoring: likelihood` only:
    divergence: float | None = None  # the mean Kullback-Leibler one over the options, in nats
    flips: float | None = None  # the share of questions whose likeliest option changed
    moved: list[tuple[str, float, float]] = []  # most: the id, and its probability then and now


class EvalResult(Gated, Check):
    """One eval of one variant."""

    planned: int
    answered: int
    correct: int
    truncated: int
    empty: int
    unparsed: int
    errors: int
    retries: int
    completion_tokens: int
    seconds: float
    score: float | None  # None unless every question was answered
    interval: tuple[float, float] | None
    bounds: tuple[float, float]  # the score if the missing answers were all wrong, and all right
    mean_likelihood: float | None = None  # only its change means anything
    visible_loss: float | None = None  # the least that its comparisons would see 95% of the time
    comparison: Comparison | None = None  # with the baseline, or else with the reference
    reference_comparison: Comparison | None = None
    build_comparison: Comparison | None = None  # with the same variant on the other build
    is_only_rehearsed: bool = Field(False, exclude=True)  # so its score means nothing

    @model_validator(mode="after")
    def _sum_up_the_sides(self) -> Self:
        """Choose the main comparison, and take the smallest loss that any side would show."""
        if not self.comparison:
            self.comparison = self.reference_comparison or self.build_comparison
        losses = [compared.visible_loss for compared in self.findings if compared.visible_loss]
        if losses:
            self.visible_loss = min(losses)
        return self

    @property
    def is_worse(self) -> bool:
        """Say whether the main comparison shows a loss that is beyond chance."""
        return bool(self.comparison and self.comparison.interval[1] < 0)

    def comparison_with(self, side: Role | None) -> Comparison | None:
        """Return the comparison with this side, or else the main one."""
        for comparison in self.comparisons():
            if comparison.side == side:
                return comparison
        return self.comparison

    def comparisons(self) -> list[Comparison]:
        """Return one comparison for each side, the main one first."""
        comparisons = []
        for comparison in (self.comparison, self.reference_comparison, self.build_comparison):
            if comparison and comparison not in comparisons:
                comparisons.append(comparison)
        return comparisons


class ProbeResult(Check):
    """One probe of one variant."""

    asked: int = 0
    read: int = 0  # how many of those got their known answer
    drift: list[float] = []  # each request's, from the baseline, in nats
    drift_is_from_itself: bool = False  # and not from a side, as when decoding is held to prefill
    control: list[float] = []  # the same for the text prompts of equal length
    noise: list[float] = []  # the baseline's, from itself
    limits: list[float] = []  # of drift; under bounded replay, long prompts have their own
    drift_gates: bool = True  # if not, drift only warns
    completion_tokens: int = 0
    requests: list[str] = []  # files in the run folder that repeat the finding, in order
    script: str | None = None  # a shell script there that sends them, where their timing matters


class VariantResult(Check):
    """One variant, with all of its checks."""

    command: list[str]
    sglang_version: str | None
    model: str | None = None
    args: dict[str, Any] | None = None
    env: dict[str, str] = {}
    seconds: float | None = None
    differs: dict[str, Any]  # from the baseline: flags, and variables as $NAME; None for unset
    resolved: dict[str, Any] = {}  # other settings that its server resolved unlike the baseline's
    origin: Origin | None = None  # only beside another build
    regressions: dict[str, Check] = {}
    features: dict[str, Check] = {}
    probes: dict[str, ProbeResult] = {}
    probes_against: str | None = None  # the baseline or the reference, if one was at hand
    evals: dict[str, EvalResult] = {}
    checks: dict[str, SerializeAsAny[Check]] = {}  # those of all other steps
    headroom: Headroom | None = None
    throughput: float | None = None  # output tokens a second, under `calibrate`
    memory: MemoryReport | None = None
    notes: list[str] = []
    # What its server died of, if the other build's did not.
    crash: str | None = Field(None, exclude=True)

    @property
    def needs_attention(self) -> bool:
        return self.verdict in ("fail", "error")

    def parts(self) -> Iterator[tuple[str, str, Check]]:
        """Yield every check, each after the word for its section and its name."""
        sections: dict[str, Mapping[str, Check]] = {
            "regression": self.regressions,
            "probe": self.probes,
            "eval": self.evals,
            "feature": self.features,
            "check": self.checks,
        }
        for section, checks in sections.items():
            for name, check in checks.items():
                yield section, name, check

    def all_checks(self) -> list[Check]:
        """Return the checks of every section."""
        return [check for _, _, check in self.parts()]

    def of_steps(self, names: list[str]) -> Iterator[Check]:
        """Yield the checks of these steps. A step has the name of one check, or of a section."""
        for name in names:
            if name in self.evals:
                yield self.evals[name]
            elif name in self.checks:
                yield self.checks[name]
            else:
                yield from getattr(self, name).values()

    def lead(self, verdict: Verdict, checks: Iterable[Check] | None = None) -> Finding | None:
        """Return the first finding with this verdict: among these checks, or else anywhere."""
        if checks is None:
            checks = [self, *self.all_checks()]
        for check in checks:
            lead = check.first(verdict)
            if lead:
                return lead
        return None


class LineCount(BaseModel):
    """How much of one changed file ran."""

    changed: int  # executable lines
    ran: int | None  # None where that could not be recorded


class Result(AboutRun, Check):
    """A whole run. Its `findings` are those that belong to no one variant."""

    change: dict[str, LineCount] | None = None  # by file, under --against
    untested: bool = False  # nothing failed or broke, but a part of the change was not tested
    url: str | None = None  # the run's page on GitHub, where the nightly has kept it
    has_baseline: bool = True  # whether the baseline's answers were at hand
    model: str
    baseline: str
    reference_model: str | None = None
    versions: dict[str, str | None]
    variants: dict[str, VariantResult]
    fields_never_sent: list[str] = []  # of a chat request, though a server describes them
    # Of the change: the lines that did not run, by file, and the first line of each hunk that did.
    lines_not_run: dict[str, list[int]] = Field({}, exclude=True)
    lines_with_gaps: dict[str, list[int]] = Field({}, exclude=True)  # with no suite
    places_that_ran: list[str] = Field([], exclude=True)

    @property
    def standing(self) -> Standing:
        """Return the verdict as a pull request shows it."""
        if self.verdict == "fail":
            return "fail"
        if self.verdict != "error":
            return "pass"
        if self.untested:
            return "untested"
        return "error"

    @property
    def title(self) -> str:
        """Name the suite, in a way that tells its rehearsal from its real run."""
        if self.twin_of:
            return f"{self.suite} --twin"
        return self.suite

    @property
    def doubt(self) -> Finding | None:
        """Return the finding that leaves the run as a whole without a verdict."""
        return self.first("error")

    def command(self, name: str, *words: str) -> str:
        """Render a command on the same suite and servers. It is empty if there can be none."""
        return self.invocation.command(name, *words)

    @property
    def repeat_command(self) -> str | None:
        """Render the command that runs the variants that did not pass, beside their baseline."""
        names = [name for name, variant in self.variants.items() if variant.needs_attention]
        if not names:
            return None
        if self.has_baseline:
            names.insert(0, self.baseline)
        return self.invocation.repeat(names)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]
