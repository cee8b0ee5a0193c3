"""What a run folder stores. These are observations; the verdicts are made from them."""

from typing import Any, Literal

from pydantic import BaseModel

from graphgate.engine.replies import Step
from graphgate.suite.schema import Expect
from graphgate.suite.values import ArgValue, Name

FORMAT = 1
# The steps that are not evals. An eval's step has the eval's name.
FEATURES, PROBES, LONG_PROMPTS, LARGEST_IMAGE = (
    "features",
    "probes",
    "long_prompts",
    "largest_image",
)
THROUGHPUT = "throughput"


class QuestionRecord(BaseModel):
    id: str
    text: str
    expected: str
    subject: str | None = None
    images: list[Name] = []  # digests; thumbnails are in images/


class Answer(BaseModel):
    """One reply and its grade, or one request that failed."""

    id: str
    error: str | None = None  # if set, this is no answer, and the fields below mean nothing
    text: str = ""
    reasoning: str | None = None
    extracted: str | None = None  # the final answer, as the grader read it
    correct: bool = False
    finish_reason: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    accept_length: float | None = None  # tokens for each verify pass, under speculation
    retries: int = 0
    started: float = 0  # Unix time
    seconds: float = 0

    @property
    def truncated(self) -> bool:
        return self.finish_reason == "length"

    @property
    def empty(self) -> bool:
        return not self.text.strip()

    @property
    def unparsed(self) -> bool:
        """It ended by itself and said something, but no final answer could be read."""
        return self.extracted is None and not (self.truncated or self.empty)


class ProbeReply(BaseModel):
    """One probe request and what came back."""

    probe: str
    scene: Name  # a hash of the scene's requests, so the same on every server
    index: int
    attempt: int = 0
    case: str  # what the request is aimed at; drift is judged for each case
    control: bool = False  # a text prompt that stands in for an image prompt
    expected: list[str] = []
    shown: list[str] = []  # every word in the request's own images
    echo: int | None = None  # the index of the same prompt, asked another way
    error: str | None = None
    text: str = ""
    steps: list[Step] = []
    prompt_tokens: int = 0
    completion_tokens: int = 0
    accept_length: float | None = None

    @property
    def key(self) -> str:
        return f"{self.scene}-{self.index}"


class BaselineReply(BaseModel):
    """What a variant's probe reply is held against."""

    read: bool  # it gave the known answer every time
    noise: float | None  # its drift from itself, when asked again
    steps: list[Step]
    accept_length: float | None = None


class Baseline(BaseModel):
    name: str
    replies: dict[str, BaselineReply]


class RegressionRun(BaseModel):
    passed: int = 0
    failed: list[str] = []  # assertions that did not hold
    errors: list[str] = []  # tests that could not run


class Evidence(BaseModel):
    """What the live server showed of the features that a variant expects."""

    settings: dict[str, Any] = {}
    graph_passes: tuple[int, int] | None = None  # prefills in a graph and eager, on image traffic
    graph_requests: int | None = None  # how many requests that traffic was
    replayed_tokens: int | None = None  # None where the log is not ours to read
    accept_length: float | None = None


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


class Sweep(BaseModel):
    speeds: dict[int, list[float]] = {}  # prompt tokens a second, by length, for each repeat
    too_long: list[int] = []  # lengths that this server's context or KV pool can't hold
    stopped_at: int | None = None  # the length at which the server stalled or died
    shapes_used: list[int] = []  # the prefill graph's buckets that this traffic ran in


class VariantState(BaseModel):
    """All that is known about one variant, apart from its answers."""

    command: list[str] = []
    sglang_version: str | None = None
    error: str | None = None  # it could not be run, or its server failed
    stopped: str | None = None  # why the run ended before it did
    done: list[str] = []
    notes: list[str] = []
    regressions: dict[str, RegressionRun] = {}
    evidence: Evidence | None = None
    accept_lengths: dict[str, float] = {}  # the server's own figure, as each eval ended
    probes_left_out: dict[str, str] = {}
    probe_scenes: list[str] = []  # those that the finished probe step consists of
    device_bytes: list[int] = []  # what the launch took on each GPU
    kv_tokens: int | None = None
    throughput: float | None = None
    headroom: Headroom | None = None
    sweep: Sweep | None = None


class EvalRecord(BaseModel):
    """How an eval was asked and is gated."""

    ids: list[str]
    content_hash: str
    protocol: str
    sampling: dict[str, Any]  # the request's fields, as sent
    threshold: float
    limits: dict[Literal["truncated", "empty", "unparsed"], float] = {}
    concurrency: int
    lost_images: int = 0  # questions that name images which the protocol leaves out


class VariantRecord(BaseModel):
    args: dict[str, ArgValue]
    env: dict[str, str]
    expect: Expect
    regressions: list[str]
    optional: bool
    drift_tolerance: float | Literal["warn"] | None = None  # in place of the suite's


class SuiteRecord(BaseModel):
    """The settings that a resumed run, or another shard, must share."""

    model: str
    served_model: str | None = None  # the name that a --base-url server answers under
    launcher: list[str]
    baseline: Name
    variants: dict[Name, VariantRecord]
    probes: list[str]
    known_answers: bool = True
    drift_tolerance: float | Literal["warn"] | None
    false_alarm_budget: float
    largest_image: dict[str, Any] | None
    long_prompts: dict[str, Any] | None
    evals: dict[Name, EvalRecord]
    reference_hash: str | None
    versions: dict[str, str | None]


class Manifest(BaseModel):
    """run.json"""

    format: int = FORMAT
    graphgate: str  # the version that wrote it
    suite: str  # a name or a path that `graphgate run` takes
    settings: SuiteRecord
    steps: dict[Name, list[str]]  # the variants that this run covers, and what each is to do
    fast: bool = False
    gates: int = 1  # how many eval gates share the false-alarm budget
    commit: str | None = None
    base_url: str | None = None
    weights_estimate: int | None = None  # bytes, from hf-mem
    notes: list[str] = []
    problems: list[str] = []  # why shards could not be merged
