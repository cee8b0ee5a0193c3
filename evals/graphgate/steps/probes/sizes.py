"""The sizes, in tokens, that probes are aimed at: a live server's, and a variant's own."""

import operator
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from graphgate.common.drawing import Picture
from graphgate.engine import replies, rules
from graphgate.engine.client import Client
from graphgate.engine.server_info import ServerInfo
from graphgate.engine.settings import DECODER_REPLAY, REPLAY_WINDOW, Settings
from graphgate.errors import RequestError
from graphgate.model import files as model_files
from graphgate.plan import Plan
from graphgate.steps.prompts import READ, Filler, Part, cold
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.layout import plain, roles
from graphgate.suite.values import ArgValue
from graphgate.twins.twin import Twin

AFTER_IMAGE = 18  # about as many tokens as READ and a chat template's ending take


@dataclass(frozen=True)
class Layout:
    """In a prompt of a filler, an image and READ: how many tokens follow each of these places."""

    filler_end: int = 0
    image_start: int = 0
    image_end: int = 0


@dataclass(frozen=True)
class Sizes:
    plain: int  # the shortest prompt with one image
    image: int
    chunk: int  # 0 without chunked prefill
    window: int
    ranks: int
    context: int
    page: int = 1  # of the prefix cache, which keeps only whole ones
    never_cached: int = 0  # at a prompt's end. Decoder replay computes them again after a hit
    buckets: tuple[int, ...] = ()
    on_cpu: bool = False
    recurrent: bool = False  # the prefix cache is hit only where a layer's state was saved
    slides: bool = False  # the model has sliding windows, of which the cache may keep only some
    drift_only: bool = False  # the model knows no answers
    end_token: int | None = None  # of a twin: the id of the token that ends a reply
    has_video: bool = False
    layout: Layout = Layout()
    live_buckets: tuple[int, ...] = ()  # for a server whose flags name none
    requests: int = 0  # these two are those of `traffic`
    seed: int = 0

    def for_probes_of(self, own: VariantFolder, name: str | None = None) -> list["Sizes"]:
        """The baseline answers every variant's probes, so that any can be compared later.

        Twins that were chosen for a change are never compared later, and their user is waiting.
        """
        variants, sizes = own.manifest.settings.variants, []
        names = own.manifest.steps if own.manifest.only_the_change else variants
        for one in names if own.is_baseline else [name or own.name]:
            flags = Settings(variants[one].args)
            aimed = replace(
                self,
                chunk=flags.chunk(self.chunk),
                buckets=tuple(flags.buckets(self.chunk, self.on_cpu)),
                ranks=_pinned_ranks(variants[one].args) or self.ranks,
                page=flags.count("page-size", self.page),
            )
            if flags.args.get(DECODER_REPLAY) is not None:
                aimed = replace(aimed, never_cached=REPLAY_WINDOW * flags.on(DECODER_REPLAY))
            sizes.append(aimed)
        return sizes


def _pinned_ranks(args: Mapping[str, ArgValue]) -> int | None:
    """Counts the DP ranks that requests can be pinned to, if the flags ask for several."""
    ranks = Settings(args).dp_ranks
    if ranks == 1:
        return None
    if "decode" in roles(args):
        return min(ranks, Settings(plain(args, "decode")).dp_ranks)
    return ranks


async def layout(client: Client, image: int) -> Layout:
    """From the server's own token ids. Where it gives none, from the image's count of tokens."""
    rest: tuple[Part, ...] = (Picture(("RULER",)), READ) if image else (READ,)
    asked = [cold(Filler("", words), *rest) | replies.WITH_PROMPT_IDS for words in (1, 2)]
    estimate = Layout(image + AFTER_IMAGE + 1, image + AFTER_IMAGE, AFTER_IMAGE)
    try:
        short, longer = [await client.chat(body, retry=False) for body in asked]
    except RequestError:  # as SGLang does when its encoder is apart
        return estimate
    ids = short.prompt_ids
    if not (ids and len(ids) == short.prompt_tokens):
        return estimate
    shared = sum(1 for _ in takewhile(bool, map(operator.eq, ids, longer.prompt_ids)))
    after = ids[shared:]
    of_image = statistics.mode(after)
    return Layout(len(after), len(after) - after.index(of_image), after[::-1].index(of_image))


def never_cached_by_default(plan: Plan, info: ServerInfo, flags: Settings) -> int:
    """Returns `never_cached` for a variant whose flags do not mention decoder replay.

    SGLang may turn it on for DeepSeek-V4.1. That goes by the model, and not by this server, so that
    a baseline which opts out, or an older release, is asked the same as a server that replays.
    """
    is_on = info.settings([DECODER_REPLAY]).get(DECODER_REPLAY)
    is_on_unasked = is_on and not flags.on(DECODER_REPLAY)
    is_v41 = rules.model_type(plan.model, plan.model_config) == "deepseek_v41"
    return REPLAY_WINDOW if is_v41 or is_on_unasked else 0


def end_token(model: str) -> int | None:
    """Return the id of the token that ends a twin's reply. Real models choose theirs unaided."""
    settings = model_files.read_json(model, "generation_config.json") if Twin.named(model) else {}
    listed = (settings or {}).get("eos_token_id")
    ids = listed if isinstance(listed, list) else [listed]
    return next(iter(ids), None)


def is_recurrent(info: ServerInfo, config: dict[str, Any] | None) -> bool:
    """With its cache off, a baseline does not say so, yet must answer what the others are asked."""
    text = (config or {}).get("text_config") or config or {}
    kinds = (text.get("layer_types") if isinstance(text, dict) else None) or []
    return bool(info.uses_mamba_radix_cache) or "linear_attention" in kinds or "mamba" in kinds
