"""report.html: one file, which needs no network."""

import contextlib
import io
import math
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from graphgate import drawing
from graphgate.engine.memory_log import GIB, PARTS
from graphgate.judge.results import Result
from graphgate.reports import wording
from graphgate.store.folder import RunFolder
from graphgate.store.records import Answer

# The start and the end of a long text, in characters. The end holds the answer.
_ANSWER_KEPT, _REASONING_KEPT = (1500, 3500), (500, 1500)
_LENGTH_BINS = 40
IMAGE_BYTES = 24_000_000  # in all; rendering holds several copies, and so does a browser


def page(result: Result, folder: RunFolder) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("graphgate.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: wording.visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    evals = list(
        dict.fromkeys(key for variant in result.variants.values() for key in variant.evals)
    )
    data: dict[str, Any] = {"baseline": result.baseline, "evals": {}}
    scored = [(key, name, e) for name, v in result.variants.items() for key, e in v.evals.items()]
    # The questions open on a failure if there is one, and else on a variant beside the baseline.
    scored.sort(key=lambda item: (item[2].verdict != "fail", item[1] == result.baseline))
    data |= {"variants": list(result.variants), "opening": scored[0][:2] if scored else None}
    lengths, thumbnails = {}, dict[str, Path]()
    for key in evals:
        questions = folder.questions(key)
        shown: dict[str, dict[str, dict[str, Any]]] = {}
        for name in (name for name, variant in result.variants.items() if key in variant.evals):
            answers = folder.variant(name).answers(key)
            shown[name] = {id_: _answer(answer) for id_, answer in answers.items()}
            cap = int(result.variants[name].evals[key].sampling["max_tokens"])
            lengths[key, name] = cap, _histogram([a for a in answers.values() if not a.error], cap)
        listed = [q.model_dump() | {"text": _clip(q.text, _ANSWER_KEPT)} for q in questions]
        data["evals"][key] = {"questions": listed, "answers": shown}
        thumbnails |= {digest: folder.thumbnail(digest) for q in questions for digest in q.images}
    data["images"] = _embedded({key: path for key, path in thumbnails.items() if path.is_file()})
    return environment.get_template("report.html").render(
        result=result,
        evals={key: [e for its_key, _, e in scored if its_key == key] for key in evals},
        data=data,
        lengths=lengths,
        wording=wording,
        parts=PARTS | {"remainder": "remainder", "free": "free"},
        GIB=GIB,
        log10=math.log10,
    )


def _embedded(thumbnails: dict[str, Path]) -> dict[str, str]:
    """As data URLs. Where they would make the page too heavy, all are shrunk alike."""
    excess = sum(path.stat().st_size for path in thumbnails.values()) / IMAGE_BYTES
    found = {}
    for digest, path in thumbnails.items():
        with contextlib.suppress(OSError, Image.DecompressionBombError):  # a shard's may be damaged
            jpeg = path.read_bytes() if excess <= 1 else _shrunk(path, math.sqrt(excess))
            found[digest] = drawing.data_url(jpeg, "image/jpeg")
    return found


def _shrunk(path: Path, factor: float) -> bytes:
    with Image.open(path, formats=["JPEG"]) as image:
        side = max(1, int(max(image.size) / factor))
        image.thumbnail((side, side), reducing_gap=1)
        image.save(buffer := io.BytesIO(), "JPEG", quality=70)
    return buffer.getvalue()


def _clip(text: str, kept: tuple[int, int]) -> str:
    head, tail = kept
    if len(text) > head + tail + 200:
        gap = f"[… {len(text) - head - tail:,} characters; the run folder has them all …]"
        text = f"{text[:head]}\n\n{gap}\n\n{text[-tail:]}"
    return wording.visible(text.replace("\r\n", "\n"))


def _answer(answer: Answer) -> dict[str, Any]:
    return answer.model_dump(include={"error", "correct", "completion_tokens"}) | {
        "text": _clip(answer.text, _ANSWER_KEPT),
        "reasoning": _clip(answer.reasoning or "", _REASONING_KEPT),
        "extracted": answer.extracted and wording.visible(answer.extracted[:80]),
        "truncated": answer.truncated,
        "unparsed": not answer.error and (answer.unparsed or answer.empty),
    }


def _histogram(answers: list[Answer], cap: int) -> list[int]:
    """Counts by length up to the cap, and one more entry for those that were cut off there."""
    bins = [0] * (_LENGTH_BINS + 1)
    for answer in answers:
        place = min(
            _LENGTH_BINS - 1, max(0, answer.completion_tokens) * _LENGTH_BINS // max(1, cap)
        )
        bins[_LENGTH_BINS if answer.truncated else place] += 1
    return bins
