"""result.json. docs/results.md describes each field."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel

from graphgate.engine.memory_log import MemoryReport
from graphgate.store.records import FORMAT, Headroom

# A run or a variant is only ever pass, fail or error. Its parts may also warn, or be skipped.
Verdict = Literal["pass", "warn", "skip", "fail", "error"]
EXIT_CODES = {"pass": 0, "fail": 1, "error": 3}
_RANKING: tuple[Verdict, ...] = ("fail", "error", "warn", "pass", "skip")


class Check(BaseModel):
    verdict: Verdict
    reason: str = ""


def worst(checks: Iterable[Check]) -> Check:
    """The first of the gravest. A fail outranks an error: it is a verdict, and an error is none."""
    return min(checks, key=lambda c: _RANKING.index(c.verdict), default=Check(verdict="pass"))


class Group(BaseModel):
    questions: int = 0
    correct_before: int = 0
    correct_after: int = 0


class Comparison(BaseModel):
    """Two sets of answers, on the questions that both answered. It reports, and gates nothing."""

    against: str
    questions: int
    partial: bool  # one side answered more than these, so they may not be a fair sample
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


class EvalResult(Check):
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
    threshold: float
    protocol: str
    sampling: dict[str, Any]
    content_hash: str
    lost_images: int
    comparison: Comparison | None = None


class ProbeResult(Check):
    asked: int = 0
    read: int = 0  # how many of those got their known answer
    drift: list[float] = []  # each request's, from the baseline, in nats
    control: list[float] = []  # the same for the text prompts of equal length
    noise: list[float] = []  # the baseline's, from itself
    completion_tokens: int = 0
    requests: list[str] = []  # files in the run folder that repeat the finding, in order


class VariantResult(Check):
    command: list[str]
    sglang_version: str | None
    differs: dict[str, Any]  # from the baseline: flags, and variables as $NAME; None for unset
    regressions: dict[str, Check] = {}
    features: dict[str, Check] = {}
    probes: dict[str, ProbeResult] = {}
    probes_against: str | None = None  # the baseline or the reference, if one was at hand
    evals: dict[str, EvalResult] = {}
    checks: dict[str, Check] = {}  # largest_image and long_prompts
    headroom: Headroom | None = None
    memory: MemoryReport | None = None
    notes: list[str] = []

    def parts(self) -> Iterator[tuple[str, str, Check]]:
        """Everything that was judged: its kind, its name and its verdict."""
        kinds: dict[str, Mapping[str, Check]] = {
            "regression": self.regressions,
            "probe": self.probes,
            "eval": self.evals,
            "feature": self.features,
            "memory": self.checks,
        }
        for kind, checks in kinds.items():
            yield from ((kind, name, check) for name, check in checks.items())


class Result(Check):
    format: int = FORMAT
    suite: str
    model: str
    baseline: str
    commit: str | None
    versions: dict[str, str | None]
    variants: dict[str, VariantResult]
    weights_estimate: int | None = None
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]
