"""Sends a scene's requests to a live server, and stores each request and reply."""

import asyncio
import json
import re
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from graphgate.common import files, secrets, thinking
from graphgate.engine import replies
from graphgate.engine.replies import Body
from graphgate.errors import RequestError
from graphgate.launch.server import Server
from graphgate.plan import Plan
from graphgate.steps import prompts
from graphgate.steps.probes import known_gaps, measures, records
from graphgate.steps.probes.records import CANCELLED, TOO_LONG, TRAFFIC, VIDEO, ProbeReply
from graphgate.steps.probes.scene import Scene
from graphgate.steps.prompts import Ruler
from graphgate.store import jsonfiles
from graphgate.store.variant_folder import VariantFolder

# A model that knows no answers runs every reply to its cap, and drift needs only a few tokens.
_DRIFT_ONLY_SHORTER = 5
# SGLang's words for a request that does not fit, which may be no fault of the server.
_DOES_NOT_FIT = re.compile(r"context (?:length|size)|maximum allowed length|too long")

Send = Callable[[ProbeReply, Body, float | None], Awaitable[ProbeReply]]


@dataclass(frozen=True)
class Played:
    scene: Scene
    bodies: list[Body]
    replies: list[ProbeReply]


class Player:
    def __init__(self, plan: Plan, server: Server, folder: VariantFolder) -> None:
        self._plan, self._folder = plan, folder
        self._client = server.client
        self._ranks = server.info.pinned_ranks
        self.ruler, self.room_to_think = Ruler(server.client), 0
        self.asks_logprobs = True
        self.latest: Played | None = None  # with no replies, if the server died of it
        self.stored = {(r.key, r.attempt): r for r in records.replies(folder)}

    async def play(self, scene: Scene, attempt: int) -> list[ProbeReply]:
        """Asks and stores the whole scene, unless all of its replies are stored already."""
        keys = [(f"{scene.key}-{index}", attempt) for index in range(len(scene.asks))]
        # A cached run has no requests, which the oracle needs.
        first = self._folder.path / records.request_file(scene.key, 0)
        is_lost = self._plan.suite.spec.oracle and not first.exists()
        if is_lost or any(key not in self.stored or self.stored[key].error for key in keys):
            await self._play(scene, attempt, self.send)
        return [self.stored[key] for key in keys]

    async def trial(self, scene: Scene) -> Played:
        """Asks it, and stores nothing."""
        return await self._play(scene, 0, self._exchange)

    async def _play(self, scene: Scene, attempt: int, send: Send) -> Played:
        # Every prompt is sized first, so that no measuring request comes between two of them.
        cache, got = salt(), dict[int, ProbeReply]()
        bodies = [await self.body(scene, index, cache) for index in range(len(scene.asks))]
        self.latest = Played(scene, bodies, [])

        async def one(index: int) -> None:
            ask, record = scene.asks[index], self.record(scene, index, attempt)
            if ask.after is not None:
                earlier = got[ask.after]
                bodies[index] = replies.following(bodies[index], bodies[ask.after], earlier.text)
                record.history = files.digest_of([earlier.history, earlier.text])[:8]
            await asyncio.sleep(ask.delay)
            got[index] = await send(record, bodies[index], ask.gives_up)

        for wave in scene.waves():
            await asyncio.gather(*map(one, wave))
        return Played(scene, bodies, [got[index] for index in sorted(got)])

    async def body(self, scene: Scene, index: int, salt: str) -> Body:
        ask = scene.asks[index]
        try:
            content = prompts.content(await self.ruler.fit(ask.parts, ask.length))
        except RequestError:
            if not scene.is_optional:
                raise
            content = prompts.content(ask.parts)  # which it will refuse too, on the record
        cache = f"{salt}-cold-{index}" if ask.cache is None else f"{salt}-{ask.cache}"
        rank = self._ranks[ask.rank % len(self._ranks)]
        cap = ask.max_tokens if self._plan.known_answers else ask.max_tokens // _DRIFT_ONLY_SHORTER
        body = replies.greedy(content, cap + self.room_to_think * bool(ask.expected), cache, rank)
        if ask.has_logprobs and self.asks_logprobs:
            body = replies.with_logprobs(body, measures.TOP_TOKENS)
        if ask.seed is not None:
            body = replies.sampled(body, ask.seed, measures.SAMPLED_FROM)
        if ask.bias:
            body = replies.biased(body, *ask.bias)
        body |= replies.STREAMED if ask.streams else replies.WITH_ACCEPTANCE
        body |= replies.WITH_CACHE_HITS if ask.cached else {}
        if scene.probe == TRAFFIC:  # verbatim, so that its text can be matched with tokens
            body |= replies.VERBATIM | replies.WITH_CACHE_HITS
        sent = {key: value for key, value in body.items() if key not in self._client.unsent}
        return {"model": self._client.model} | sent

    def record(self, scene: Scene, index: int, attempt: int) -> ProbeReply:
        ask = scene.asks[index]
        return ProbeReply(
            probe=scene.probe,
            scene=scene.key,
            index=index,
            attempt=attempt,
            case=ask.case,
            control=scene.is_control,
            expected=list(ask.expected),
            shown=scene.shown(index),
            echo=ask.echo,
            like=ask.like,
            is_recent=scene.is_recent,
            is_optional=scene.is_optional,
            for_oracle=scene.for_oracle,
            only_warns=scene.only_warns,
            must_be_cached=ask.cached,
            has_logprobs=ask.has_logprobs,
        )

    async def send(
        self, record: ProbeReply, body: Body, gives_up: float | None = None
    ) -> ProbeReply:
        """Returns the reply that stands: an earlier attempt's, if that gave one."""
        is_needed = self._plan.suite.spec.oracle or not record.control
        if is_needed and not record.attempt:
            self.store_request(record.scene, record.index, body)
        record = await self._exchange(record, body, gives_up)
        earlier = self.stored.get((record.key, record.attempt))
        if not earlier or earlier.error:
            jsonfiles.append(self._folder.path / records.REPLIES, record)
            self.stored[record.key, record.attempt] = record
        return self.stored[record.key, record.attempt]

    def store_request(self, scene: str, index: int, body: Body) -> None:
        text = json.dumps(body | {"model": secrets.hide(body["model"])})
        files.write_atomic(self._folder.path / records.request_file(scene, index), text)

    async def _exchange(self, record: ProbeReply, body: Body, gives_up: float | None) -> ProbeReply:
        if gives_up is not None and known_gaps.why_no_cancelling(self._folder):
            return record.model_copy(update={"finish_reason": CANCELLED})
        try:
            async with asyncio.timeout(gives_up):
                abortable, retry = gives_up is not None, record.probe != VIDEO
                reply = await self._client.chat(body, abortable=abortable, retry=retry)
        except TimeoutError:
            await self._client.abort_cancelled()
            return record.model_copy(update={"finish_reason": CANCELLED})
        except RequestError as error:
            return record.model_copy(update=_failure(record, error))
        is_closed = reply.reasoning or thinking.CLOSE.search(reply.text)
        may_be_thinking = self.room_to_think and reply.finish_reason == "length"
        kept = {k: v for k, v in vars(reply).items() if k in ProbeReply.model_fields}
        is_cut_off = reply.cut_off_thinking or bool(may_be_thinking and not is_closed)
        kept |= {"text": secrets.hide(reply.text), "cut_off_thinking": is_cut_off}
        kept["cap"] = body["max_tokens"]
        if body.get("stream") and len(reply.steps) != reply.completion_tokens:
            # SGLang streams none for a token whose text it holds back, so the rest are misplaced.
            kept |= {"steps": [], "has_logprobs": False}
        return record.model_copy(update=kept)


def _failure(record: ProbeReply, error: RequestError) -> dict[str, object]:
    """A server that can't continue a reply, or has no decoder for video, need not be broken.

    So a refusal is an answer of a kind, to be compared with that of the other side.
    """
    statuses = (200, 400, 500) if record.probe in (TRAFFIC, VIDEO) else (400,)
    if not (record.is_optional or record.decoded) or error.status not in statuses or error.shortage:
        return {"error": str(error), "refused_with": error.refusal, "has_raised": error.is_crash}
    is_too_long = _DOES_NOT_FIT.search(str(error))
    return {"refusal": str(error), "finish_reason": TOO_LONG if is_too_long else ""}


def salt() -> str:
    return uuid.uuid4().hex[:12]
