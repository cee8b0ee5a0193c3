"""An eval's chosen questions, and the message that asks each."""

import hashlib
import itertools
import json
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from graphgate.common import drawing
from graphgate.errors import GraphgateError, InputError, Place, Problem, suggest
from graphgate.questions import drawn, images, ocr, rows, upstream
from graphgate.questions.columns import SLOT, Question, RowReader, subject_of
from graphgate.questions.images import Blob, Spool
from graphgate.questions.rows import Row
from graphgate.questions.upstream import Benchmark
from graphgate.suite.schema import EvalSpec

Numbered = Iterable[tuple[int, tuple[Row, Place]]]

_MOST_PROBLEMS = 20
_OURS = {
    drawn.NAME: Benchmark(drawn.NAME, prompt=""),
    "ocrbench": Benchmark(ocr.KIND, prompt="", sample_seed=0),  # its rows are sorted by kind
}
_ANSWERS = {
    "math": "a number or a formula",
    "multichoice": "an option's letter; also takes `scoring: likelihood`",
    ocr.KIND: "text that is read from an image",
    drawn.NAME: "a word from an image that graphgate draws; also takes `scoring: likelihood`",
}
_AT_ONCE = "Answer with the letter of the right option only."


def benchmark(name: str) -> Benchmark | None:
    return _OURS.get(name) or upstream.FIRST_CLASS.get(name) or upstream.benchmarks().get(name)


def names() -> list[str]:
    return [*_OURS, *upstream.benchmarks()]


def about(name: str) -> str:
    found = benchmark(name)
    return _ANSWERS[found.kind] if found else ""


@dataclass
class QuestionSet:
    benchmark: Benchmark
    protocol: str
    questions: list[Question]
    spool: Spool
    at_once: bool = False  # the letter is asked for with no reasoning, and not by the prompt
    _converted: dict[str, Blob] = field(default_factory=dict)

    @cached_property
    def content_hash(self) -> str:
        """Changes if any question's id, text, answer or image does."""
        digest = hashlib.sha256()
        for q in self.questions:
            parts = [q.id, q.text, q.expected, *(image.digest for image in q.images)]
            digest.update(json.dumps(parts).encode())
        return digest.hexdigest()

    def images_of(self, question: Question) -> list[tuple[bytes, str]]:
        """The images as they are sent, with their types. Each is converted once."""
        if question.images_as_stored and self.protocol == "sgl-eval":
            return [(data, images.mime(data)) for data in map(self.spool.get, question.images)]
        convert = images.on_white if self.protocol == "complete" else images.alpha_dropped
        for blob in question.images:
            if blob.digest not in self._converted:
                stored = self.spool.get(blob)
                sent = convert(stored)
                self._converted[blob.digest] = blob if sent is stored else self.spool.put(sent)
        return [(self.spool.get(self._converted[b.digest]), "image/png") for b in question.images]

    def content(self, question: Question) -> Any:
        prompt, pictures = self.benchmark.prompt, self.images_of(question)
        text = upstream.render(prompt, question.text) if prompt else question.text
        if self.at_once:
            text = f"{question.text}\n\n{_AT_ONCE}"
        if not (prompt or SLOT in text):
            text = SLOT * len(pictures) + text
        if not (pictures and SLOT in text):
            return upstream.content(prompt, text, pictures)
        parts: list[dict[str, object]] = []
        for piece, picture in itertools.zip_longest(text.split(SLOT), pictures):
            parts += [{"type": "text", "text": piece}] if piece else []
            parts += [drawing.image_part(*picture)] if picture else []
        return parts


def load(
    name: str, spec: EvalSpec, data: Path | None, place: Place, set_name: str | None = None
) -> QuestionSet:
    """Read and check the questions of the benchmark of this name. Raises InputError.

    Rows that have no id are numbered under `set_name`.
    """
    kind, spool, at_once = benchmark(name), Spool(), spec.scoring == "likelihood"
    assert kind, "the plan knows the names"
    if name == drawn.NAME:
        count = spec.examples or (drawn.DEFAULT_CHOICES if at_once else drawn.DEFAULT_EXAMPLES)
        found = drawn.questions(count, spool, blank=spec.blank_images, with_options=at_once)
        return QuestionSet(kind, "complete", found, spool, at_once)
    numbered: Numbered = enumerate(rows.from_file(data) if data else _download(name, spec, place))
    if spec.subjects:
        numbered = _of_subjects(numbered, spec.subjects, place)
    is_sampled_here = data or spec.subjects or name in rows.HUB  # or else by sgl-eval's loader
    if is_sampled_here and spec.examples and kind.sample_seed is not None:
        numbered = list(numbered)
        if spec.examples < len(numbered):
            numbered = random.Random(kind.sample_seed).sample(numbered, spec.examples)
    reader = RowReader(set_name or name, kind.kind, spec.protocol, spool)
    found = _read(reader, itertools.islice(numbered, spec.examples))
    if len(found) < (spec.examples or 1):
        wanted = f"`examples` asks for {spec.examples}" if spec.examples else "one is the least"
        message = f"{data or name} has {len(found)} questions, and {wanted}"
        raise InputError(Problem(message, place, "lower `examples`, or add questions"))
    return QuestionSet(kind, spec.protocol, found, spool, at_once)


def _of_subjects(numbered: Numbered, wanted: list[str], place: Place) -> Numbered:
    def plain(subject: str) -> str:
        return re.sub(r"[ _-]+", " ", subject.strip().lower())

    kept, known, chosen = [], set(), set(map(plain, wanted))
    for index, (row, where) in numbered:
        if subject := subject_of(row):
            known.add(subject)
            kept += [(index, (row, where))] if plain(subject) in chosen else []
    for subject in wanted:
        if plain(subject) not in map(plain, known):
            fix = suggest(subject, known) if known else "give the questions a `subject` column"
            raise InputError(Problem(f"no question has the subject `{subject}`", place, fix))
    return kept


def _read(reader: RowReader, numbered: Numbered) -> list[Question]:
    found: list[Question] = []
    first_seen: dict[str, Place] = {}
    problems: list[Problem] = []
    for index, (row, place) in numbered:
        try:
            question = reader.question(row, index, place.file.parent)
            first = first_seen.setdefault(question.id, place)
            if first != place:
                message = f"has the duplicate id `{question.id}`, first on line {first.line}"
                raise ValueError(message)
            found.append(question)
        except ValueError as error:
            message = f"this question {error}".replace("question `", "question's `")
            problems.append(Problem(message, place))
            if len(problems) == _MOST_PROBLEMS:
                break
    if problems:
        raise InputError(*problems)
    return found


def _download(name: str, spec: EvalSpec, place: Place) -> Iterator[tuple[Row, Place]]:
    try:
        if name in rows.HUB and (spec.revision or not upstream.has_cached(name)):
            return rows.from_hub(name, spec.revision)
        loaded = upstream.load_rows(name, None if spec.subjects else spec.examples)
        return ((row, Place(Path(name), number)) for number, row in enumerate(loaded, 1))
    except GraphgateError:
        raise
    except Exception as error:  # each source and HTTP library has errors of its own
        message = f"the questions of `{name}` can't be downloaded: {str(error).strip()[:300]}"
        raise InputError(Problem(message, place, "point `data:` at a local copy")) from error
