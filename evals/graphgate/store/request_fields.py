"""The fields that a server's chat requests can have, and those that were sent to it."""

from collections.abc import Iterable

from pydantic import BaseModel

from graphgate.store.variant_folder import VariantFolder


class _FieldsState(BaseModel):
    described_fields: list[str] = []
    sent_fields: list[str] = []


def note(variant: VariantFolder, described: Iterable[str], sent: Iterable[str]) -> None:
    """Add these fields to the variant's state, which may have some from before a resume."""
    state = variant.read(_FieldsState)
    state.described_fields = sorted({*state.described_fields, *described})
    state.sent_fields = sorted({*state.sent_fields, *sent})
    variant.write(state)


def never_sent(variants: Iterable[VariantFolder]) -> list[str]:
    """Return the fields that one of these variants' servers describes, and none of them got."""
    described: set[str] = set()
    sent: set[str] = set()
    for variant in variants:
        state = variant.read(_FieldsState)
        described.update(state.described_fields)
        sent.update(state.sent_fields)
    return sorted(described - sent)
