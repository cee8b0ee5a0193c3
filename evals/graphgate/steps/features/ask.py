"""Gathers proof, on the live server, that the features which a variant expects really run."""

import asyncio
from typing import Any

from pydantic import BaseModel

from graphgate.common import secrets
from graphgate.common.drawing import WORDS, Picture
from graphgate.engine import logs, replies
from graphgate.engine.settings import REPLAY_WINDOW, is_same
from graphgate.launch.server import Server
from graphgate.steps.probes import measures
from graphgate.steps.prompts import READ, Filler, cold
from graphgate.suite import layout
from graphgate.suite.schema import Expect
from graphgate.suite.values import ArgValue

_GRAPH_WORDS = WORDS[-3:]
_LOOKS = 10  # counters and log lines trail the reply by a moment


class Evidence(BaseModel):
    """What the live server showed of the features that a variant expects."""

    settings: dict[str, Any] = {}
    served: dict[str, Any] | None = None  # with --base-url: what the variant's flags are set to
    graph_passes: tuple[int, int] | None = None  # prefills in a graph and eager, on image traffic
    graph_requests: int | None = None  # how many requests that traffic was
    with_images: bool = True  # it is text, for a model that takes no images
    decode_passes: tuple[int, int] | None = None  # the same for decode batches
    replayed_tokens: int | None = None  # None where the log is not ours to read
    accept_length: float | None = None
    encoded: int | None = None  # of one request; None where the log is not ours to read
    transfers: int | None = None  # the same, by the metrics
    adapter_drift: float | None = None  # from the model without it
    repeat_drift: float | None = None  # and of that model from itself


class FeatureState(BaseModel):
    evidence: Evidence | None = None


async def gather(
    server: Server, expect: Expect, args: dict[str, ArgValue], with_images: bool
) -> Evidence:
    evidence = Evidence(settings=_live(server, expect.settings), with_images=with_images)
    if not server.tree:
        evidence.served = _live(server, layout.plain(args))
    if expect.prefill_graph:
        evidence.graph_passes = await _graph_passes(server, "prefill", with_images)
        evidence.graph_requests = len(_GRAPH_WORDS) * len(server.info.pinned_ranks)
    if expect.decode_graph:
        evidence.decode_passes = await _graph_passes(server, "decode", with_images, tokens=8)
    if expect.replayed_tokens:
        evidence.replayed_tokens = await _replayed_tokens(server)
    if expect.encoder:
        evidence.encoded = await _encoded(server)
    if expect.kv_transfer:
        evidence.transfers = await _transfers(server)
    if expect.adapter:
        evidence.adapter_drift, evidence.repeat_drift = await _adapter_drift(server)
    if expect.draft_acceptance:
        body = cold("Count from 1 to 30, separated by commas.", max_tokens=64)
        reply = await server.client.chat(body | replies.WITH_ACCEPTANCE)
        evidence.accept_length = reply.accept_length or await server.accept_length()
    return evidence


def _live(server: Server, wanted: dict[str, ArgValue]) -> dict[str, Any]:
    """Secrets are stored hidden, and would then all look alike. So they are compared here."""
    live = server.info.settings(wanted)
    hidden = secrets.hide_in(live)
    for flag, value in live.items():
        if hidden[flag] != value:
            agrees = is_same(wanted[flag], value)
            hidden[flag] = secrets.hide_in(wanted[flag], flag) if agrees else "another value"
    return dict(hidden)


async def _graph_passes(
    server: Server, phase: str, with_images: bool, tokens: int = 1
) -> tuple[int, int] | None:
    """Only these requests are in flight between the two readings, some on every DP rank."""
    await asyncio.sleep(0.2)  # for the count of the last request to land first
    if not (before := await server.client.metrics()):
        return None
    ranks = server.info.pinned_ranks
    for word in _GRAPH_WORDS:
        shown = Picture((word,)) if with_images else Filler(word, 40)
        bodies = [cold(shown, READ, max_tokens=tokens, rank=rank) for rank in ranks]
        await asyncio.gather(*(server.client.chat(replies.of_fixed_length(b)) for b in bodies))
    for _ in range(_LOOKS):
        then, now = getattr(before, phase), getattr(await server.client.metrics() or before, phase)
        if sum(now) - sum(then) >= len(_GRAPH_WORDS) * len(ranks):
            break
        await asyncio.sleep(0.1)
    return now[0] - then[0], now[1] - then[1]


async def _replayed_tokens(server: Server) -> int | None:
    if not server.tree:
        return None
    logged = len(server.tree.output())
    body = cold(Filler("replay", 8 * REPLAY_WINDOW), rank=server.info.pinned_ranks[0])
    for _ in range(2):
        await server.client.chat(body)
    for _ in range(_LOOKS):
        if count := logs.replayed_tokens(server.tree.lines(logged)):
            break
        await asyncio.sleep(0.1)
    return count


async def _encoded(server: Server) -> int | None:
    if not (encoder := server.trees.get("encoder")):
        return None
    logged = len(encoder.output())
    await server.client.chat(cold(Picture(_GRAPH_WORDS[:2]), READ))
    for _ in range(_LOOKS):
        if count := logs.encoded_requests(encoder.lines(logged)):
            break
        await asyncio.sleep(0.1)
    return count


async def _transfers(server: Server) -> int | None:
    await asyncio.sleep(0.2)
    if not (before := await server.client.metrics()):
        return None
    await server.client.chat(replies.of_fixed_length(cold(Filler("transfer", 40), max_tokens=2)))
    for _ in range(_LOOKS):
        if count := (await server.client.metrics() or before).transfers - before.transfers:
            break
        await asyncio.sleep(0.1)
    return count


async def _adapter_drift(server: Server) -> tuple[float | None, float | None]:
    steps = []
    for model in (server.client.model, server.info.model, server.info.model):
        body = cold("Write a story about a tiger.", max_tokens=16) | {"model": model}
        reply = await server.client.chat(replies.with_logprobs(body, measures.TOP_TOKENS))
        steps.append(reply.steps)
    return measures.drift(steps[0], steps[1]), measures.drift(steps[1], steps[2])
