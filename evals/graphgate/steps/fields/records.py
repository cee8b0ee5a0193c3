"""What the step `fields` stores: a line of fields.jsonl for each request."""

from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from graphgate.engine.endpoints.exchange import Leaf
from graphgate.engine.replies import Body
from graphgate.store import jsonfiles
from graphgate.store.reference import Reference
from graphgate.store.variant_folder import VariantFolder

PLAIN = "a plain request"
TEXT = "a text"
TEXT_AGAIN = "the same text again"


class FieldReply(BaseModel):
    """One request, and what came back."""

    path: str
    kind: str  # of request, in words
    body: Body = {}
    carried: list[str] = []  # the names of the variant's fields that it had
    status: int = 0  # stays 0 if no reply came, or none that can be read
    problem: str | None = None  # the server's words for an error
    values: dict[str, Leaf] = {}  # by their place in the JSON
    passed_over: list[str] = []  # the keys whose values vary on a healthy server

    @property
    def case(self) -> str:
        return f"{self.kind} through {self.path}"

    @property
    def is_answered(self) -> bool:
        return self.status == HTTPStatus.OK

    @property
    def is_refused(self) -> bool:
        return HTTPStatus.BAD_REQUEST <= self.status < HTTPStatus.INTERNAL_SERVER_ERROR

    @property
    def is_broken(self) -> bool:
        return not (self.is_answered or self.is_refused)


@dataclass(frozen=True)
class AllReplies:
    """All that one server answered. A reference keeps none of it."""

    by_case: dict[str, FieldReply]

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None:
        if name not in variant.state.done:
            return None
        return cls({reply.case: reply for reply in jsonfiles.lines(FieldReply, file_of(variant))})

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> None:
        """Return nothing, as replies may rightly change from one release to the next."""

    def to(self, kind: str, path: str) -> FieldReply | None:
        """Return the reply to one kind of request through this path."""
        return self.by_case.get(FieldReply(path=path, kind=kind).case)


def file_of(variant: VariantFolder) -> Path:
    """Return the file that has a variant's replies."""
    return variant.path / "fields.jsonl"
