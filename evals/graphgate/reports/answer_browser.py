"""The questions, images and answers that report.html carries, for its reader to browse."""

import contextlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from graphgate.common import drawing
from graphgate.questions import images
from graphgate.reports import wording
from graphgate.store import answers
from graphgate.store.answers import Answer
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder

IMAGE_BYTES = 24_000_000  # in all; rendering holds several copies, and so does a browser
# How many characters are kept from the start and from the end of a long text. The answer is last.
_ANSWER_KEPT = (1500, 3500)
_REASONING_KEPT = (500, 1500)
_LEAST_CUT = 200  # characters; to leave out fewer is not worth a note
_LENGTH_BINS = 40


@dataclass(frozen=True)
class AnswerBrowser:
    """What the page shows of a run's answers."""

    data: dict[str, Any]  # for report.js, as JSON
    # By eval and variant: the cap on an answer's tokens, and a histogram of their lengths.
    lengths: dict[tuple[str, str], tuple[int, list[int]]]


def read(result: Result, folder: RunFolder) -> AnswerBrowser:
    """Read every eval's questions, and every variant's answers to them."""
    variants = VariantFolder.all_in(folder)
    evals = {}
    lengths = {}
    thumbnails: dict[str, Path] = {}
    for name in _eval_names(result):
        questions = []
        for question in answers.questions(folder, name):
            questions.append(question.model_dump() | {"text": _clip(question.text, _ANSWER_KEPT)})
            for digest in question.images:
                thumbnails[digest] = folder.thumbnail(digest)
        by_variant = {}
        for variant_name, variant in result.variants.items():
            if name not in variant.evals:
                continue
            given = answers.read(answers.file(variants[variant_name], name))
            by_variant[variant_name] = {key: _as_shown(answer) for key, answer in given.items()}
            if variant.evals[name].scoring == "answer":
                cap = int(variant.evals[name].sampling["max_tokens"])
                lengths[name, variant_name] = (cap, _histogram(list(given.values()), cap))
        evals[name] = {"questions": questions, "answers": by_variant}
    data = {
        "baseline": result.baseline,
        "variants": list(result.variants),
        "evals": evals,
        "opening": _opening(result),
        "images": _embedded(thumbnails),
    }
    return AnswerBrowser(data, lengths)


def _eval_names(result: Result) -> list[str]:
    """Return the name of each eval that any variant has."""
    names = []
    for variant in result.variants.values():
        for name in variant.evals:
            if name not in names:
                names.append(name)
    return names


def _opening(result: Result) -> tuple[str, str] | None:
    """Choose the eval and the variant to show first: a failure, or else one but the baseline."""
    ranks = {}
    for name in _eval_names(result):
        for variant_name, variant in result.variants.items():
            if name in variant.evals:
                has_failed = variant.evals[name].verdict == "fail"
                ranks[name, variant_name] = (not has_failed, variant_name == result.baseline)
    return min(ranks, key=lambda pair: ranks[pair], default=None)


def _embedded(thumbnails: dict[str, Path]) -> dict[str, str]:
    """Turn the thumbnails into data URLs. If they would make the page too heavy, shrink all."""
    present = {digest: path for digest, path in thumbnails.items() if path.is_file()}
    excess = sum(path.stat().st_size for path in present.values()) / IMAGE_BYTES
    urls = {}
    for digest, path in present.items():
        with contextlib.suppress(OSError, Image.DecompressionBombError):  # a shard's may be damaged
            jpeg = path.read_bytes()
            if excess > 1:
                jpeg = images.thumbnail(jpeg, math.sqrt(excess))
            urls[digest] = drawing.data_url(jpeg, "image/jpeg")
    return urls


def _clip(text: str, kept: tuple[int, int]) -> str:
    """Leave out the middle of a long text."""
    head, tail = kept
    left_out = len(text) - head - tail
    if left_out > _LEAST_CUT:
        gap = f"[… {left_out:,} characters; the run folder has them all …]"
        text = f"{text[:head]}\n\n{gap}\n\n{text[-tail:]}"
    return wording.visible(text.replace("\r\n", "\n"))


def _as_shown(answer: Answer) -> dict[str, Any]:
    """Return what report.js shows of an answer, and filters it by."""
    return answer.model_dump(include={"error", "correct", "likelihood", "completion_tokens"}) | {
        "text": _clip(answer.text, _ANSWER_KEPT),
        "reasoning": _clip(answer.reasoning or "", _REASONING_KEPT),
        "extracted": answer.extracted and wording.visible(answer.extracted[:80]),
        "truncated": answer.truncated and answer.likelihood is None,
        "unparsed": not answer.error and (answer.unparsed or answer.empty),
    }


def _histogram(given: list[Answer], cap: int) -> list[int]:
    """Count the answers by length up to the cap. One more entry counts those cut off there."""
    bins = [0] * (_LENGTH_BINS + 1)
    for answer in given:
        if answer.error:
            continue
        if answer.truncated:
            bins[_LENGTH_BINS] += 1
        else:
            place = max(0, answer.completion_tokens) * _LENGTH_BINS // max(1, cap)
            bins[min(place, _LENGTH_BINS - 1)] += 1
    return bins
