"""From a row, in the original's, the Hub's or sgl-eval's columns, to a question.

Every function here raises ValueError for a row that can't be asked faithfully.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphgate.questions import cells, images, leftovers, ocr, upstream
from graphgate.questions.images import Blob, Spool
from graphgate.questions.rows import Row

SLOT = "\ufffc"  # marks an image's place under `complete`, so that "[image]" in a text stays text
_NAMED_IMAGE = re.compile(r"<image\s+(\d+)>")
_ANY_SPELLING = re.compile(r"<(?:image|img)[ _-]*(\d+)>", re.IGNORECASE)
_QUESTION = ("problem", "question")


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
    rule: str | None = None  # how it is graded, where its benchmark has several ways


def subject_of(row: Row) -> str | None:
    row = _lower(row)
    columns = ("subject", "category", "subtopic", "question_type")
    return next((str(row[column]) for column in columns if row.get(column)), None)


@dataclass(frozen=True)
class RowReader:
    name: str
    kind: str
    protocol: str
    spool: Spool

    def question(self, row: Row, index: int, folder: Path) -> Question:
        row = _with_usual_image_columns(_lower(row))
        key = row.get("id")
        key = f"{self.name}-{index}" if key in (None, "") else str(key).strip()
        text = leftovers.with_passages(row, str(_column(row, *_QUESTION)))
        text = text.encode(errors="replace").decode()
        answer, subject = _column(row, "expected_answer", "answer", "answers"), subject_of(row)
        if self.kind == "math" and (_named(text) or _image_columns(row)):
            raise ValueError(f"has an image, and {self.name} sends none")
        self._check_images(row, f"{text} {row.get('options') or ''}", folder)
        if self.kind == "math":
            return Question(key, text, cells.math_answer(answer), subject=subject)
        if self.kind == ocr.KIND:
            sent = tuple(self._image(row, own, folder) for own in _image_columns(row) or ["image"])
            rule = ocr.rule_for(row.get("dataset") or row.get("dataset_name"))
            subject = subject or row.get("type")
            return Question(key, text, ocr.expected(cells.texts(answer)), sent, subject, rule=rule)
        if "problem" in row and ("\nA) " in text or not row.get("options")):
            question = Question(key, text, cells.letter(answer), (), subject)
            return self._prepared(row, question, folder)
        options = cells.options(_column(row, "options", "choices"))
        text, columns, lost = self._lay_out(row, text, options)
        blobs = {column: self._image(row, column, folder) for column in dict.fromkeys(columns)}
        sent, flat = tuple(blobs[column] for column in columns), cells.flat(options)
        return Question(key, text, cells.letter(answer, flat), sent, subject, len(flat), lost)

    def _check_images(self, row: Row, text: str, folder: Path) -> None:
        known = _image_columns(row)
        for marker in _ANY_SPELLING.finditer(text):
            is_usual = _NAMED_IMAGE.fullmatch(marker[0])
            if not is_usual and known and self.protocol == "sgl-eval":
                raise ValueError(f"has `{marker[0]}`, which sgl-eval would send as text")
        read = (*_QUESTION, "id", "answer", "answers", "expected_answer", "options", "choices")
        others = {column: value for column, value in row.items() if column not in read}
        if _named(text) and not known:
            raise ValueError(f"`{_named(text)[0]}` is missing")
        leftovers.check_images(others, text, known, folder)

    def _prepared(self, row: Row, question: Question, folder: Path) -> Question:
        """A row in sgl-eval's columns, whose text already has its options."""
        sent = tuple(self._image(row, column, folder) for column in _image_columns(row))
        text = _usual_spelling(question.text)
        if max(text.count(upstream.IMAGE_SLOT), len(set(_named(text)))) > len(sent):
            raise ValueError("names an image that it does not have in `image_path`")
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
        unnamed = [] if in_question else _image_columns(row)[: 1 if named else None]
        if self.protocol == "sgl-eval":
            sent = in_question or unnamed[:1]
            text = upstream.with_options(_NAMED_IMAGE.sub(upstream.IMAGE_SLOT, question), options)
            return text, sent, bool({*named, *unnamed} - {*sent})
        text = _NAMED_IMAGE.sub(SLOT, whole.replace(SLOT, ""))
        return text, named + [column for column in unnamed if column not in named], False

    def _image(self, row: Row, column: str, folder: Path) -> Blob:
        try:
            data = cells.image_bytes(row.get(column), folder)
            images.verify(data)
        except ValueError as error:
            raise ValueError(f"`{column}` {error}") from error
        return self.spool.put(data)


def _usual_spelling(text: str) -> str:
    return _ANY_SPELLING.sub(
        lambda found: found[0] if _NAMED_IMAGE.match(found[0]) else f"<image {found[1]}>", text
    )


def _named(text: str) -> list[str]:
    return [f"image_{int(number)}" for number in _NAMED_IMAGE.findall(text)]


def _lower(row: Row) -> Row:
    return {str(key).strip().lower(): value for key, value in row.items()}


def _with_usual_image_columns(row: Row) -> Row:
    """`image1`, `image_url` and a list in `images`, unless the row has the usual columns too."""
    if _image_columns(row):
        return row
    usual = {}
    for column, value in row.items():
        if value and (found := re.fullmatch(r"(?:image|img)[ _-]?(\d*)(?:_url)?", column)):
            usual[f"image_{int(found[1] or 1)}"] = value
        elif value and column in ("images", "image_urls", "image_paths"):
            listed = cells.as_list(value)
            for number, image in enumerate([value] if listed is None else listed, 1):
                usual[f"image_{number}"] = image
    return row | usual


def _image_columns(row: Row) -> list[str]:
    found = [key for key in row if re.fullmatch(r"image(_\d+|_path)?", key) and row[key]]
    return sorted(found, key=lambda key: re.sub(r"\d+", lambda number: number[0].zfill(9), key))


def _column(row: Row, *names: str) -> Any:
    for name in names:
        if row.get(name) is not None and str(row[name]).strip():
            return row[name]
    wanted = " or ".join(f"`{name}`" for name in names[:2])
    raise ValueError(f"has no {wanted}; its columns are {', '.join(row)[:200]}")
