"""Gathers proof, on the live server, that the features which a variant expects really run."""

import asyncio
import uuid

from graphgate.drawing import WORDS, Picture
from graphgate.engine import logs, replies
from graphgate.engine.settings import REPLAY_WINDOW
from graphgate.launch.server import Server
from graphgate.probes import prompts, scenes
from graphgate.probes.prompts import Filler, Part
from graphgate.store.records import Evidence
from graphgate.suite.schema import Expect

_GRAPH_WORDS = WORDS[-3:]
_LOOKS = 10  # counters and log lines trail the reply by a moment


async def gather(server: Server, expect: Expect) -> Evidence:
    evidence = Evidence(settings=server.info.settings(expect.settings))
    if expect.prefill_graph:
        evidence.graph_passes = await _graph_passes(server)
        evidence.graph_requests = len(_GRAPH_WORDS) * server.info.dp_ranks
    if expect.replayed_tokens:
        evidence.replayed_tokens = await _replayed_tokens(server)
    if expect.draft_acceptance:
        body = _body("Count from 1 to 30, separated by commas.", max_tokens=64)
        reply = await server.client.chat(body | replies.WITH_ACCEPTANCE)
        evidence.accept_length = reply.accept_length or await server_accept_length(server)
    return evidence


async def server_accept_length(server: Server) -> float | None:
    return (await server.client.connect(server.info.model)).accept_length


def _body(*parts: Part, max_tokens: int = 1, rank: int | None = None) -> replies.Body:
    return replies.greedy(prompts.content(parts), max_tokens, uuid.uuid4().hex, rank)


async def _graph_passes(server: Server) -> tuple[int, int] | None:
    """Only image requests are in flight between the two readings, some on every DP rank."""
    await asyncio.sleep(0.2)  # for the count of the last text request to land first
    if (before := await server.client.prefill_passes()) is None:
        return None
    ranks = range(server.info.dp_ranks) if server.info.dp_ranks > 1 else [None]
    for word in _GRAPH_WORDS:
        bodies = [_body(Picture((word,)), scenes.READ, rank=rank) for rank in ranks]
        await asyncio.gather(*map(server.client.chat, bodies))
    for _ in range(_LOOKS):
        after = await server.client.prefill_passes() or before
        if sum(after) - sum(before) >= len(_GRAPH_WORDS) * len(ranks):
            break
        await asyncio.sleep(0.1)
    return after[0] - before[0], after[1] - before[1]


async def _replayed_tokens(server: Server) -> int | None:
    if not server.tree:
        return None
    logged = len(server.tree.output())
    body = _body(Filler("replay", 8 * REPLAY_WINDOW), rank=0 if server.info.dp_ranks > 1 else None)
    for _ in range(2):
        await server.client.chat(body)
    for _ in range(_LOOKS):
        if count := logs.replayed_tokens(server.tree.lines(logged)):
            break
        await asyncio.sleep(0.1)
    return count
