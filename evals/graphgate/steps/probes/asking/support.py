"""Which generation settings a live SGLang server is known to lack, or to ignore.

A request with such a setting is not sent, and the result says so. Its scene keeps its key, so the
other requests can be compared with any release or variant.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from graphgate.engine.replies import NO_LIMITS, PENALTIES
from graphgate.launch.server import Server
from graphgate.steps.probes.judge import known_gaps
from graphgate.steps.probes.scene import Ask
from graphgate.store.variant_folder import VariantFolder

_DRAFTS_IN_BLOCKS = ("DFLASH", "DSPARK")
_OLD_SERIES = "0.5."
_COUNTED = (*PENALTIES, "min_tokens")  # these depend on a count of the tokens so far


@dataclass(frozen=True)
class Support:
    """What decides which settings a server obeys."""

    fields: Collection[str] = ()  # of a chat request, if the server describes them
    is_old: bool = False  # it is from before 1.0, which rewrote sampling
    speculation: str = ""
    is_deterministic: bool = False
    is_split: bool = False  # into a prefill server and a decode server
    retracts: bool = False  # on purpose, every few steps

    @classmethod
    def of(cls, server: Server, folder: VariantFolder) -> Self:
        settings = server.info.others.get("decode", server.info).resolved
        return cls(
            fields=server.client.description.chat_fields,
            is_old=known_gaps.release_of(folder).startswith(_OLD_SERIES),
            speculation=str(settings.get("speculative_algorithm") or "").upper(),
            is_deterministic=bool(settings.get("enable_deterministic_inference")),
            is_split="decode" in server.info.others,
            retracts=bool(folder.variant.env.get("SGLANG_TEST_RETRACT")),
        )

    @property
    def obeys_seeds(self) -> bool:
        """Say whether a seed fixes a reply. Under speculation, the drafts have a part in it."""
        return not self.speculation and (self.is_deterministic or not self.is_old)

    def renders_as_transformers(self, ask: Ask) -> bool:
        """Say whether both make one prompt of a request. Before 1.0, SGLang adds a key to tools."""
        return not (self.is_old and "tools" in ask.fields)

    def lacking_field(self, ask: Ask) -> str | None:
        """Return the first of a request's further fields that the server can't be held to."""
        for name, value in ask.fields.items():
            if (name, value) in NO_LIMITS.items():
                continue
            is_unknown = self.fields and name not in self.fields
            if is_unknown or self._refuses(name) or (self.is_old and self._ignores(name, ask)):
                return name
        return None

    def _refuses(self, name: str) -> bool:
        """Say whether SGLang turns this field down here, as it does from 1.0 on."""
        if name == "min_p":
            return bool(self.speculation)
        return name == "n" and self.is_split

    def _ignores(self, name: str, ask: Ask) -> bool:
        """Say whether a release before 1.0 is known not to obey this field of a request."""
        drafts_in_blocks = self.speculation in _DRAFTS_IN_BLOCKS
        if name == "min_p":  # with a seed, it kills the server
            return self.is_deterministic
        if name in _COUNTED and (drafts_in_blocks or self.retracts):
            return True  # the first never counts a token, and the second forgets its counts
        # They count a token late, and under speculation only one of each verify pass.
        if name in PENALTIES:
            return not ask.tested  # whose rule allows for that
        if name == "min_tokens":
            return bool(self.speculation) and ask.fields[name] < ask.max_tokens
        return name == "custom_logit_processor"  # they have none that is called by a name
