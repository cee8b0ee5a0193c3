"""report.html: one file, which needs no network."""

import contextlib
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from graphgate.common import drawing
from graphgate.engine.memory_log import GIB, PARTS
from graphgate.questions import images
from graphgate.reports import sentences, wording
from graphgate.steps import all_steps
from graphgate.store import answers as stored
from graphgate.store.answers import Answer
from graphgate.store.folder import RunFolder
from graphgate.store.result import EvalResult, Result
from graphgate.store.variant_folder import VariantFolder

# The start and the end of a long text, in characters. The end holds the answer.
_ANSWER_KEPT, _REASONING_KEPT = (1500, 3500), (500, 1500)
_LENGTH_BINS = 40
IMAGE_BYTES = 24_000_000  # in all; rendering holds several copies, and so does a browser


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("graphgate.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: wording.visible(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def page(result: Result, folder: RunFolder) -> str:
    evals: dict[str, dict[str, EvalResult]] = defaultdict(dict)
    for name, variant in result.variants.items():
        for key, scored in variant.evals.items():
            evals[key][name] = scored
    data: dict[str, Any] = {"baseline": result.baseline, "variants": list(result.variants)}
    data |= {"evals": {}, "opening": _opening(evals, result.baseline)}
    folders, lengths, thumbnails = VariantFolder.all_in(folder), {}, dict[str, Path]()
    for key, by_variant in evals.items():
        questions, shown = stored.questions(folder, key), {}
        for name, scored in by_variant.items():
            answers = stored.read(stored.file(folders[name], key))
            shown[name] = {id_: _answer(answer) for id_, answer in answers.items()}
            cap = int(scored.sampling["max_tokens"])
            if scored.scoring == "answer":
                given = [answer for answer in answers.values() if not answer.error]
                lengths[key, name] = cap, _histogram(given, cap)
        listed = [q.model_dump() | {"text": _clip(q.text, _ANSWER_KEPT)} for q in questions]
        data["evals"][key] = {"questions": listed, "answers": shown}
        for question in questions:
            thumbnails |= {digest: folder.thumbnail(digest) for digest in question.images}
    data["images"] = _embedded({key: path for key, path in thumbnails.items() if path.is_file()})
    _, *headline = sentences.headline(result, sentences.culprit(result))
    headline = [line for line in headline if line not in result.reason]
    examples, logs = defaultdict[str, list[object]](list), {}
    for name, own in folders.items():
        for step in all_steps():
            examples[name] += step.examples(own, getattr(result.variants[name], step.section))
        logs[name] = wording.log_tail(own.failed_log) if own.state.error else []
    return render(
        "report.html",
        result=result,
        harm=result.reason.partition(". "),
        advice=[line for line in headline if "report.html" not in line],
        evals={key: list(by_variant.values()) for key, by_variant in evals.items()},
        data=data,
        examples=examples,
        change=_diffs(result, folder),
        logs=logs,
        lengths=lengths,
        wording=wording,
        parts=PARTS | {"remainder": "remainder", "free": "free"},
        GIB=GIB,
        log10=math.log10,
    )


def _diffs(result: Result, folder: RunFolder) -> dict[str, list[tuple[str, int, str, str]]]:
    """By file, those with lines that did not run first. Each row also says whether it ran."""
    if not result.change:
        return {}
    left = result.fact("left") or {}
    changed, diffs = folder.change(folder.manifest()).files, dict[str, list[Any]]()
    for name in sorted(changed, key=lambda name: name not in left):
        counted, diffs[name] = (
            changed[name].lines if result.change[name].ran is not None else {},
            [],
        )
        for sign, line, text in changed[name].diff:
            state = "did not run" if line in left.get(name, ()) else "ran"
            diffs[name].append((sign, line, text, state if sign != "-" and line in counted else ""))
    return diffs


def _opening(evals: dict[str, dict[str, EvalResult]], baseline: str) -> tuple[str, str] | None:
    """The questions open on a failure, or else on a variant beside the baseline."""
    ranks = {}
    for key, by_variant in evals.items():
        for name, scored in by_variant.items():
            ranks[key, name] = scored.verdict != "fail", name == baseline
    return min(ranks, key=ranks.__getitem__, default=None)


def _embedded(thumbnails: dict[str, Path]) -> dict[str, str]:
    """As data URLs. Where they would make the page too heavy, all are shrunk alike."""
    excess = sum(path.stat().st_size for path in thumbnails.values()) / IMAGE_BYTES
    found = {}
    for digest, path in thumbnails.items():
        with contextlib.suppress(OSError, Image.DecompressionBombError):  # a shard's may be damaged
            jpeg = path.read_bytes()
            jpeg = jpeg if excess <= 1 else images.thumbnail(jpeg, math.sqrt(excess))
            found[digest] = drawing.data_url(jpeg, "image/jpeg")
    return found


def _clip(text: str, kept: tuple[int, int]) -> str:
    head, tail = kept
    if len(text) > head + tail + 200:
        gap = f"[… {len(text) - head - tail:,} characters; the run folder has them all …]"
        text = f"{text[:head]}\n\n{gap}\n\n{text[-tail:]}"
    return wording.visible(text.replace("\r\n", "\n"))


def _answer(answer: Answer) -> dict[str, Any]:
    return answer.model_dump(include={"error", "correct", "likelihood", "completion_tokens"}) | {
        "text": _clip(answer.text, _ANSWER_KEPT),
        "reasoning": _clip(answer.reasoning or "", _REASONING_KEPT),
        "extracted": answer.extracted and wording.visible(answer.extracted[:80]),
        "truncated": answer.truncated and answer.likelihood is None,
        "unparsed": not answer.error and (answer.unparsed or answer.empty),
    }


def _histogram(answers: list[Answer], cap: int) -> list[int]:
    """Counts by length up to the cap, and one more entry for those that were cut off there."""
    bins = [0] * (_LENGTH_BINS + 1)
    for answer in answers:
        place = max(0, answer.completion_tokens) * _LENGTH_BINS // max(1, cap)
        bins[_LENGTH_BINS if answer.truncated else min(place, _LENGTH_BINS - 1)] += 1
    return bins
