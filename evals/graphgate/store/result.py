"""result.json. docs/reference/results.md describes each field."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, SerializeAsAny, model_validator

from graphgate.engine.memory_log import MemoryReport
from graphgate.store.records import AboutRun, Gated

# A run or a variant is only ever pass, fail or error. Its parts may also warn, or be skipped.
Verdict = Literal["pass", "warn", "skip", "fail", "error"]
# For a pull request, where a run that only left a part untested must not look like an error.
Standing = Literal["fail", "error", "untested", "pass"]  # the gravest first
EXIT_CODES = {"pass": 0, "fail": 1, "error": 3}
ANSWERS = "answers"  # the aspect of most findings: what the model computes
CRASH = "crash"  # the kind of finding for a crash that the other build does not have
RANKING: tuple[Verdict, ...] = ("fail", "error", "warn", "pass", "skip")
Role = Literal["baseline", "reference", "build", "oracle"]  # of a side that is compared with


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
    # What was measured, such as a drift and a count. Two faults are the same only if these agree.
    sizes: tuple[float, ...] = Field((), exclude=True)
    is_known_gap: bool = Field(False, exclude=True)  # SGLang is known to have this fault
    # It is only a difference from the side, which can't tell which of the two is wrong.
    may_be_either_side: bool = Field(False, exclude=True)


def finding(verdict: Verdict | Literal["note"], kind: str, **facts: Any) -> Finding:
    """Make a finding that has only words."""
    return Finding(verdict=verdict, kind=kind, facts=facts)


def gravest(parts: Iterable["Finding | Check"]) -> Verdict:
    """A fail outranks an error: it is a verdict, and an error is none. Nothing at all is a skip."""
    given = {part.verdict for part in parts}
    return next((verdict for verdict in RANKING if verdict in given), "skip")


def overall(parts: Iterable["Finding | Check"]) -> Verdict:
    """The verdict of a variant or a run."""
    verdict = gravest(parts)
    return verdict if verdict in ("fail", "error") else "pass"


class Check(BaseModel):
    verdict: Verdict
    reason: str = ""  # the findings in words; only the reports fill it in
    findings: list[Finding] = []
    on_images: bool | None = None  # whether what it asked has images, if it asked anything

    @classmethod
    def of(cls, *findings: Finding, **fields: Any) -> Self:
        return cls(verdict=gravest(findings), findings=list(findings), **fields)


class ImageLoad(BaseModel):
    """One phase of the largest-image check."""

    phase: str
    outcome: Literal["ok", "out of memory", "died", "refused", "timeout", "failed"]
    detail: str = ""
    prompt_tokens: int = 0


class Headroom(BaseModel):
    size: tuple[int, int]
    tokens: int | None  # as worked out from the processor's limit
    loads: list[ImageLoad] = []
    source: Literal["NVML", "RSS"] | None = None  # None where it can't be read from here
    total_bytes: int | None = None
    start_bytes: int | None = None  # in use before the first image, on the fullest device
    peak_bytes: int | None = None
    least_free_bytes: int | None = None


class Group(BaseModel):
    questions: int = 0
    correct_before: int = 0
    correct_after: int = 0
    difference: float = 0  # the mean change in credit


class Comparison(BaseModel):
    """Two sets of answers, on the questions that both answered."""

    against: str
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

    @model_validator(mode="after")
    def _over_all_sides(self) -> Self:
        self.comparison = self.comparison or self.reference_comparison or self.build_comparison
        visible = [part.facts["visible"] for part in self.findings if part.facts.get("visible")]
        self.visible_loss = min(visible, default=self.visible_loss)
        return self

    @property
    def is_worse(self) -> bool:
        """By more than chance, as far as the questions that both sides answered show."""
        return bool(self.comparison and self.comparison.interval[1] < 0)

    def against(self, name: str | None) -> Comparison | None:
        """The comparison with that side, or else the main one."""
        return next((own for own in self.comparisons() if own.against == name), self.comparison)

    def comparisons(self) -> list[Comparison]:
        listed = (self.comparison, self.reference_comparison, self.build_comparison)
        return list({own.against: own for own in listed if own}.values())


class ProbeResult(Check):
    asked: int = 0
    read: int = 0  # how many of those got their known answer
    drift: list[float] = []  # each request's, from the baseline, in nats
    control: list[float] = []  # the same for the text prompts of equal length
    noise: list[float] = []  # the baseline's, from itself
    limits: list[float] = []  # of drift; under bounded replay, long prompts have their own
    drift_gates: bool = True  # if not, drift only warns
    completion_tokens: int = 0
    requests: list[str] = []  # files in the run folder that repeat the finding, in order
    script: str | None = None  # a shell script there that sends them, where their timing matters


class VariantResult(Check):
    command: list[str]
    sglang_version: str | None
    model: str | None = None
    args: dict[str, Any] | None = None
    env: dict[str, str] = {}
    seconds: float | None = None
    differs: dict[str, Any]  # from the baseline: flags, and variables as $NAME; None for unset
    resolved: dict[str, Any] = {}  # other settings that its server resolved unlike the baseline's
    origin: str | None = None  # of its fault, beside another build: brought, inherited or fixed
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

    @property
    def crash(self) -> str | None:
        """What its server died of, if the other build's did not."""
        return next((one.facts["cause"] for one in self.findings if one.kind == CRASH), None)

    def parts(self) -> Iterator[tuple[str, str, Check]]:
        """Everything that was judged: its kind, its name and its verdict."""
        kinds: dict[str, Mapping[str, Check]] = {
            "regression": self.regressions,
            "probe": self.probes,
            "eval": self.evals,
            "feature": self.features,
            "check": self.checks,
        }
        for kind, checks in kinds.items():
            yield from ((kind, name, check) for name, check in checks.items())

    def of_steps(self, names: list[str]) -> Iterator[Check]:
        """The checks of these steps. A step's name is that of a whole section, or of one check."""
        for name in names:
            if name in self.evals or name in self.checks:
                yield self.evals.get(name) or self.checks[name]
            else:
                yield from getattr(self, name).values()

    def lead(self, verdict: Verdict, checks: Iterable[Check] | None = None) -> Finding | None:
        """The first finding with this verdict: among these checks, or else anywhere."""
        if checks is None:
            checks = [self, *(check for _, _, check in self.parts())]
        for check in checks:
            for found in check.findings:
                if found.verdict == verdict:
                    return found
        return None


