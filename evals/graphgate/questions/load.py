"""Loads and chooses an eval's questions, and builds the messages that ask each."""

import hashlib
import itertools
import json
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from graphgate.common import drawing
from graphgate.errors import GraphgateError, InputError, Place, Problem, suggest
from graphgate.questions import drawn, images, ocr, rows, short_answer, slots, upstream, user_grader
from graphgate.questions import names as column_names
from graphgate.questions.columns import Question, RowReader
from graphgate.questions.images import Blob, Spool
from graphgate.questions.refusals import Refusals, RowError
from graphgate.questions.rows import Row
from graphgate.questions.slots import SLOT, VIDEO_SLOT
from graphgate.questions.upstream import Benchmark
from graphgate.suite.schema import EvalSpec

Numbered = Iterable[tuple[int, tuple[Row, Place]]]  # rows, each with its index in the whole set

_OURS = {
    drawn.NAME: Benchmark(drawn.NAME, prompt=""),
    "ocrbench": Benchmark(ocr.KIND, prompt="", sample_seed=0),  # its rows are sorted by kind
}
GRADERS = {
    "choice": upstream.FIRST_CLASS["mmmu_pro"],
    "math": upstream.FIRST_CLASS["gsm8k"],
    short_answer.KIND: Benchmark(short_answer.KIND, prompt=""),
    "contains": Benchmark(ocr.KIND, prompt=""),
}
_ANSWERS = {
    "math": "a number or a formula",
    "multichoice": "an option's letter; also takes `scoring: likelihood`",
    ocr.KIND: "text that is read from an image",
    drawn.NAME: "a word from an image that graphgate draws; also takes `scoring: likelihood`",
}
_AT_ONCE = "Answer with the letter of the right option only."


def benchmark(name: str) -> Benchmark | None:
    """Find a benchmark by its name. sgl-eval's registry is slow to load, so it is tried last."""
    return _OURS.get(name) or upstream.FIRST_CLASS.get(name) or upstream.benchmarks().get(name)


def benchmark_of(name: str, spec: EvalSpec) -> Benchmark | None:
    """Return a benchmark as this eval asks and grades it, or None if the name is unknown.

    The user's own questions need no benchmark, and may have any name.
    """
    if not spec.grader:
        return benchmark(name)
    graded = GRADERS.get(spec.grader, Benchmark(user_grader.KIND, prompt=""))
    if spec.data and not spec.benchmark:
        return graded
    known = benchmark(name)
    if not known:
        return None
    return replace(known, kind=graded.kind, prompt=graded.prompt)


def names() -> list[str]:
    """Name every benchmark, ours first and then sgl-eval's."""
    return [*_OURS, *upstream.benchmarks()]


def about(name: str) -> str:
    """Say what kind of answer a benchmark expects. It is empty for an unknown name."""
    known = benchmark(name)
    return _ANSWERS[known.kind] if known else ""


