"""An eval's chosen questions, and the message that asks each."""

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

Numbered = Iterable[tuple[int, tuple[Row, Place]]]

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
    return _OURS.get(name) or upstream.FIRST_CLASS.get(name) or upstream.benchmarks().get(name)


def benchmark_of(name: str, spec: EvalSpec) -> Benchmark | None:
    """As this eval asks and grades it. The user's own questions need no benchmark."""
    if not spec.grader:
        return benchmark(name)
    graded = GRADERS.get(spec.grader, Benchmark(user_grader.KIND, prompt=""))
    if spec.data and not spec.benchmark:
        return graded
    known = benchmark(name)
    return replace(known, kind=graded.kind, prompt=graded.prompt) if known else None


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
    prompt: str | None = None  # the eval's own, in place of the benchmark's
    grader: str | None = None
    unsent: list[str] = field(default_factory=list)  # columns
    _converted: dict[str, Blob] = field(default_factory=dict)

    @cached_property
    def content_hash(self) -> str:
        """Changes with any part of any question, and with the eval's own prompt or grader."""
        digest = hashlib.sha256()
        if self.prompt or self.grader:
            digest.update(
                json.dumps([self.prompt, user_grader.identity(self.grader or "")]).encode()
            )
        for question in self.questions:
            digest.update(_spelt_out(question).encode())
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

    def messages(self, question: Question) -> list[dict[str, Any]]:
        prompt, pictures, text = self.benchmark.prompt, self.images_of(question), question.text
        if self.prompt:
            prompt, text = "", self.prompt.replace("{question}", text)
        if self.at_once:
            text = f"{text}\n\n{_AT_ONCE}"
        elif prompt:
            text = upstream.render(prompt, text)
        turns = [*question.earlier, ("user", text)]
        unplaced = len(pictures) - sum(said.count(SLOT) for _, said in turns)
        if prompt and unplaced == len(pictures) and not (question.earlier or question.videos):
            return [{"role": "user", "content": upstream.content(prompt, text, pictures)}]
        turns[-1] = "user", text + SLOT * unplaced if SLOT in text else SLOT * unplaced + text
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
    kind, spool, at_once = benchmark_of(name, spec), Spool(), spec.scoring == "likelihood"
    assert kind, "the plan knows the names"
    if name == drawn.NAME:
        count = spec.examples or (drawn.DEFAULT_CHOICES if at_once else drawn.DEFAULT_EXAMPLES)
        found = drawn.questions(count, spool, blank=spec.blank_images, with_options=at_once)
        return QuestionSet(kind, "complete", found, spool, at_once)
    written = rows.from_file(data) if data else _download(name, spec, place)
    numbered: Numbered = enumerate(_renamed(written, spec.columns, place))
    if spec.subjects:
        numbered = _of_subjects(numbered, spec.subjects, place)
    is_sampled_here = data or spec.subjects or name in rows.HUB  # or else by sgl-eval's loader
    if is_sampled_here and spec.examples and kind.sample_seed is not None:
        numbered = list(numbered)
        if spec.examples < len(numbered):
            numbered = random.Random(kind.sample_seed).sample(numbered, spec.examples)
    reader = RowReader(set_name or name, kind.kind, spec.protocol, spool, spec.grader)
    found = _read(reader, itertools.islice(numbered, spec.examples))
    if len(found) < (spec.examples or 1):
        wanted = f"`examples` asks for {spec.examples}" if spec.examples else "one is the least"
        message = f"{data or name} has {len(found)} questions, and {wanted}"
        fix = "lower `examples`, or add questions" if found else "add questions"
        raise InputError(Problem(message, place, fix))
    unsent = list(reader.unsent) if data else []
    return QuestionSet(kind, spec.protocol, found, spool, at_once, spec.prompt, spec.grader, unsent)


def _renamed(
    written: Iterable[tuple[Row, Place]], columns: dict[str, str | None], place: Place
) -> Iterator[tuple[Row, Place]]:
    """A row may lack a column, as one with no image does. If all do, its name is misspelt."""
    written, held, seen = iter(written), [], set[str]()
    wanted = {column_names.plain(source) for source in columns.values() if source}
    while wanted - seen and (found := next(written, None)):
        held.append(found)
        seen.update(map(column_names.plain, found[0]))
    for missing in sorted(wanted - seen) if held else ():
        message = f"`columns` names `{missing}`, and no row of {held[0][1].file.name} has it"
        raise InputError(Problem(message, place, suggest(missing, seen)))
    for row, where in itertools.chain(held, written):
        row = column_names.renamed(row, columns)
        yield column_names.with_its_file(row) if where.file.stem == "metadata" else row, where


def _of_subjects(numbered: Numbered, wanted: list[str], place: Place) -> Numbered:
    def plain(subject: str) -> str:
        return re.sub(r"[ _-]+", " ", subject.strip().lower())

    kept, known, chosen = [], set(), set(map(plain, wanted))
    for index, (row, where) in numbered:
        if subject := column_names.subject(row):
            known.add(subject)
            kept += [(index, (row, where))] if plain(subject) in chosen else []
    for subject in wanted:
        if plain(subject) not in map(plain, known):
            fix = suggest(subject, known) if known else "give the questions a `subject` column"
            raise InputError(Problem(f"no question has the subject `{subject}`", place, fix))
    return kept


def _read(reader: RowReader, numbered: Numbered) -> list[Question]:
    by_id: dict[str, Question] = {}
    refusals, uses = Refusals(), Counter[str]()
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
        key = question.id
        while key in by_id:  # as in a file that numbers each of its parts anew
            uses[question.id] += 1
            key = f"{question.id} ({uses[question.id] + 1})"
        by_id[key] = replace(question, id=key)
    if problems := refusals.problems():
        raise InputError(*problems)
    return list(by_id.values())


def _spelt_out(question: Question) -> str:
    files = [blob.digest for blob in question.images + question.videos]
    return json.dumps([question.id, question.text, question.expected, *files, *question.earlier])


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
