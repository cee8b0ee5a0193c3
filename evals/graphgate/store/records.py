"""What every run folder stores. These are observations; the verdicts are made from them.

A step keeps its own records in its own folder, and they share run.json and state.json by key.
Before you add or change a field, here or there, see docs/reference/formats.md.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from graphgate.change.evidence.demands import Demand, Way
from graphgate.change.leftovers import Leftovers
from graphgate.change.lines import Change
from graphgate.engine.builds import BuildRecord
from graphgate.engine.replies import Choice, Token, ToolCall
from graphgate.errors import Misfit, Shortage
from graphgate.store.fingerprint import Fingerprint
from graphgate.store.invocation import Invocation
from graphgate.suite.schema import Expect, KnownGap
from graphgate.suite.values import ArgValue, Name

FORMAT = 2


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class BaselineReply(BaseModel):
    """What a variant's probe reply is compared with. The last fields are as in a probe reply."""

    read: bool  # it gave the known answer every time
    noise: float | None  # its drift from itself, when asked again
    steps: list[Token]
    accept_length: float | None = None
    # Each of these is compared only where it is known. An oracle, for one, gives no text.
    prompt_tokens: int | None = None
    history: str | None = None
    text: str | None = None
    finish_reason: str | None = None
    completion_tokens: int | None = None
    cap: int | None = None
    reasoning: str | None = None
    prompt_mark: str | None = None
    accepted_drafts: list[int] | None = None
    tool_calls: list[ToolCall] | None = None
    further_choices: list[Choice] | None = None
    is_seeded: bool = False


class Baseline(BaseModel):
    """One side's replies to the probes, by each request's key."""

    name: str
    replies: dict[str, BaselineReply]


class VariantState(BaseModel):
    """state.json: the variant's server and its progress. The other keys are the steps'."""

    model_config = ConfigDict(extra="allow")

    command: list[str] = []
    sglang_version: str | None = None
    error: str | None = None  # it could not be run, or its server failed
    shortage: Shortage | None = None  # if that is why it failed
    misfit: Misfit | None = None  # or if SGLang has moved what its CPU server stands in for
    # If that is a fault of its own code: the steps that it was in, or none if it never got ready.
    crashed_in: list[str] | None = None
    failed_process: Name | None = None  # the one of several that failed first
    earlier_errors: list[str] = []  # those of the attempts before a resume
    stopped: str | None = None  # why the run ended before it did
    done: list[str] = []
    notes: list[str] = []
    lines: dict[str, int] = {}  # how many each of its .jsonl files had, so that a loss shows
    device_bytes: list[int] = []  # what the launch took on each GPU
    kv_tokens: int | None = None
    resolved: dict[str, Any] = {}  # the live server's settings, by flag
    seconds: float = 0  # from its launch to its last answer
    records_lines: bool = False  # whether its server could record the changed lines that ran
    hooked_files: list[str] | None = None  # as in run.json, for all of its launches


class Asked(BaseModel):
    """What two sides must share for their answers to an eval to be compared."""

    content_hash: str
    protocol: str
    sampling: dict[str, Any]  # the request's fields, as sent


class Gated(Asked):
    """How an eval is asked and gated. run.json and result.json both say this."""

    threshold: float | None
    margin: float | None = None  # None where it is not gated on its difference from another
    scoring: Literal["answer", "likelihood"] = "answer"
    lost_images: int = 0  # questions that name images which the protocol leaves out


class EvalRecord(Gated):
    """An eval in run.json."""

    ids: Annotated[list[str], Field(min_length=1)]
    known_answers: bool = True
    limits: dict[Literal["truncated", "empty", "unparsed"], float] = {}
    concurrency: int


class VariantRecord(BaseModel):
    """A variant in run.json, with the suite's shared flags worked in."""

    args: dict[str, ArgValue]
    env: dict[str, str]
    expect: Expect
    regressions: list[str]
    optional: bool
    drift_tolerance: float | Literal["warn"] | None = None  # in place of the suite's
    known_gaps: list[KnownGap] | None = None
    # Each of these is None where the variant has the suite's.
    model: str | None = None
    launcher: list[str] | None = None
    evals: dict[Name, EvalRecord] | None = None


class SuiteRecord(BaseModel):
    """The settings that a resumed run, or another shard, must share. Steps add their own keys."""

    model_config = ConfigDict(extra="allow")

    model: str
    served_model: str | None = None  # the name that a --base-url server answers under
    launcher: list[str]
    baseline: Name
    variants: dict[Name, VariantRecord]
    evals: dict[Name, EvalRecord]
    false_alarm_budget: float
    reference_hash: str | None
    versions: dict[str, str | None]
    oracle: str | None = None
    known_gaps: list[KnownGap] | None = None


