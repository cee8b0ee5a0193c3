"""The sizes, in tokens, that probes are aimed at: a live server's, and a variant's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from graphgate.engine.replies import Effort
from graphgate.engine.settings import DECODER_REPLAY, REPLAY_WINDOW, Settings
from graphgate.engine.tiers import Tiers
from graphgate.steps.probes.chat_support import ChatSupport
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.layout import plain, roles
from graphgate.suite.values import ArgValue

AFTER_IMAGE = 18  # about as many tokens as READ and a chat template's ending take
MOST_TIES = 2  # among like requests, in a router or an indexer. Like prompts can share one

Item = TypeVar("Item")


@dataclass(frozen=True)
class Layout:
    """In a prompt of a filler, an image and READ: how many tokens follow each of these places."""

    filler_end: int = 0
    image_start: int = 0
    image_end: int = 0


@dataclass(frozen=True)
class Sizes:
    """All that a probe's scenes may depend on. asking/measuring.py finds it out."""

    plain: int  # the shortest prompt with one image
    image: int  # 0 if the server takes none
    chunk: int  # 0 without chunked prefill
    window: int  # the model's sliding window, or that of bounded replay if it is larger
    ranks: int  # the DP ranks that requests can be pinned to
    context: int
    page: int = 1  # of the prefix cache, which keeps only whole ones
    never_cached: int = 0  # at a prompt's end. Decoder replay computes them again after a hit
    buckets: tuple[int, ...] = ()  # the prompt lengths that the prefill graph was captured for
    on_cpu: bool = False
    recurrent: bool = False  # the prefix cache is hit only where a layer's state was saved
    slides: bool = False  # the model has sliding windows, of which the cache may keep only some
    drift_only: bool = False  # the model knows no answers
    end_token: int | None = None  # of a twin: the id of the token that ends a reply
    has_video: bool = False
    has_experts: bool = False
    index_rows: int = 0  # how many rows the model's indexer keeps; 0 if it has none
    indexed: int = 0  # a prompt so long that the model's indexer leaves rows out; 0 if it has none
    efforts: tuple[Effort, ...] = ()  # at which the model can be asked to think
    end_of_thoughts: int | None = None  # of a twin: the id of the token that ends its thoughts
    chat: ChatSupport = field(default_factory=ChatSupport)
    layout: Layout = Layout()
    live_buckets: tuple[int, ...] = ()  # for a server whose flags name none
    requests: int = 0  # these two are those of `traffic`
    seed: int = 0
    is_rehearsal: bool = False
    is_for_a_change: bool = False  # the run has no suite, and its twin was chosen for a change
    # That change is only to models' files, and this model keeps no state beside SGLang's caches.
    is_brief: bool = False
    is_briefest: bool = False  # and this variant runs beside the baseline, which is asked the rest
    # Only of a server that we started: another's cache is not ours to fill.
    tiers: Tiers = field(default_factory=Tiers)
    adapters: tuple[str, ...] = ()  # the server's LoRA adapters, but for the variant's own
    fields: tuple[str, ...] = ()  # of a chat request, if the server describes them

    def few(self, alike: Sequence[Item], count: int = 1) -> Sequence[Item]:
        """Return all of these like things to ask, or only the first where that will do.

        Several outvote a real model's noise. A twin has none, but its router may have ties.
        """
        if self.is_rehearsal or (self.is_brief and not self.has_experts):
            return alike[:count]
        if self.is_brief:
            return alike[: count + MOST_TIES]
        return alike

    def for_probes_of(self, variant: VariantFolder, name: str | None = None) -> list["Sizes"]:
        """Return the sizes of each variant whose probes this one answers: itself, or the named.

        The baseline answers every variant's probes, so that any can be compared later. But twins
        that were chosen for a change are never compared later, and their user is waiting.
        """
        records = variant.manifest.settings.variants
        if not variant.is_baseline:
            names = [name or variant.name]
        elif variant.manifest.only_the_change:
            names = list(variant.manifest.steps)
        else:
            names = list(records)
        baseline = variant.manifest.settings.baseline
        all_sizes = []
        for each in names:
            is_briefest = self.is_brief and each != baseline and baseline in variant.manifest.steps
            all_sizes.append(replace(self.under_flags(records[each].args), is_briefest=is_briefest))
        return all_sizes

    def under_flags(self, args: Mapping[str, ArgValue]) -> "Sizes":
        """Return the sizes that these flags set, and the live server's where they are silent."""
        flags = Settings(args)
        never_cached = self.never_cached
        if flags.on(DECODER_REPLAY):
            never_cached = REPLAY_WINDOW
        elif flags.args.get(DECODER_REPLAY) is not None:
            never_cached = 0
        return replace(
            self,
            chunk=flags.chunk(self.chunk),
            buckets=tuple(flags.buckets(self.chunk, self.on_cpu)),
            ranks=_pinned_ranks(args) or self.ranks,
            page=flags.count("page-size") or self.page,
            never_cached=never_cached,
            chat=self.chat.under(flags),
        )


def _pinned_ranks(args: Mapping[str, ArgValue]) -> int | None:
    """Count the DP ranks that requests can be pinned to, if the flags ask for several."""
    ranks = Settings(args).dp_ranks
    if ranks == 1:
        return None
    if "decode" in roles(args):
        return min(ranks, Settings(plain(args, "decode")).dp_ranks)
    return ranks
