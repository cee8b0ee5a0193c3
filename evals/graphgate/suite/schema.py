"""What a suite and a preset may hold. docs/suites.md describes each key."""

import shlex
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from graphgate.errors import BadValueError
from graphgate.suite import values as v

# From the general to the particular. A fault that breaks one tends to break those after it, so
# the first that fails names the kind.
PROBES = {
    "text": "faults that have nothing to do with images",
    "image": "image features or masks that a graph leaves out",
    "colours": "swapped colour channels",
    "jpeg": "a broken JPEG decoder",
    "same-text": "a cache key that ignores the image",
    "multi-image": "images that change places",
    "prefix": "a partial cache hit that mixes images up",
    "repeat": "stale state after a cache hit",
    "chunk-edge": "an image that chunked prefill cuts wrongly",
    "buckets": "graph sizes that overwrite each other",
    "window": "a stale or misplaced sliding window",
    "image-sizes": "a workspace that moves under older graphs",
    "concurrent": "leaks between the requests of a batch",
    "dp-ranks": "one bad data-parallel rank",
    "long-answer": "speculation that freezes",
    "decode": "decoding that disagrees with prefill",
    "many-images": "an image hash that is too short",
}
DEFAULT_MARGIN = 0.01
_NOT_EXTRA = {"model", "messages", "stream", "n", "rid", "max_tokens", "max_completion_tokens"}
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_default(cls, data: Any) -> Any:
        """`base:` with nothing after it is an empty variant, and `args:` is no args."""
        if data is None:
            return {}
        if not isinstance(data, dict):
            return data
        return {
            k: item for k, item in data.items() if item is not None or k not in cls.model_fields
        }


class Sampling(Section):
    """A preset, or an eval's overrides of one. None leaves a value to the layer below."""

    temperature: v.Number | None = None
    top_p: Annotated[v.Rate, Field(gt=0)] | None = None
    top_k: v.Integer | None = None
    min_p: v.Rate | None = None
    repetition_penalty: v.Number | None = None
    presence_penalty: v.Penalty | None = None
    frequency_penalty: v.Penalty | None = None
    max_tokens: v.Count | None = None
    stop: v.Texts | None = None
    seed: v.Integer | None = None
    thinking: bool | None = None
    reasoning_effort: str | float | None = None
    chat_template_kwargs: v.JsonMapping | None = None
    system_prompt: v.Text | None = None
    extra_body: v.JsonMapping | None = None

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
        raise BadValueError(
            f"`{value}` is not an effort", f"use {', '.join(_EFFORTS)}, or 0 to 0.99"
        )


class PresetSpec(Sampling):
    """A preset's own file."""

    matches: v.Texts = []  # patterns of the models' names, for a family's preset


class EvalSpec(Sampling):
    benchmark: v.Text | None = None
    scoring: Literal["answer", "likelihood"] = "answer"
    threshold: v.Rate | None = None
    margin: v.Margin | None = None
    examples: v.Count | None = None
    subjects: v.Texts | None = None
    concurrency: Annotated[v.Count, Field(le=4096)] = 64
    protocol: Literal["complete", "sgl-eval"] = "complete"
    preset: bool = True
    data: v.Text | None = None
    revision: v.Text | None = None
    max_truncated: v.Rate | None = None
    max_empty: v.Rate | None = None
    max_unparsed: v.Rate | None = None
    blank_images: bool = False

    @field_validator("preset", mode="before", json_schema_input_type=bool | Literal["none"])
    @classmethod
    def _none_opts_out(cls, value: Any) -> Any:
        return False if value == "none" else value


class Expect(Section):
    """What must be seen on the live server, or the variant tested nothing."""

    settings: dict[str, v.Arg] = {}
    prefill_graph: bool = False
    draft_acceptance: bool = False
    replayed_tokens: bool = False


class Layer(Section):
    """What a variant inherits from `server` and from the variant that it extends."""

    args: dict[str, v.Arg] = {}
    env: dict[str, v.EnvValue] = {}
    expect: Expect = Expect()
    command: Annotated[list[v.Text], Field(min_length=1)] | None = None

    @field_validator("command", mode="before", json_schema_input_type=str | list[str | float])
    @classmethod
    def _split(cls, value: Any) -> Any:
        return shlex.split(value) if isinstance(value, str) else value


class ServerSpec(Layer):
    startup_timeout: v.Seconds = 1200
    stall_timeout: v.Seconds = 300


class VariantSpec(Layer):
    extends: v.Name | None = None
    optional: bool = False
    regressions: v.Texts | None = None
    first_stage: v.Texts | None = None
    drift_tolerance: v.Tolerance | None = None
    guards: v.Texts = []
    model: v.Text | None = None
    preset: v.Text | dict[str, Any] | None = None
    evals: dict[v.Name, EvalSpec | None] = {}


class LargestImage(Section):
    margin_mib: Annotated[v.Integer, Field(ge=0)] = 512
    concurrency: v.Count = 8
    max_pixels: v.Count | None = None
    timeout: v.Seconds = 600


class LongPrompts(Section):
    lengths: Annotated[list[Annotated[v.Count, Field(ge=64)]], Field(min_length=2)] | None = None
    repeats: v.Count = 3


class SuiteSpec(Section):
    model: v.Text
    preset: v.Text | dict[str, Any] | None = None
    server: ServerSpec = ServerSpec()
    baseline: v.Name | None = None
    variants: Annotated[dict[v.Name, VariantSpec], Field(min_length=1)] = {"default": VariantSpec()}
    probes: v.Texts = ["all"]
    known_answers: bool | None = None
    drift_tolerance: v.Tolerance | None = None
    evals: dict[v.Name, EvalSpec] = {}
    margin: v.Margin = DEFAULT_MARGIN
    deadline: v.Seconds | None = None
    fast: bool = False
    reference: v.Text | None = None
    reference_model: v.Text | None = None
    guards: v.Texts = []
    false_alarm_budget: Annotated[v.Rate, Field(gt=0, le=0.5)] = 0.01
    largest_image: LargestImage | None = None
    long_prompts: LongPrompts | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, data: Any) -> Any:
        data = dict(data)
        for check in ("largest_image", "long_prompts"):
            if check in data and (data[check] is None or isinstance(data[check], bool)):
                data[check] = None if data[check] is False else {}
        return data