class Chosen(BaseModel):
    """One of the runs that graphgate chose for a change."""

    folder: str
    suite: str
    model: str
    variants: list[str]
    why: str
    turned: str = ""  # the settings that graphgate gave a shipped variant, to get further
    left_out: dict[str, str] = {}  # the variants that neither build can run, with the cause


class Omission(BaseModel):
    """Variants that graphgate chose for a change, and could not run."""

    twin: str  # its suite, or its model
    variants: list[str]
    why: str
    is_needed: bool  # they were more than a guess, so the change is not tested without them


class Lead(BaseModel):
    """What would test one part of a change that no twin did. The first five fields say which."""

    file: str
    line: int
    is_removed: bool
    way: Way
    code: str
    settings: list[str]  # that it needs, as a user would type them
    obstacle: str | None  # why graphgate did not get there, as in twins/choice/turning.py


class Scope(Leftovers):
    """What a run with no suite knows of its change, beyond the lines in change.json."""

    is_empty: bool = False  # the two builds are the same
    outside: list[str] | None = None  # changed files that no overlay holds; None without git
    omitted: list[Omission] = Field([])
    leads: list[Lead] = Field([])
    next_command: str | None = None  # one that would test what is left

    def unchecked_in(self, change: Change) -> dict[str, str]:
        """Return, by file, what could alter an answer and can't be seen to run."""
        unchecked = {}
        for name, what in change.unchecked.items():
            if name not in self.unused:
                unchecked[name] = what
        for name, definitions in self.still_named.items():
            deleted = f"the deletion of {', '.join(definitions)}, whose name is still in use"
            if name in unchecked:
                unchecked[name] += f" and {deleted}"
            else:
                unchecked[name] = deleted
        return unchecked


class AboutRun(BaseModel):
    """What run.json and result.json both say."""

    format: int = FORMAT
    suite: str  # a name or a path that `graphgate run` takes
    invocation: Invocation = Field(default_factory=lambda known: Invocation(suite=known["suite"]))
    twin_of: str | None = None  # under --twin, the real model, on which this is no verdict
    not_rehearsed: list[str] = []  # then, the settings of the suite that were left out
    commit: str | None = None
    started: datetime = Field(default_factory=_now)
    hardware: list[str] = []  # the kinds of GPU
    engine: BuildRecord | None = None  # the SGLang under test
    against: BuildRecord | None = None  # the build that it is compared with, in against/
    fork: str | None = None  # where the two parted, if that one has commits which this one lacks
    commits: int | None = None  # how many this build has that the other lacks
    chosen: list[Chosen] = []  # if no suite was named
    guarded_by: list[str] | None = None  # then, the GPU suites that guard what did not run
    weights_estimate: int | None = None  # bytes, from hf-mem
    notes: list[str] = []


class Manifest(AboutRun):
    """run.json: what the run is to do, and all that it knew before its first launch."""

    graphgate: str  # the version that wrote it
    settings: SuiteRecord
    steps: dict[Name, list[str]]  # the variants that this run covers, and what each is to do
    # Each variant's evals in the suite, asked or not. One that is not here has the suite's.
    evals_of: dict[Name, list[str]] = {}
    skipped: dict[Name, Name | None] = {}  # under --twin, as in `Rehearsal`
    fast: bool = False
    gates: int = 1  # how many eval gates share the false-alarm budget
    compared: list[Name] = []  # the variants that the other build was to run
    base_url: str | None = None
    servers: dict[Name, Fingerprint] = {}  # by variant
    borrowed: bool = False  # whether it holds the baseline's replies from another run
    for_comparison: bool = False  # it is made for later runs to be compared with
    unfinished: bool = False  # a test class may still add steps
    change: str | None = None  # a hash of change.json
    beside: list[str] = []  # other runs' folders, from this one. Their changed lines count too
    only_the_change: bool = False  # if so, all of it must run, and a shared failure only warns
    only_models: bool = False  # the two builds differ only in models, and their layers' kernels
    scope: Scope | None = None
    demands: list[Demand] | None = None  # what a run with no suite must see, beside the lines
    hooked_files: list[str] = Field([])  # on its other build: those in which to record everything
    problems: list[str] = []  # why shards could not be merged
    resume_notes: list[str] = []  # what a resume can't check. They join its notes once it has one

    @model_validator(mode="after")
    def _variants_are_known(self) -> "Manifest":
        if not self.steps:
            return self
        for name in (self.settings.baseline, *self.steps):
            if name not in self.settings.variants:
                raise ValueError(f"{name} is not among its variants")
        return self
