"""The probe replies of a side that a variant is compared with."""

from dataclasses import dataclass, field
from typing import Self

from graphgate.steps.probes import measures, records
from graphgate.steps.probes.records import ProbeState
from graphgate.store.records import BaselineReply
from graphgate.store.reference import Reference
from graphgate.store.variant_folder import VariantFolder


@dataclass(frozen=True)
class TheirReplies:
    """All of another side's replies, and what is known of its server. `Side.read` gives this."""

    replies: dict[str, BaselineReply]  # by key, as that side stored them
    sees_images: bool | None = None  # a reference does not say
    tokenizer: dict[str, str] = field(default_factory=dict)
    context: int | None = None
    former_keys: dict[str, str] = field(default_factory=dict)  # as in `ProbeState`
    known_probes: list[str] | None = None  # of a reference: all that its release had

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None:
        if name not in variant.state.done:
            return None
        state = variant.read(ProbeState)
        return cls(
            replies=measures.as_baseline(variant.name, records.replies(variant)).replies,
            sees_images=state.sees_images,
            tokenizer=state.tokenizer,
            context=state.sizes.context if state.sizes else None,
            former_keys=state.former_keys,
        )

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> Self | None:
        if not reference.probes:
            return None
        return cls(
            replies=reference.probes.replies,
            tokenizer=reference.provenance.get("tokenizer", {}),
            known_probes=reference.provenance.get("known_probes"),
        )

    def has_another_tokenizer(self, ours: ProbeState) -> bool:
        """Say whether any mark that both sides have of their tokenizers differs."""
        shared = self.tokenizer.keys() & ours.tokenizer.keys()
        return any(self.tokenizer[mark] != ours.tokenizer[mark] for mark in shared)
