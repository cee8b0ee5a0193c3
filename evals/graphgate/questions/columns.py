"""Turns a row into a question. Its columns may be the original's, the Hub's or sgl-eval's.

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
    """What is asked, with its images and videos, and the answer that is expected."""

    id: str
    text: str  # before the benchmark's prompt is put around it
    expected: str
    images: tuple[Blob, ...] = ()
    subject: str | None = None
    options: int | None = None  # how many there are
    lost_images: bool = False  # it names images that the protocol does not send
    images_as_stored: bool = False  # sgl-eval converts MMMU-Pro's images, and no others
    rule: str | None = None  # how it is graded, where its benchmark's kind does not say it all
    videos: tuple[Blob, ...] = ()
    earlier: tuple[Turn, ...] = ()  # the conversation before it
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class RowReader:
    """Reads the rows of one eval, and keeps their images and videos in its spool."""

    name: str
    kind: str  # as in upstream.Benchmark
    protocol: str
    spool: Spool
    grader: str | None = None  # the eval's own, which sets its benchmark's ways aside
    unsent: dict[str, None] = field(default_factory=dict)  # columns, of all the rows so far

    def question(self, row: Row, index: int, folder: Path) -> Question:
        """Return a row's question. `index` numbers a row with no id. Paths start at `folder`."""
        is_chat = chats.is_chat(row)
        row = names.with_numbered_media(row)
        earlier: list[Turn] = []
        if is_chat:
            row, earlier = chats.unfolded(row)
        question_id = self._id(row, index)
        text = leftovers.with_passages(row, str(names.needed(row, *names.QUESTION)))
        answer = cells.answer(names.needed(row, *names.ANSWER))
        if self.grader and names.first(row, "system"):
            earlier = [("system", str(row.pop("system")))]

        # A row is prepared if it is in sgl-eval's columns, where the text has the options in it.
        is_prepared = "problem" in row and ("\nA) " in text or not row.get("options"))
        answer_names_a_column = self.grader and names.plain(answer) in row
        needs_options = self.kind == "multichoice" and (self.grader or not is_prepared)
        if answer_names_a_column or needs_options:
            row = names.with_options(row)
        self._check(row, text, folder)
        self.unsent.update(dict.fromkeys(leftovers.unsent(row)))

        question = Question(question_id, _storable(text), expected="", subject=names.subject(row))
        has_video = names.media(row, "video") or re.search(r"<video \d+>", text)
        if self.grader or is_chat or has_video:
            return self._as_written(row, question, earlier, folder)
        if self.kind == "math":
            return replace(question, expected=cells.math_answer(answer))
        if self.kind == ocr.KIND:
            return self._as_ocr(row, question, answer, folder)
        if is_prepared:
            return self._prepared(row, replace(question, expected=cells.letter(answer)), folder)
        return self._as_choice(row, question, answer, folder)

    def _id(self, row: Row, index: int) -> str:
        written_id = names.first(row, "id")
        if written_id is None:
            return f"{self.name}-{index}"
        return str(written_id).strip()

    def _check(self, row: Row, text: str, folder: Path) -> None:
        """Refuse a row whose media or options would not be sent, or that lacks an image."""
        image_columns = names.media(row, "image")
        options = names.first(row, *names.OPTIONS)
        if self.kind == "math" and not self.grader and (_named_images(text) or image_columns):
            fix = "to send it, add `grader: math` to the eval"
            raise RowError("has an image, and {} sends none", self.name, fix=fix)
        if _has_options(options) and self.kind not in ("multichoice", user_grader.KIND):
            fix = "use `grader: choice`; to leave them out, add `columns: {options: null}`"
            raise RowError("has options, which would not be sent", fix=fix)

        text = f"{text} {options or ''}"
        for marker in _ANY_SPELLING.finditer(text):
            is_usual = _NAMED_IMAGE.fullmatch(marker[0])
            if not is_usual and image_columns and self.protocol == "sgl-eval":
                raise RowError("has `{}`, which sgl-eval would send as text", marker[0])
        named = _named_images(text)
        if named and not image_columns:
            raise RowError("is missing").of(named[0])
        leftovers.check_media(row, text, folder)

    def _as_written(
        self, row: Row, question: Question, earlier: list[Turn], folder: Path
    ) -> Question:
        """Complete a question with every turn, image and video that its row has.

        No benchmark has a say in that.
        """
        if self.protocol == "sgl-eval":
            fix = "remove `protocol`"
            raise RowError("has messages or a video, which sgl-eval does not send", fix=fix)
        text, options = self._with_options(row, question.text)
        roles = [role for role, _ in earlier]
        texts = [_storable(said) for _, said in earlier]
        texts.append(text)
        texts, image_columns = slots.placed("image", texts, row)
        texts, video_columns = slots.placed("video", texts, row)
        return replace(
            question,
            text=texts[-1],
            earlier=tuple(zip(roles, texts[:-1], strict=True)),
            expected=self._expected(names.needed(row, *names.ANSWER), options),
            options=len(options) if options else None,
            images=self._files(row, image_columns, folder),
            videos=self._files(row, video_columns, folder),
            rule=self.grader if self.kind == user_grader.KIND else None,
        )

    def _with_options(self, row: Row, text: str) -> tuple[str, list[Any] | None]:
        """List a row's options under its text. Returns the text, and any options that it added."""
        cell = names.first(row, *names.OPTIONS)
        is_listed = "problem" in row and "\nA) " in text  # as in sgl-eval's rows
        if _has_options(cell) and not is_listed:
            options = cells.flat(cells.options(cell))
            return _storable(upstream.with_options(text, options)), options
        if self.kind == "multichoice" and not _LISTS_OPTIONS.search(text):
            fix = "give them as a list in `options`, or in columns named A, B and so on"
            raise RowError("has no options to choose from", fix=fix)
        return text, None

    def _expected(self, answer: Any, options: list[Any] | None) -> str:
        """Return an answer in the form that this kind of grader reads."""
        if self.kind == "math":
            return cells.math_answer(answer)
        if self.kind == "multichoice":
            return cells.letter(str(answer), options)
        if self.kind == user_grader.KIND:
            return json.dumps(answer, default=str)
        return _storable(ocr.expected(cells.short_answers(answer)))

    def _as_ocr(self, row: Row, question: Question, answer: Any, folder: Path) -> Question:
        """Complete a question of OCRBench, which must have an image."""
        blobs = self._files(row, names.media(row, "image") or ["image"], folder)
        return replace(
            question,
            subject=question.subject or row.get("type"),
            rule=ocr.rule_for(row.get("dataset") or row.get("dataset_name")),
            expected=ocr.expected(cells.texts(answer)),
            images=blobs,
        )

    def _prepared(self, row: Row, question: Question, folder: Path) -> Question:
        """Add the images to a question in sgl-eval's columns, whose text has its options."""
        blobs = self._files(row, names.media(row, "image"), folder)
        text = _usual_spelling(question.text)
        needed = max(text.count(upstream.IMAGE_SLOT), len(set(_named_images(text))))
        if needed > len(blobs):
            raise RowError("names an image that it does not have in `image_path`")
        if self.protocol == "complete":
            text = text.replace(upstream.IMAGE_SLOT, SLOT)
            text = _NAMED_IMAGE.sub(SLOT, text, count=len(blobs))
        return replace(question, text=text, images=blobs, images_as_stored=True)

    def _as_choice(self, row: Row, question: Question, answer: Any, folder: Path) -> Question:
        """Complete a benchmark's multiple-choice question, whose options have a column."""
        options = cells.options(names.needed(row, *names.OPTIONS))
        text, image_columns, lost_images = self._lay_out(row, question.text, options)
        blobs = self._files(row, image_columns, folder)
        flat_options = cells.flat(options)
        return replace(
            question,
            text=text,
            expected=cells.letter(answer, flat_options),
            images=blobs,
            options=len(flat_options),
            lost_images=lost_images,
        )

    def _lay_out(self, row: Row, question: str, options: list[Any]) -> tuple[str, list[str], bool]:
        """Join a question and its options, with a slot for each image that the protocol places.

        Returns the text, the columns of its images in order, and whether any are left out.
        """
        whole = upstream.with_options(question, cells.flat(options))
        if self.protocol == "complete":
            question = _usual_spelling(question)
            whole = _usual_spelling(whole)
        in_question = _named_images(question)
        named = _named_images(whole)

        # A question that names no image is about its first, or about all if its options name none.
        if in_question:
            implied = []
        elif named:
            implied = names.media(row, "image")[:1]
        else:
            implied = names.media(row, "image")

        if self.protocol == "sgl-eval":
            sent = in_question or implied[:1]
            left_out = set(named + implied) - set(sent)
            text = upstream.with_options(_NAMED_IMAGE.sub(upstream.IMAGE_SLOT, question), options)
            return text, sent, bool(left_out)
        text = _NAMED_IMAGE.sub(SLOT, whole.replace(SLOT, ""))
        unnamed = [column for column in implied if column not in named]
        return text, named + unnamed, False

    def _files(self, row: Row, columns: Sequence[str], folder: Path) -> tuple[Blob, ...]:
        """Check the image or the video in each column, and keep it in the spool."""
        blobs = {}
        for column in dict.fromkeys(columns):
            is_video = column.startswith("video")
            try:
                data = cells.file_bytes(row.get(column), folder)
                if is_video:
                    images.verify_video(data)
                else:
                    images.verify(data)
            except RowError as error:
                if is_video:
                    error.fix = (
                        "give a local video, or leave its column out: `columns: {NAME: null}`"
                    )
                raise error.of(column) from error
            blobs[column] = self.spool.put(data)
        return tuple(blobs[column] for column in columns)


def _has_options(cell: Any) -> bool:
    """Say whether a cell of options is neither empty nor a printed empty list."""
    return bool(cell) and cells.as_list(cell) != []


def _storable(text: str) -> str:
    """Replace what UTF-8 can't hold, such as half of a surrogate pair, with `?`."""
    return text.encode(errors="replace").decode()


def _usual_spelling(text: str) -> str:
    """Respell markers such as `<img_1>` as `<image 1>`."""

    def respell(marker: re.Match[str]) -> str:
        if _NAMED_IMAGE.match(marker[0]):
            return marker[0]
        return f"<image {marker[1]}>"

    return _ANY_SPELLING.sub(respell, text)


def _named_images(text: str) -> list[str]:
    """Return the column of each image that a text names: `image_2` for `<image 2>`."""
    return [f"image_{int(number)}" for number in _NAMED_IMAGE.findall(text)]