class LineCount(BaseModel):
    changed: int  # executable lines
    ran: int | None  # None where that could not be recorded


class Result(AboutRun, Check):
    change: dict[str, LineCount] | None = None  # by file, under --against
    untested: bool = False  # nothing failed or broke, but a part of the change was not tested
    url: str | None = None  # the run's page on GitHub, where the nightly has kept it
    has_baseline: bool = True  # whether the baseline's answers were at hand
    model: str
    baseline: str
    reference_model: str | None = None
    versions: dict[str, str | None]
    variants: dict[str, VariantResult]

    @property
    def standing(self) -> Standing:
        if self.verdict == "error":
            return "untested" if self.untested else "error"
        return "fail" if self.verdict == "fail" else "pass"

    @property
    def doubt(self) -> Finding | None:
        """What leaves the run as a whole without a verdict."""
        return next((found for found in self.findings if found.verdict == "error"), None)

    @property
    def own_lead(self) -> Finding | None:
        """The first of the run's own findings that has its verdict, unless that is a pass."""
        return next((one for one in self.findings if one.verdict == self.verdict != "pass"), None)

    def fact(self, name: str) -> Any:
        """From the first of the run's own findings that has it."""
        return next((found.facts[name] for found in self.findings if name in found.facts), None)

    def command(self, name: str, *words: str) -> str:
        """A command of graphgate's on the same suite and servers. Empty if there can be none."""
        return self.invocation.command(name, *words)

    @property
    def repeat_command(self) -> str | None:
        """Runs the variants that did not pass again, in the same way and beside their baseline."""
        names = [name for name, variant in self.variants.items() if variant.verdict != "pass"]
        if not names:
            return None
        return self.invocation.repeat([self.baseline, *names] if self.has_baseline else names)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]
