"""The one module that imports sgl-eval, for its prompts, graders, loaders and presets.

Its imports sit inside the functions: its registry and graders take seconds to load.
"""

import dataclasses
import functools
import json
import runpy
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import sgl_eval

VERSION: str = sgl_eval.__version__
IMAGE_SLOT = "[image]"


@dataclass(frozen=True)
class Benchmark:
    """How a benchmark's questions are chosen, asked and graded."""

    kind: str  # "math", "multichoice", or one of our own
    prompt: str  # the name of one of sgl-eval's prompts, or empty for none
    thinking: bool = False
    sample_seed: int | None = None  # set where `examples: N` is a sample, not the first N


# Repeated from sgl-eval's registry, so that the common case never has to load it.
FIRST_CLASS = {
    "gsm8k": Benchmark("math", "math"),
    "mmmu_pro": Benchmark("multichoice", "mmmu-pro-cot"),
}


@functools.cache
def benchmarks() -> dict[str, Benchmark]:
    """Return sgl-eval's math and multiple-choice benchmarks, by name."""
    from sgl_eval.evals import _registry

    by_name = {}
    for entry in _registry._TABLE:
        name = entry["name"]
        if "metrics_type" in entry:
            kind = entry["metrics_type"]
            prompt = entry["prompt"]
        else:
            kind, prompt = _registry._resolve_upstream_metadata(name)
        if kind in ("math", "multichoice"):
            by_name[name] = Benchmark(kind, prompt, entry["thinking"], entry.get("sample_seed"))
    return by_name


def has_cached(name: str) -> bool:
    """Say whether sgl-eval's cache can stand in for the Hub's copy of a benchmark.

    On SGLang's runners it has GSM8K, with the Hub's very questions and ids.
    """
    return name == "gsm8k" and (Path.home() / ".cache/sgl_eval/gsm8k/test.jsonl.sha256").is_file()


def load_rows(name: str, count: int | None) -> list[dict[str, Any]]:
    """Return the questions that sgl-eval would ask, in its own columns."""
    from sgl_eval.evals import _registry

    entry = next(entry for entry in _registry._TABLE if entry["name"] == name)
    rows = []
    for example in _registry._build_loader(entry)(count):
        image = {"bytes": example.media[0].data} if example.media else None
        asked = {"id": example.id, "problem": example.inputs["problem"], "image_path": image}
        rows.append(example.meta | asked | {"expected_answer": example.target})
    return rows


@functools.cache
def presets() -> dict[str, dict[str, Any]]:
    """Return the sampling values of each of sgl-eval's model presets, by name."""
    from sgl_eval.model_preset import _load_registry

    return {name: dataclasses.asdict(preset.sampling) for name, preset in _load_registry().items()}


def default_sampling() -> dict[str, Any]:
    """Return the sampling values that sgl-eval sends with every request."""
    from sgl_eval.types import GenConfig

    fields = ("temperature", "top_p", "min_p", "repetition_penalty")
    return {field: getattr(GenConfig(), field) for field in fields}


@functools.cache
def _alone(name: str) -> SimpleNamespace:
    """Load one module of `sgl_eval.evals` without the package's start-up, which loads them all."""
    path = Path(sgl_eval.__file__).parent / f"evals/{name}.py"
    return SimpleNamespace(**runpy.run_path(str(path)))


@functools.cache
def _template(prompt: str) -> tuple[str, str]:
    """Return a prompt's text, with a NUL in the question's place, and where it puts images.

    It is rendered once, as sgl-eval parses the YAML again for every question.
    """
    prompts = _alone("_prompts")
    file = prompts.resolve_prompt(prompt)
    return prompts.render_prompt(file, "\0"), prompts.prompt_media_config(file)["image_position"]


def render(prompt: str, problem: str) -> str:
    """Put the prompt of this name around a question."""
    template, _ = _template(prompt)
    return template.replace("\0", problem)


def with_options(question: str, options: list[Any]) -> str:
    """List options under a question as sgl-eval does: `A) ...`, `B) ...` and so on."""
    from sgl_eval._vendored.nemo_skills.dataset._utils import get_mcq_fields

    return str(get_mcq_fields(question, options)["problem"])


def content(prompt: str, text: str, images: list[tuple[bytes, str]]) -> Any:
    """Build a message's content. Images go in the text's slots, or where the prompt puts them."""
    from sgl_eval.types import MediaItem

    media = [MediaItem("image", data, mime=mime) for data, mime in images]
    return _alone("_vision").build_user_content(text, media, _template(prompt)[1])


def boxed(text: str) -> str | None:
    """Return the answer that sgl-eval's math grader finds in a reply's box."""
    from sgl_eval._vendored.nemo_skills.math_grader import extract_answer

    return extract_answer(text)  # type: ignore[no-any-return]


def math_equal(expected: str, given: str) -> bool:
    """Compare two answers symbolically, for at most ten seconds."""
    from sgl_eval._vendored.nemo_skills import math_grader

    return bool(math_grader.math_equal(expected, given, numeric_precision=15, timeout_seconds=10))


def letter(text: str) -> str | None:
    """Return the letter that sgl-eval reads from a reply. Its grader works only on files."""
    from sgl_eval._vendored.nemo_skills.evaluator import mcq

    mcq.tqdm = iter  # no progress bar for one row
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as scratch:
        file = Path(scratch.name)
        file.write_text(json.dumps({"generation": text, "expected_answer": None}))
        mcq.eval_mcq({"input_file": scratch.name})
        return json.loads(file.read_text())["predicted_answer"]  # type: ignore[no-any-return]
