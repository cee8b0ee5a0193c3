"""Measures a live server: the sizes that probes are aimed at, and the marks of its tokenizer."""

import asyncio
import statistics
from typing import Any

from graphgate.common.drawing import Picture
from graphgate.engine import replies
from graphgate.engine.client import Client
from graphgate.engine.server_info import ServerInfo
from graphgate.engine.settings import DECODER_REPLAY, REPLAY_WINDOW, Settings
from graphgate.engine.tiers import Tiers
from graphgate.errors import RequestError
from graphgate.launch.server import Server
from graphgate.model import files as model_files
from graphgate.model.traits import expert_count
from graphgate.plan import Plan
from graphgate.plan.outline import Outline
from graphgate.steps.probes.asking import chat_facts, model_facts
from graphgate.steps.probes.sizes import AFTER_IMAGE, Layout, Sizes
from graphgate.steps.prompts import READ, UNKNOWN_CONTEXT, Filler, Part, Ruler, cold
from graphgate.steps.step import Context

_REHEARSED_REQUESTS = 6  # of `traffic`: too few for any to be aimed at edges, which take longest
_BRIEF_REQUESTS = 28  # enough for every kind of edge, and for some conversations
# Texts that two tokenizers are unlikely to split into as many tokens.
_TELLING_TEXTS = (
    "Unbelievably, 1234567 antidisestablishmentarians wept.",
    "\u56fe\u50cf\u91cc\u5199\u7740\u4ec0\u4e48 \U0001f42f",
)


async def sizes(context: Context, server: Server, ruler: Ruler, with_layout: bool) -> Sizes:
    """Return the live server's sizes, from what it says of itself and from a few requests."""
    plan = context.plan
    info = server.info
    config = plan.model_config or {}
    text = await ruler.tokens(Filler(""), READ)
    image = 0
    if info.sees_images:
        image = await image_tokens(ruler)
    layout = Layout()
    if with_layout:
        layout = await _layout(server.client, image)
    sliding_window = model_files.sliding_window(plan.model_config) or 0
    recurrent = is_recurrent(info, config)
    index_rows = model_files.text_setting(config, "index_topk") or 0
    manifest = context.folder.manifest
    is_for_a_change = manifest.only_the_change and not plan.known_answers
    is_brief = is_for_a_change and manifest.only_models and not (recurrent or index_rows)
    return Sizes(
        plain=text + image,
        image=image,
        chunk=info.whole_chunk,
        window=max(sliding_window, REPLAY_WINDOW),
        ranks=len(info.pinned_ranks),
        context=info.context or UNKNOWN_CONTEXT,
        page=info.page_size or 1,
        never_cached=_never_cached(plan, info, Settings(context.folder.variant.args)),
        on_cpu=info.on_cpu or plan.uses_gpus is False,  # a CPU server may be shown a GPU
        recurrent=recurrent,
        slides=bool(sliding_window),
        end_token=model_facts.end_token(plan),
        index_rows=index_rows,
        indexed=model_facts.indexed_length(config),
        efforts=await asyncio.to_thread(model_facts.efforts, plan),
        end_of_thoughts=model_facts.end_of_thoughts(plan),
        chat=await asyncio.to_thread(chat_facts.support, plan, info),
        has_video="video_token_id" in config,
        has_experts=expert_count(config) > 0,
        drift_only=not plan.known_answers,
        layout=layout,
        live_buckets=info.prefill_buckets,
        requests=generated_requests(plan, is_brief),
        seed=plan.suite.spec.traffic.seed,
        is_rehearsal=plan.rehearsal is not None,
        is_for_a_change=is_for_a_change,
        is_brief=is_brief,
        tiers=Tiers.of(info) if server.tree else Tiers(),
        adapters=tuple(name for name in info.adapters if name != server.client.adapter),
        fields=tuple(server.client.description.chat_fields),
    )


def generated_requests(plan: Outline, is_brief: bool = False) -> int:
    """Return how many requests `traffic` makes up. Some runs have few, unless the user says."""
    traffic = plan.suite.spec.traffic
    if "requests" in traffic.model_fields_set:
        return traffic.requests
    if plan.rehearsal:
        return _REHEARSED_REQUESTS
    if is_brief:
        return _BRIEF_REQUESTS
    return traffic.requests


async def image_tokens(ruler: Ruler) -> int:
    """Measure by how many tokens an image lengthens a prompt. Raises RequestError."""
    without_image = await ruler.tokens(Filler(""), READ)
    return await ruler.tokens(Filler(""), Picture(()), READ) - without_image


async def tokenizer_marks(model: str, ruler: Ruler) -> dict[str, str]:
    """Return marks by which this server's tokenizer can be told from another model's."""
    counts = []
    for text in _TELLING_TEXTS:
        counts.append(str(await ruler.tokens(text)))
    marks = {"counts": " ".join(counts)}
    vocabulary = await asyncio.to_thread(model_files.vocabulary_hash, model)
    if vocabulary:
        marks["vocabulary"] = vocabulary
    return marks


def is_recurrent(info: ServerInfo, config: dict[str, Any]) -> bool:
    """Say whether the model has layers with a recurrent state.

    A baseline with its cache off does not say so, yet must answer what the others are asked.
    """
    if info.uses_mamba_radix_cache:
        return True
    text_config = config.get("text_config") or config
    if not isinstance(text_config, dict):
        return False
    layer_types = text_config.get("layer_types") or []
    return "linear_attention" in layer_types or "mamba" in layer_types


async def _layout(client: Client, image: int) -> Layout:
    """Find where a filler and an image lie in a prompt, from the server's own token ids.

    Where it gives none, this is an estimate from the image's count of tokens.
    """
    estimate = Layout(image + AFTER_IMAGE + 1, image + AFTER_IMAGE, AFTER_IMAGE)
    ending: list[Part] = [READ]
    if image:
        ending = [Picture(("RULER",)), READ]
    try:
        short = await _ask_with_ids(client, Filler("", 1), *ending)
        longer = await _ask_with_ids(client, Filler("", 2), *ending)
    except RequestError:  # as SGLang does when its encoder is apart
        return estimate
    if not short.prompt_ids or len(short.prompt_ids) != short.prompt_tokens:
        return estimate
    shared = 0  # the two prompts are alike up to the end of the shorter one's filler
    for one_id, other_id in zip(short.prompt_ids, longer.prompt_ids, strict=False):
        if one_id != other_id:
            break
        shared += 1
    after_filler = short.prompt_ids[shared:]
    image_id = statistics.mode(after_filler)
    return Layout(
        filler_end=len(after_filler),
        image_start=len(after_filler) - after_filler.index(image_id),
        image_end=after_filler[::-1].index(image_id),
    )


async def _ask_with_ids(client: Client, *parts: Part) -> replies.Reply:
    return await client.chat(cold(*parts) | replies.WITH_PROMPT_IDS, retry=False)


def _never_cached(plan: Plan, info: ServerInfo, flags: Settings) -> int:
    """Return `Sizes.never_cached` for a variant whose flags do not mention decoder replay.

    SGLang may turn it on for DeepSeek-V4.1. That goes by the model, and not by this server, so that
    a baseline which opts out, or an older release, is asked the same as a server that replays.
    """
    is_on = info.settings([DECODER_REPLAY]).get(DECODER_REPLAY)
    is_on_unasked = is_on and not flags.on(DECODER_REPLAY)
    is_v41 = plan.model_type == "deepseek_v41"
    if is_v41 or is_on_unasked:
        return REPLAY_WINDOW
    return 0
