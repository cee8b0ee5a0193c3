"""What a suite and a preset may hold.

An editor shows each key's description. One that is too long for the key's line is its docstring.
"""

import re
import shlex
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from graphgate.errors import BadValueError, suggest
from graphgate.suite import values as v

DEFAULT_MARGIN = 0.01
_NOT_EXTRA = {"model", "messages", "stream", "n", "rid", "max_tokens", "max_completion_tokens"}
_COLUMNS = (
    "question",
    "answer",
    "options",
    "image",
    "video",
    "messages",
    "context",
    "id",
    "subject",
)
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def _key(default: Any, description: str) -> Any:
    return Field(default, description=description)


def is_variable(key: str) -> bool:
    """Of a matrix's keys, those in capitals are environment variables, and the rest are flags."""
    return key.isupper()


def _switch(value: Any) -> Any:
    if value is None or value is True:
        return {}
    return None if value is False else value


def _allow_boolean(schema: dict[str, Any]) -> None:
    schema["anyOf"].append({"type": "boolean"})


_SWITCH = BeforeValidator(_switch)
S = TypeVar("S", bound="Section")
# A section that `true` or an empty value turns on, and `false` turns off.
Switchable = Annotated[S | None, _SWITCH, Field(json_schema_extra=_allow_boolean)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_default(cls, data: Any) -> Any:
        """`base:` with nothing after it is an empty variant, and `args:` is no args."""
        if data is None:
            return {}
        if not isinstance(data, dict):
            return data
        written = dict(data)
        for key, field in cls.model_fields.items():
            if written.get(key) is None and _SWITCH not in field.metadata:
                written.pop(key, None)
        return written


class Sampling(Section):
    """A preset, or an eval's overrides of one. None leaves a value to the layer below."""

    temperature: v.Number | None = _key(None, "0 always takes the likeliest token.")
    top_p: Annotated[v.Rate, Field(gt=0)] | None = None
    """Sample among the likeliest tokens that make up this much probability."""
    top_k: v.Integer | None = _key(None, "Sample among this many of the likeliest tokens.")
    min_p: v.Rate | None = _key(None, "Leave out tokens under this share of the top probability.")
    repetition_penalty: v.Number | None = _key(None, "Over 1, tokens seen before get less likely.")
    presence_penalty: v.Penalty | None = _key(None, "Taken off a token that the reply already has.")
    frequency_penalty: v.Penalty | None = _key(None, "Taken off a token for each use in the reply.")
    max_tokens: v.Count | None = _key(None, "The most tokens that a reply may have.")
    stop: v.Texts | None = _key(None, "Texts that end a reply.")
    seed: v.Integer | None = _key(None, "The seed for sampling.")
    thinking: bool | None = _key(None, "Whether the model thinks before it answers.")
    reasoning_effort: str | float | None = None
    """How long the model thinks. A level such as `high`, or a number up to 0.99."""
    chat_template_kwargs: v.JsonMapping | None = _key(None, "Values for the model's chat template.")
    system_prompt: v.Text | None = _key(None, "A system message before each question.")
    extra_body: v.JsonMapping | None = _key(None, "Any other fields of the request.")

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_question_alone(cls, body: dict[str, Any]) -> dict[str, Any]:
        for key in body.keys() & _NOT_EXTRA:
            raise BadValueError(f"`{key}` is set by graphgate", "remove it")
        if not isinstance(body.get("chat_template_kwargs", {}), dict):
            raise BadValueError("`chat_template_kwargs` is no mapping", "write it as {key: value}")
        return body

    @field_validator("reasoning_effort", mode="plain", json_schema_input_type=str | float)
    @classmethod
    def _effort(cls, value: Any) -> str | float:
        if (level := str(value).lower()) in _EFFORTS:
            return level
        if str(value).replace(".", "", 1).isdigit() and float(value) <= 0.99:
            return float(value)
        fix = f"use {', '.join(_EFFORTS)}, or 0 to 0.99"
        raise BadValueError(f"`{value}` is not an effort", fix)


class PresetSpec(Sampling):
    """A preset's own file."""

    matches: v.Texts = _key([], "Patterns of model names, which make this the preset of a family.")


class QuestionsSpec(Section):
    """What an eval asks. Two sides can be paired only where all of this is the same."""

    benchmark: v.Text | None = None
    """Whose prompt, grading and questions to use. By default, the eval's own name."""
    scoring: Literal["answer", "likelihood"] = "answer"
    """`answer` grades whole replies. `likelihood` takes the right option's probability."""
    examples: v.Count | None = _key(None, "How many questions to ask.")
    subjects: v.Texts | None = _key(None, "Ask only the questions of these subjects.")
    data: v.Text | None = _key(None, "A file or a folder of questions.")
    grader: v.Text | None = None
    """`short-answer`, `choice`, `math`, `contains`, or your own function as FILE.py:FUNCTION."""
    columns: dict[str, v.Text | None] = {}
    """The file's name for each of ours, such as `question: query`. `null` leaves a column out."""
    prompt: v.Text | None = _key(None, "What is sent, with {question} in the question's place.")
    revision: v.Text | None = _key(None, "The revision of the Hub's dataset.")
    protocol: Literal["complete", "sgl-eval"] = "complete"
    """How questions are sent and replies are read. `sgl-eval` does just as that tool does."""
    blank_images: bool = _key(False, "For `drawn`: white images, to see a blind model fail.")

    @field_validator("prompt")
    @classmethod
    def _has_the_question(cls, prompt: str) -> str:
        if "{question}" not in prompt:
            raise BadValueError("the question would not be sent", "put {question} in its place")
        for name in _COLUMNS[1:]:
            if f"{{{name}}}" in prompt.replace(f"boxed{{{name}}}", ""):
                fix = "remove it: {question} stands for the context, options and images too"
                raise BadValueError(f"{{{name}}} would be sent as it is", fix)
        return prompt

    @field_validator("columns")
    @classmethod
    def _maps_to_ours(cls, columns: dict[str, str | None]) -> dict[str, str | None]:
        columns = {name.strip().lower(): source for name, source in columns.items()}
        for name, source in columns.items():
            if source and re.sub(r"^(image|video)_\d+$", r"\1", name) not in _COLUMNS:
                fix = suggest(name, _COLUMNS)
                if source.lower() in _COLUMNS:
                    fix = f"graphgate's name comes first: write `{source.lower()}: {name}`"
                raise BadValueError(f"`{name}` is no column of graphgate's", fix)
        return columns


class EvalSpec(QuestionsSpec, Sampling):
    threshold: v.Rate | None = None
    """The least score, such as 75%. Optional where there is something to compare with."""
    margin: v.Margin | None = _key(None, "This eval's own `margin`, in place of the suite's.")
    concurrency: Annotated[v.Count, Field(le=4096)] = _key(64, "Requests in flight.")
    preset: bool = _key(True, "Set to false, or `none`, to sample without the suite's preset.")
    max_truncated: v.Rate | None = _key(None, "Fail if more than this share of replies is cut off.")
    max_empty: v.Rate | None = _key(None, "Fail if more than this share of replies is empty.")
    max_unparsed: v.Rate | None = _key(None, "Fail if more than this share has no readable answer.")

    @field_validator("preset", mode="before", json_schema_input_type=bool | Literal["none"])
    @classmethod
    def _none_opts_out(cls, value: Any) -> Any:
        return False if value == "none" else value


class Expect(Section):
    """What must be seen on the live server, or the variant tested nothing."""

    settings: dict[str, v.Arg] = _key({}, "The values that the server must report for these flags.")
    prefill_graph: bool = _key(False, "Images must run in the prefill graph. Needs enable-metrics.")
    draft_acceptance: bool = _key(False, "Speculation must get a draft accepted in each eval.")
    replayed_tokens: bool = _key(False, "The server's log must show encoder replay.")
    decode_graph: bool = _key(False, "Decoding must run in its graph. Needs enable-metrics.")
    mixed_chunks: bool = _key(False, "A prefill must be mixed with decoding. Needs enable-metrics.")
    retraction: bool = _key(False, "A running request must be retracted. Needs enable-metrics.")
    tree_core: Literal["python", "rust"] | None = None
    """The radix tree that the server's log must show."""
    evicts_from: Literal["window", "state"] | None = None
    """A hybrid model's pool that must be hit, and then evicted from. Needs enable-metrics."""
    encoder: bool = _key(False, "The encoder's server must encode the images.")
    parsers: bool = _key(False, "Every parser must read forced output. Needs a CPU server.")
    fields: v.JsonMapping = {}
    """Fields that some requests must carry. Their replies are compared with the other build's."""
    kv_transfer: bool = _key(False, "Prefill must send its KV cache on. Needs enable-metrics.")
    adapter: bool = _key(False, "The LoRA adapters must change the log-probabilities.")
    eviction: bool = _key(False, "Prefixes must be evicted from the KV pool. Needs enable-metrics.")
    host_hits: bool = _key(False, "HiCache's host pool must serve a prefix. Needs enable-metrics.")
    store_hits: bool = _key(False, "HiCache's store must serve a prefix. Needs enable-metrics.")


Role = Literal["encoder", "language", "prefill", "decode"]


class _Launch(Section):
    args: dict[str, v.Arg] = _key({}, "SGLang's own flags, such as `tp-size: 2`.")
    env: dict[str, v.EnvValue] = _key({}, "Environment variables for the server.")
    nodes: Annotated[v.Count, Field(le=256)] | None = _key(None, "How many machines it spans.")


class RoleSpec(_Launch):
    """What one server of several has, on top of its variant's."""


class Layer(_Launch):
    """What a variant inherits from `server` and from the variant that it extends."""

    roles: dict[Role, RoleSpec | None] | None = None
    """A server for each: `encoder` and `language`, or `prefill` and `decode`."""
    adapter: v.Text | None = _key(None, "The LoRA adapter to ask, by its name in `lora-paths`.")
    expect: Expect = _key(Expect(), "What the live server must show, or there is no verdict.")
    command: Annotated[list[v.Text], Field(min_length=1)] | None = None
    """What starts the server, in place of `python -m sglang.launch_server`."""

    @field_validator("command", mode="before", json_schema_input_type=str | list[str | float])
    @classmethod
    def _split(cls, value: Any) -> Any:
        return shlex.split(value) if isinstance(value, str) else value


class ServerSpec(Layer):
    startup_timeout: v.Seconds = _key(1200, "How long the server may take to start, in seconds.")
    stall_timeout: v.Seconds = _key(300, "How long the server may generate nothing, in seconds.")


class KnownGap(Section):
    """A fault that SGLang is known to have. Drift within it is a warning that names it."""

    reason: v.Text
    """What is wrong in SGLang."""
    releases: Annotated[v.Texts, Field(min_length=1)]
    """The releases that have it. A checkout counts as the release that it started from."""
    nats: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    """The largest drift that it causes. More than this fails."""
    prompts: Literal["images", "all", "cancelled"] = "images"
    """The prompts that it affects. With `cancelled`, no request is cancelled, and that warns."""
    adapter: v.Text | None = None
    """It affects only the requests that a probe sends to the LoRA adapter of this name."""

    @model_validator(mode="after")
    def _has_a_size(self) -> "KnownGap":
        if not self.nats and self.prompts != "cancelled":
            raise BadValueError("the gap has no size", "give the largest drift as `nats`")
        return self


class _OfSuiteOrVariant(Section):
    known_gaps: list[KnownGap] = []
    """Faults that SGLang is known to have. Drift within one of them only warns."""
    preset: v.Text | dict[str, Any] | None = None
    """How answers are sampled. A preset's name, a file, a mapping, or `none`."""
    drift_tolerance: v.Tolerance | None = None
    """The limit of drift in nats: 0.6, or at most 0.001 on a twin. `warn` never fails."""
    guards: v.Texts = []
    """Patterns of SGLang's files. `/rerun-test --changed` selects this when one has changed."""


class VariantSpec(_OfSuiteOrVariant, Layer):
    extends: v.Name | None = _key(None, "Another variant, whose settings this one starts from.")
    optional: bool = _key(False, "Run this variant only when --variant names it.")
    regressions: v.Texts | None = _key(None, "CPU tests to run before this variant is launched.")
    first_stage: v.Texts | None = _key(None, "Registered CPU tests to run before a PR takes a GPU.")
    model: v.Text | None = _key(None, "This variant's own model: a Hub id, or a folder.")
    evals: dict[v.Name, EvalSpec | None] = _key({}, "Merged with the suite's. `null` removes one.")


class LargestImage(Section):
    margin_mib: Annotated[v.Integer, Field(ge=0)] = _key(512, "The MiB that must stay free.")
    concurrency: v.Count = _key(8, "Requests in flight.")
    max_pixels: v.Count | None = _key(None, "The image's size. By default, the model's limit.")
    timeout: v.Seconds = _key(600, "How long the check may take.")


class LongPrompts(Section):
    lengths: Annotated[list[Annotated[v.Count, Field(ge=64)]], Field(min_length=2)] | None = None
    """The prompts' lengths, in tokens."""
    repeats: v.Count = _key(3, "How often each length is timed.")


class Traffic(Section):
    requests: Annotated[v.Count, Field(le=10_000)] = _key(100, "About how many to make up.")
    seed: v.Integer = _key(0, "The same seed gives the same requests.")


class SuiteSpec(_OfSuiteOrVariant):
    model: v.Text
    """A Hub id, a folder, or a twin: tiny-random-TYPE, or tiny-random-of-MODEL."""
    server: ServerSpec = _key(ServerSpec(), "What all variants share.")
    baseline: v.Name | None = _key(None, "The variant to compare with. By default, the first.")
    variants: Annotated[dict[v.Name, VariantSpec], Field(min_length=1)] = {"default": VariantSpec()}
    """The ways to launch the server, by name."""
    matrix: dict[str, list[v.Arg]] = {}
    """Values for flags and VARIABLES. Adds variants in which every two of them meet."""
    slurm: dict[str, v.Arg] | None = None
    """Options of sbatch, such as `partition: gpu`. With them, each variant is a Slurm job."""
    probes: v.Texts = ["all"]
    """Short requests with known answers. `all`, `none`, or names from `graphgate list probes`."""
    traffic: Traffic = _key(Traffic(), "The generated requests of the probe `traffic`.")
    known_answers: bool | None = _key(None, "False for random weights: only drift is evidence.")
    oracle: Literal["transformers"] | None = None
    """Also compare every variant's probes with transformers' own forward pass, on the CPU."""
    evals: dict[v.Name, EvalSpec] = _key({}, "Sets of questions. See `graphgate list evals`.")
    margin: v.Margin = _key(DEFAULT_MARGIN, "The loss too small to matter, such as 1%. Or `off`.")
    deadline: v.Seconds | None = _key(None, "When the run stops itself, such as 55m.")
    fast: bool = _key(False, "Stop each eval as soon as its verdict is settled.")
    reference: v.Text | None = _key(None, "A file from `graphgate record`, to compare with.")
    reference_model: v.Text | None = _key(None, "Accept a reference or run of this other model.")
    false_alarm_budget: Annotated[v.Rate, Field(gt=0, le=0.5)] = 0.01
    """How often the comparisons of a whole healthy run may fail it."""
    largest_image: Switchable[LargestImage] = _key(None, "Check GPU memory on the largest images.")
    long_prompts: Switchable[LongPrompts] = _key(None, "Check how prefill time grows with length.")

    @field_validator("matrix", mode="before")
    @classmethod
    def _each_value_once(cls, matrix: Any) -> Any:
        for key, values in matrix.items() if isinstance(matrix, dict) else ():
            if not (values and isinstance(values, list)):
                raise BadValueError(f"`{key}` has no list of values", f"write `{key}: [a, b]`")
            if len(set(map(str, values))) < len(values):
                raise BadValueError(f"`{key}` has a value twice", "keep one of the two")
        return matrix
