"""Sends a scene's requests to a live server, and stores each request and reply."""

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from graphgate.common import files, secrets
from graphgate.engine import replies
from graphgate.engine.replies import Body
from graphgate.errors import RequestError
from graphgate.launch.server import Server
from graphgate.plan import Plan
from graphgate.steps import prompts
from graphgate.steps.probes import measures, older_sides, records
from graphgate.steps.probes.asking.recording import new_record, with_error, with_reply
from graphgate.steps.probes.asking.support import Support
from graphgate.steps.probes.judge import known_gaps
from graphgate.steps.probes.records import CANCELLED, ProbeReply
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.prompts import Ruler
from graphgate.store import jsonfiles
from graphgate.store.variant_folder import VariantFolder

# A model that knows no answers runs every reply to its cap, and drift needs only a few tokens.
_DRIFT_ONLY_SHORTER = 5

Send = Callable[[Scene, ProbeReply, Body, float | None], Awaitable[ProbeReply]]


@dataclass(frozen=True)
class Played:
    """A scene, with what was sent for it and what came back."""

    scene: Scene
    bodies: list[Body]
    replies: list[ProbeReply]


class Player:
    """Talks to one variant's server."""

    def __init__(self, plan: Plan, server: Server, folder: VariantFolder) -> None:
        self._plan = plan
        self._folder = folder
        self._client = server.client
        self._ranks = server.info.pinned_ranks
        self._server = server
        self.ruler = Ruler(server.client)
        self.room_to_think = 0  # tokens that are added to the cap of a known answer
        self.asks_logprobs = True
        self.latest: Played | None = None  # with no replies, for when the server dies of it
        self.stored: dict[tuple[str, int], ProbeReply] = {}  # by key and attempt
        for reply in records.replies(folder):
            self.stored[reply.key, reply.attempt] = reply
        self._earlier_scenes = {reply.scene for reply in self.stored.values()}

    def as_stored(self, scene: Scene) -> Scene:
        """Return the scene under the key that it had before the run was resumed."""
        return older_sides.as_stored(scene, self._earlier_scenes)

    async def play(self, scene: Scene, attempt: int) -> list[ProbeReply]:
        """Ask and store the whole scene, unless all of its replies are stored already."""
        keys = [(records.reply_key(scene.key, index), attempt) for index in range(len(scene.asks))]
        lacks_replies = any(key not in self.stored or self.stored[key].error for key in keys)
        # A cached run has no requests, which the oracle needs.
        first_request = self._folder.path / records.request_file(scene.key, 0)
        lacks_requests = self._plan.suite.spec.oracle and not first_request.exists()
        if lacks_replies or lacks_requests:
            await self._play(scene, attempt, self.send)
        return [self.stored[key] for key in keys]

    async def trial(self, scene: Scene) -> Played:
        """Ask the whole scene, and store nothing."""
        return await self._play(scene, 0, self._exchange)

    async def _play(self, scene: Scene, attempt: int, send: Send) -> Played:
        # Every prompt is sized first, so that no measuring request comes between two of them.
        salt = new_salt()
        bodies = [await self.body(scene, index, salt) for index in range(len(scene.asks))]
        self.latest = Played(scene, bodies, [])
        answered: dict[int, ProbeReply] = {}
        support = Support.of(self._server, self._folder)

        async def play_one(index: int, first_reply: asyncio.Event) -> None:
            ask = scene.asks[index]
            record = new_record(scene, index, attempt)
            record.lacking_field = support.lacking_field(ask)
            record.is_seeded = support.obeys_seeds and "seed" in ask.fields
            record.for_oracle &= support.renders_as_transformers(ask)
            if ask.after is not None:
                earlier = answered[ask.after]
                bodies[index] = replies.following(bodies[index], bodies[ask.after], earlier.text)
                record.history = files.digest_of([earlier.history, earlier.text])[:8]
            await asyncio.sleep(ask.delay)
            if ask.is_late:
                await first_reply.wait()
            answered[index] = await send(scene, record, bodies[index], ask.gives_up)
            if not record.lacking_field:
                first_reply.set()

        for wave in scene.waves():
            first_reply = asyncio.Event()
            asks = [scene.asks[index] for index in wave]
            if all(ask.is_late or support.lacking_field(ask) for ask in asks):
                first_reply.set()  # as none would come
            await asyncio.gather(*(play_one(index, first_reply) for index in wave))
        return Played(scene, bodies, [answered[index] for index in sorted(answered)])

    async def body(self, scene: Scene, index: int, salt: str) -> Body:
        """Make a request's body. Only requests with the same salt can share the prefix cache."""
        ask = scene.asks[index]
        try:
            parts = await self.ruler.fit(ask.parts, ask.length)
        except RequestError:
            if not scene.is_optional:
                raise
            parts = ask.parts  # which the server will refuse too, on the record
        cache = f"{salt}-cold-{index}"
        if ask.cache is not None:
            cache = f"{salt}-{ask.cache}"
        rank = self._ranks[ask.rank % len(self._ranks)]
        body = replies.greedy(prompts.content(parts), self._cap(ask), cache, rank)
        body = self._with_options(body, ask)
        if scene.has_copies:  # verbatim, so that a reply's text can be matched with tokens
            body |= replies.VERBATIM | replies.WITH_CACHE_HITS
        if not parts and ask.earlier_messages:
            body["messages"] = []
        body["messages"] = [*ask.earlier_messages, *body["messages"]]
        body |= ask.fields
        for field in self._client.unsent:
            body.pop(field, None)
        model = self._client.model
        if ask.adapter:
            model = self._client.model_with(ask.adapter)
        return {"model": model} | body

    def _cap(self, ask: Ask) -> int:
        cap = ask.max_tokens
        if not (self._plan.known_answers or ask.has_exact_cap):
            cap //= _DRIFT_ONLY_SHORTER
        if ask.expected:
            cap += self.room_to_think
        return cap

    def _with_options(self, body: Body, ask: Ask) -> Body:
        """Add to a greedy request all else that the ask wants of it."""
        if ask.has_logprobs and self.asks_logprobs:
            body = replies.with_logprobs(body, measures.TOP_TOKENS)
        if ask.seed is not None:
            body = replies.sampled(body, ask.seed, measures.SAMPLED_FROM)
        if ask.bias:
            body = replies.biased(body, *ask.bias)
        if ask.effort is not None:
            body = replies.with_thinking(body, ask.effort)
        if ask.marks_prompt:
            body |= replies.WITH_PROMPT_IDS
        if ask.streams:
            body |= replies.STREAMED
        else:
            body |= replies.WITH_ACCEPTANCE
        if ask.cached:
            body |= replies.WITH_CACHE_HITS
        return body

    async def send(
        self, scene: Scene, record: ProbeReply, body: Body, gives_up: float | None = None
    ) -> ProbeReply:
        """Send one request and store its reply. If one is stored already, return that instead."""
        is_needed_later = self._plan.suite.spec.oracle or not record.control
        if is_needed_later and not record.attempt:
            self.store_request(record.scene, record.index, body)
        record = await self._exchange(scene, record, body, gives_up)
        earlier = self.stored.get((record.key, record.attempt))
        if earlier and not earlier.error:
            return earlier
        jsonfiles.append(self._folder.path / records.REPLIES, record)
        self.stored[record.key, record.attempt] = record
        return record

    def store_request(self, scene: str, index: int, body: Body) -> None:
        text = json.dumps(body | {"model": secrets.hide(body["model"])})
        files.write_atomic(self._folder.path / records.request_file(scene, index), text)

    async def _exchange(
        self, scene: Scene, record: ProbeReply, body: Body, gives_up: float | None
    ) -> ProbeReply:
        """Send one request, and return its record with the reply or the error filled in."""
        if record.lacking_field:
            return record
        is_cancelled = gives_up is not None
        if is_cancelled and known_gaps.why_no_cancelling(self._folder):
            return record.model_copy(update={"finish_reason": CANCELLED})
        try:
            async with asyncio.timeout(gives_up):
                reply = await self._client.chat(
                    body, abortable=is_cancelled, retry=scene.is_retried
                )
        except TimeoutError:
            await self._client.abort_cancelled()
            return record.model_copy(update={"finish_reason": CANCELLED})
        except RequestError as error:
            return with_error(record, error, scene.refusals)
        return with_reply(record, reply, body, model_thinks=self.room_to_think > 0)


def new_salt() -> str:
    return uuid.uuid4().hex[:12]
