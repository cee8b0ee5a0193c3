"""From a row, in the original's, the Hub's or sgl-eval's columns, to a question.

Every function here raises RowError for a row that can't be asked faithfully.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from graphgate.errors import Place
from graphgate.questions import (
    cells,
    chats,
    images,
    leftovers,
    names,
    ocr,
    slots,
    upstream,
    user_grader,
)
from graphgate.questions.chats import Turn
from graphgate.questions.images import Blob, Spool
from graphgate.questions.refusals import RowError
from graphgate.questions.rows import Row
from graphgate.questions.slots import SLOT

_NAMED_IMAGE = re.compile(r"<image\s+(\d+)>")
_ANY_SPELLING = re.compile(r"<(?:image|img)[ _-]*(\d+)>", re.IGNORECASE)
_LISTS_OPTIONS = re.compile(r"\bA[).:].*\bB[).:]", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    id: str
    text: str  # before the benchmark's prompt is put around it
    expected: str
    images: tuple[Blob, ...] = ()
    subject: str | None = None
    options: int | None = None
    lost_images: bool = False  # it names images that the protocol does not send
    images_as_stored: bool = False  # sgl-eval converts MMMU-Pro's images, and no others
    rule: str | None = None  # how it is graded, where its benchmark's kind does not say it all
    videos: tuple[Blob, ...] = ()
    earlier: tuple[Turn, ...] = ()  # the conversation before it
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class RowReader:
    name: str
    kind: str
    protocol: str
    spool: Spool
    grader: str | None = None  # the eval's own, which sets its benchmark's ways aside
    unsent: dict[str, None] = field(default_factory=dict)  # columns, of all the rows so far

    def question(self, row: Row, index: int, folder: Path) -> Question:
        row, is_chat = names.with_numbered_media(row), chats.is_chat(row)
        row, earlier = chats.unfolded(row) if is_chat else (row, [])
        key = names.first(row, "id")
        key = f"{self.name}-{index}" if key is None else str(key).strip()
        text = leftovers.with_passages(row, str(names.needed(row, *names.QUESTION)))
        answer = cells.answer(names.needed(row, *names.ANSWER))
        if self.grader and names.first(row, "system"):
            earlier = [("system", str(row.pop("system")))]
        is_prepared = "problem" in row and ("\nA) " in text or not row.get("options"))
        is_lettered = self.grader and names.plain(answer) in row
        if is_lettered or (self.kind == "multichoice" and (self.grader or not is_prepared)):
            row = names.with_options(row)
        self._check(row, text, folder)
        self.unsent.update(dict.fromkeys(leftovers.unsent(row)))
        question = Question(key, _storable(text), "", subject=names.subject(row))
        has_video = names.media(row, "video") or re.search(r"<video \d+>", text)
        if self.grader or is_chat or has_video:
            return self._as_written(row, question, earlier, folder)
        if self.kind == "math":
            return replace(question, expected=cells.math_answer(answer))
        if self.kind == ocr.KIND:
            sent = self._files(row, names.media(row, "image") or ["image"], folder)
            rule = ocr.rule_for(row.get("dataset") or row.get("dataset_name"))
            question = replace(question, subject=question.subject or row.get("type"), rule=rule)
            return replace(question, expected=ocr.expected(cells.texts(answer)), images=sent)
        if is_prepared:
            return self._prepared(row, replace(question, expected=cells.letter(answer)), folder)
        options = cells.options(names.needed(row, *names.OPTIONS))
        text, columns, lost = self._lay_out(row, question.text, options)
        sent, flat = self._files(row, columns, folder), cells.flat(options)
        return Question(
            key, text, cells.letter(answer, flat), sent, question.subject, len(flat), lost
        )

    def _check(self, row: Row, text: str, folder: Path) -> None:
        known, options = names.media(row, "image"), names.first(row, *names.OPTIONS)
        if self.kind == "math" and not self.grader and (_named(text) or known):
            fix = "to send it, add `grader: math` to the eval"
            raise RowError("has an image, and {} sends none", self.name, fix=fix)
        if (
            options
            and cells.as_list(options) != []
            and self.kind not in ("multichoice", user_grader.KIND)
        ):
            fix = "use `grader: choice`; to leave them out, add `columns: {options: null}`"
            raise RowError("has options, which would not be sent", fix=fix)
        text = f"{text} {options or ''}"
        for marker in _ANY_SPELLING.finditer(text):
            is_usual = _NAMED_IMAGE.fullmatch(marker[0])
            if not is_usual and known and self.protocol == "sgl-eval":
                raise RowError("has `{}`, which sgl-eval would send as text", marker[0])
        if _named(text) and not known:
            raise RowError("is missing").of(_named(text)[0])
        leftovers.check_media(row, text, folder)

    def _as_written(
        self, row: Row, question: Question, earlier: list[Turn], folder: Path
    ) -> Question:
        """With every turn, image and video that the row has. No benchmark has a say in that."""
        if self.protocol == "sgl-eval":
            fix = "remove `protocol`"
            raise RowError("has messages or a video, which sgl-eval does not send", fix=fix)
        text, flat = question.text, None
        options = names.first(row, *names.OPTIONS)
        is_listed = "problem" in row and "\nA) " in text  # as in sgl-eval's rows
        if options and cells.as_list(options) != [] and not is_listed:
            flat = cells.flat(cells.options(options))
            text = _storable(upstream.with_options(text, flat))
        elif self.kind == "multichoice" and not _LISTS_OPTIONS.search(text):
            fix = "give them as a list in `options`, or in columns named A, B and so on"
            raise RowError("has no options to choose from", fix=fix)
        texts = [*(_storable(said) for _, said in earlier), text]
        texts, image_columns = slots.placed("image", texts, row)
        texts, video_columns = slots.placed("video", texts, row)
        return replace(
            question,
            text=texts[-1],
            earlier=tuple(zip((role for role, _ in earlier), texts[:-1], strict=True)),
            expected=self._expected(names.needed(row, *names.ANSWER), flat),
            options=len(flat) if flat else None,
            images=self._files(row, image_columns, folder),
            videos=self._files(row, video_columns, folder),
            rule=self.grader if self.kind == user_grader.KIND else None,
        )

    def _expected(self, answer: Any, options: list[Any] | None) -> str:
        if self.kind == "math":
            return cells.math_answer(answer)
        if self.kind == "multichoice":
            return cells.letter(str(answer), options)
        if self.kind == user_grader.KIND:
            return json.dumps(answer, default=str)
        return _storable(ocr.expected(cells.short_answers(answer)))

    def _prepared(self, row: Row, question: Question, folder: Path) -> Question:
        """A row in sgl-eval's columns, whose text already has its options."""
        sent = self._files(row, names.media(row, "image"), folder)
        text = _usual_spelling(question.text)
        if max(text.count(upstream.IMAGE_SLOT), len(set(_named(text)))) > len(sent):
            raise RowError("names an image that it does not have in `image_path`")
        if self.protocol == "complete":
            text = _NAMED_IMAGE.sub(SLOT, text.replace(upstream.IMAGE_SLOT, SLOT), len(sent))
        return replace(question, text=text, images=sent, images_as_stored=True)

    def _lay_out(self, row: Row, question: str, options: list[Any]) -> tuple[str, list[str], bool]:
        """The text, the columns of its images in order, and whether any are left out."""
        whole = upstream.with_options(question, cells.flat(options))
        if self.protocol == "complete":
            question, whole = _usual_spelling(question), _usual_spelling(whole)
        in_question, named = _named(question), _named(whole)
        # A question that names no image is about its first, or about all if its options name none.
        unnamed = [] if in_question else names.media(row, "image")[: 1 if named else None]
        if self.protocol == "sgl-eval":
            sent = in_question or unnamed[:1]
            text = upstream.with_options(_NAMED_IMAGE.sub(upstream.IMAGE_SLOT, question), options)
            return text, sent, bool({*named, *unnamed} - {*sent})
        text = _NAMED_IMAGE.sub(SLOT, whole.replace(SLOT, ""))
        return text, named + [column for column in unnamed if column not in named], False

    def _files(self, row: Row, columns: Sequence[str], folder: Path) -> tuple[Blob, ...]:
        blobs = {}
        for column in dict.fromkeys(columns):
            try:
                data = cells.file_bytes(row.get(column), folder)
                (images.verify_video if column.startswith("video") else images.verify)(data)
            except RowError as error:
                if column.startswith("video"):
                    error.fix = (
                        "give a local video, or leave its column out: `columns: {NAME: null}`"
                    )
                raise error.of(column) from error
            blobs[column] = self.spool.put(data)
        return tuple(blobs[column] for column in columns)


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _usual_spelling(text: str) -> str:
    return _ANY_SPELLING.sub(
        lambda found: found[0] if _NAMED_IMAGE.match(found[0]) else f"<image {found[1]}>", text
    )


def _named(text: str) -> list[str]:
    return [f"image_{int(number)}" for number in _NAMED_IMAGE.findall(text)]