@dataclass
class QuestionSet:
    """The questions of one eval, with all that decides how they are asked and graded."""

    benchmark: Benchmark
    protocol: str
    questions: list[Question]
    spool: Spool
    at_once: bool = False  # the letter is asked for with no reasoning, and not by the prompt
    prompt: str | None = None  # the eval's own, in place of the benchmark's
    grader: str | None = None
    unsent: list[str] = field(default_factory=list)  # columns
    _converted: dict[str, Blob] = field(default_factory=dict)  # by the original's digest

    @cached_property
    def content_hash(self) -> str:
        """Hash every part of every question, and the eval's own prompt and grader."""
        digest = hashlib.sha256()
        if self.prompt or self.grader:
            grader = user_grader.identity(self.grader or "")
            digest.update(json.dumps([self.prompt, grader]).encode())
        for question in self.questions:
            digest.update(_spelt_out(question).encode())
        return digest.hexdigest()

    def images_of(self, question: Question) -> list[tuple[bytes, str]]:
        """Return a question's images as they are sent, each with its MIME type."""
        pictures = []
        for blob in question.images:
            if question.images_as_stored and self.protocol == "sgl-eval":
                data = self.spool.get(blob)
                pictures.append((data, images.mime(data)))
            else:
                pictures.append((self._as_png(blob), "image/png"))
        return pictures

    def _as_png(self, blob: Blob) -> bytes:
        """Return an image as the protocol converts it. Each is converted once."""
        if blob.digest not in self._converted:
            stored = self.spool.get(blob)
            if self.protocol == "complete":
                converted = images.on_white(stored)
            else:
                converted = images.alpha_dropped(stored)
            if converted is stored:
                self._converted[blob.digest] = blob
            else:
                self._converted[blob.digest] = self.spool.put(converted)
        return self.spool.get(self._converted[blob.digest])

    def messages(self, question: Question) -> list[dict[str, Any]]:
        """Return the chat messages that ask a question."""
        pictures = self.images_of(question)
        prompt = self.benchmark.prompt  # the name of one of sgl-eval's, or empty
        text = question.text
        if self.prompt:
            prompt = ""
            text = self.prompt.replace("{question}", text)
        if self.at_once:
            text = f"{text}\n\n{_AT_ONCE}"
        elif prompt:
            text = upstream.render(prompt, text)

        placed = text.count(SLOT) + sum(said.count(SLOT) for _, said in question.earlier)
        if prompt and not (placed or question.earlier or question.videos):
            return [{"role": "user", "content": upstream.content(prompt, text, pictures)}]
        # Images that have no slot follow a text that has others, and precede one that has none.
        missing_slots = SLOT * (len(pictures) - placed)
        if SLOT in text:
            text += missing_slots
        else:
            text = missing_slots + text

        turns = [*question.earlier, ("user", text)]
        videos = [drawing.data_url(self.spool.get(blob), "video/mp4") for blob in question.videos]
        media: dict[str, Iterator[dict[str, object]]] = {
            SLOT: itertools.starmap(drawing.image_part, pictures),
            VIDEO_SLOT: ({"type": "video_url", "video_url": {"url": url}} for url in videos),
        }
        return [{"role": role, "content": slots.filled(said, media)} for role, said in turns]


def load(
    name: str, spec: EvalSpec, data: Path | None, place: Place, set_name: str | None = None
) -> QuestionSet:
    """Read and check the questions of the benchmark of this name. Raises InputError.

    Rows that have no id are numbered under `set_name`.
    """
    known = benchmark_of(name, spec)
    assert known, "the plan knows the names"
    spool = Spool()
    at_once = spec.scoring == "likelihood"
    if name == drawn.NAME:
        default_count = drawn.DEFAULT_CHOICES if at_once else drawn.DEFAULT_EXAMPLES
        count = spec.examples or default_count
        questions = drawn.questions(count, spool, blank=spec.blank_images, with_options=at_once)
        return QuestionSet(known, "complete", questions, spool, at_once)

    chosen_rows = _chosen_rows(name, spec, data, place, known.sample_seed)
    reader = RowReader(set_name or name, known.kind, spec.protocol, spool, spec.grader)
    questions = _read(reader, chosen_rows)
    _check_count(len(questions), spec.examples, data or name, place)
    unsent = list(reader.unsent) if data else []
    return QuestionSet(
        known, spec.protocol, questions, spool, at_once, spec.prompt, spec.grader, unsent
    )


def _chosen_rows(
    name: str, spec: EvalSpec, data: Path | None, place: Place, sample_seed: int | None
) -> Numbered:
    """Return the rows that an eval's `subjects` and `examples` pick, with its `columns` applied."""
    written = rows.from_file(data) if data else _download(name, spec, place)
    numbered: Numbered = enumerate(_renamed(written, spec.columns, place))
    if spec.subjects:
        numbered = _of_subjects(numbered, spec.subjects, place)
    is_sampled_here = data or spec.subjects or name in rows.HUB  # or else by sgl-eval's loader
    if is_sampled_here and spec.examples and sample_seed is not None:
        numbered = list(numbered)
        if spec.examples < len(numbered):
            numbered = random.Random(sample_seed).sample(numbered, spec.examples)
    return itertools.islice(numbered, spec.examples)


def _check_count(count: int, examples: int | None, source: Path | str, place: Place) -> None:
    """Raise InputError if there are no questions, or fewer than `examples` asks for."""
    if count >= (examples or 1):
        return
    wanted = f"`examples` asks for {examples}" if examples else "one is the least"
    fix = "lower `examples`, or add questions" if count else "add questions"
    raise InputError(Problem(f"{source} has {count} questions, and {wanted}", place, fix))


def _renamed(
    written: Iterable[tuple[Row, Place]], columns: dict[str, str | None], place: Place
) -> Iterator[tuple[Row, Place]]:
    """Yield the rows with the eval's `columns` setting applied.

    A row may lack a column, as one with no image does. If all do, its name is misspelt. So rows
    are held back until each column that the setting names has been seen.
    """
    remaining = iter(written)
    wanted = {column_names.plain(source) for source in columns.values() if source}
    seen: set[str] = set()
    held = []
    while wanted - seen:
        entry = next(remaining, None)
        if entry is None:
            break
        held.append(entry)
        row, _ = entry
        seen.update(map(column_names.plain, row))
    if held and wanted - seen:
        missing = min(wanted - seen)
        _, first_place = held[0]
        message = f"`columns` names `{missing}`, and no row of {first_place.file.name} has it"
        raise InputError(Problem(message, place, suggest(missing, seen)))

    for row, row_place in itertools.chain(held, remaining):
        row = column_names.renamed(row, columns)
        if row_place.file.stem == "metadata":
            row = column_names.with_its_file(row)
        yield row, row_place


def _of_subjects(numbered: Numbered, wanted: list[str], place: Place) -> Numbered:
    """Keep the rows of the wanted subjects. Raises InputError for a subject that no row has."""

    def plain(subject: str) -> str:
        return re.sub(r"[ _-]+", " ", subject.strip().lower())

    plain_wanted = set(map(plain, wanted))
    known = set()
    kept = []
    for index, (row, row_place) in numbered:
        subject = column_names.subject(row)
        if not subject:
            continue
        known.add(subject)
        if plain(subject) in plain_wanted:
            kept.append((index, (row, row_place)))
    for subject in wanted:
        if plain(subject) not in map(plain, known):
            fix = suggest(subject, known) if known else "give the questions a `subject` column"
            raise InputError(Problem(f"no question has the subject `{subject}`", place, fix))
    return kept


def _read(reader: RowReader, numbered: Numbered) -> list[Question]:
    """Turn rows into questions with distinct ids. Raises one InputError for all the bad rows."""
    by_id: dict[str, Question] = {}
    refusals = Refusals()
    repeats = Counter[str]()
    for index, (row, place) in numbered:
        try:
            question = replace(reader.question(row, index, place.file.parent), place=place)
            first = by_id.get(question.id)
            if first and first.place and _spelt_out(first) == _spelt_out(question):
                cause = "has the duplicate id `{}`, first on line {}, and asks the same"
                raise RowError(cause, question.id, first.place.line, fix="remove one of the two")
        except RowError as error:
            refusals.add(error, place)
            continue
        unique_id = question.id
        while unique_id in by_id:  # as in a file that numbers each of its parts anew
            repeats[question.id] += 1
            unique_id = f"{question.id} ({repeats[question.id] + 1})"
        by_id[unique_id] = replace(question, id=unique_id)
    problems = refusals.problems()
    if problems:
        raise InputError(*problems)
    return list(by_id.values())


def _spelt_out(question: Question) -> str:
    """Return a question as one text, to hash or to compare. Stored references hold its hash."""
    files = [blob.digest for blob in question.images + question.videos]
    return json.dumps([question.id, question.text, question.expected, *files, *question.earlier])


def _download(name: str, spec: EvalSpec, place: Place) -> Iterator[tuple[Row, Place]]:
    """Fetch a benchmark's rows from the Hub, or through sgl-eval. Raises InputError."""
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
