"""Sends a scene of `endpoints`: a chat request, and then at once all that follow from it."""

import asyncio

from graphgate.engine import replies
from graphgate.engine.client import Client
from graphgate.engine.endpoints.endpoint import Endpoint, Question
from graphgate.engine.endpoints.table import CHAT, ENDPOINTS
from graphgate.engine.endpoints.tokens import TOKENIZE
from graphgate.engine.replies import Body
from graphgate.errors import RequestError
from graphgate.steps.probes import records
from graphgate.steps.probes.asking.driver import Driver
from graphgate.steps.probes.asking.player import Player, new_salt
from graphgate.steps.probes.asking.recording import new_record
from graphgate.steps.probes.asking.scripts import store_script_to
from graphgate.steps.probes.endpoints import catalogue, requests, settings
from graphgate.steps.probes.endpoints.requests import Request
from graphgate.steps.probes.judge import known_gaps
from graphgate.steps.probes.records import ProbeReply, ProbeState
from graphgate.steps.probes.scene import Scene
from graphgate.steps.step import Context
from graphgate.store import jsonfiles

_BASICS: Body = {"max_tokens": 3, "temperature": 0, "logprobs": True, "top_logprobs": 2}


class EndpointsDriver(Driver):
    repeats_on_the_baseline = False

    def __init__(self, context: Context, player: Player) -> None:
        super().__init__(context, player)
        self._context = context
        self._state = self.folder.read(ProbeState)
        self._asks_all = settings.has_its_own_interface(self.folder)

    async def play(self, scene: Scene) -> list[Scene]:
        if not (self._asks_all or scene.asks[0].case == catalogue.PLAIN):
            return []
        if not self._is_stored(scene):
            server = await self._context.server()
            await self._ask(scene, server.client)
        return [scene]

    def _is_stored(self, scene: Scene) -> bool:
        """Say whether a scene has all of its replies. That to its first request is stored last."""
        stored = [reply for reply in self.player.stored.values() if reply.scene == scene.key]
        has_errors = any(reply.error for reply in stored)
        return any(reply.index == 0 for reply in stored) and not has_errors

    async def _ask(self, scene: Scene, client: Client) -> None:
        name = scene.asks[0].case
        first = Request(name, CHAT, await self._chat_body(name, client))
        first_reply = await self._send(scene, [first], 0, client)
        sent = [first]
        if first_reply.exchange and first_reply.exchange.reading:
            release = known_gaps.release_of(self.folder)
            question = Question(first.body, first_reply.exchange.reading, release)
            sent += await self._following(first, question, client)
        sending = [self._send(scene, sent, index, client) for index in range(1, len(sent))]
        for reply in [*await asyncio.gather(*sending), first_reply]:
            jsonfiles.append(self.folder.path / records.REPLIES, reply)
        paths = {request.case: request.endpoint.path for request in sent}
        store_script_to(paths, scene, self.folder)

    async def _chat_body(self, name: str, client: Client) -> Body:
        """Make a scene's chat request. If it has a `stop`, that becomes a piece of its reply."""
        body = {"model": client.model, "cache_salt": new_salt()} | _BASICS | replies.WITH_TOKEN_IDS
        body |= catalogue.with_the_image(catalogue.conversations()[name])
        if "stop" in body:
            unstopped = await client.chat(body)
            middle = len(unstopped.text) // 2
            body["stop"] = [unstopped.text[middle : middle + 3] or name]
        return body

    async def _following(self, first: Request, question: Question, client: Client) -> list[Request]:
        if first.case == catalogue.SWITCHES:
            return requests.switched(first, client.description)
        endpoints = [endpoint for endpoint in ENDPOINTS if self._may_ask(endpoint, client)]
        if first.case == catalogue.VARIATIONS:
            varied = []
            for endpoint in endpoints:
                varied += requests.varied(question, endpoint, self._state.sees_images)
            return varied
        if self._state.sees_images and TOKENIZE in endpoints and await _adds_a_bos(client):
            # SGLang then gives a chat request that has no image one token more than these do.
            endpoints = [endpoint for endpoint in endpoints if not endpoint.lacks_added_bos]
        return requests.in_other_words(first, question, endpoints)

    def _may_ask(self, endpoint: Endpoint, client: Client) -> bool:
        """Say whether to ask an endpoint. A prompt's log-probabilities bypass bounded replay."""
        if client.adapter and endpoint is not CHAT:  # most others take none in the model's name
            return False
        if endpoint.reads_the_prompt and (self._state.replays or not self._asks_all):
            return False
        return endpoint.path in client.description.fields

    async def _send(
        self, scene: Scene, sent: list[Request], index: int, client: Client
    ) -> ProbeReply:
        """Send one of these requests, with nothing cached where it can say so."""
        request = sent[index]
        body = dict(request.body)
        if "cache_salt" in body:
            body["cache_salt"] = new_salt()
        self.player.store_request(scene.key, index, {"model": client.model} | body)
        record = new_record(scene, 0, 0)
        record.index = index
        record.case = request.case
        if request.like:
            record.echo = sent.index(request.like)
        try:
            status, raw = await client.post(request.endpoint.path, body)
        except RequestError as error:
            record.error = str(error)
            return record
        record.exchange = request.endpoint.exchange(body, status, raw)
        if record.exchange.reading:
            record.text = record.exchange.reading.text or ""
            record.prompt_tokens = record.exchange.reading.prompt_tokens or 0
            record.completion_tokens = record.exchange.reading.completion_tokens or 0
        return record


async def _adds_a_bos(client: Client) -> bool:
    """Say whether the server's tokenizer makes any token of an empty text."""
    body = {"model": client.model, "prompt": ""}
    reading = TOKENIZE.exchange(body, *await client.post(TOKENIZE.path, body)).reading
    return bool(reading and reading.prompt_tokens)
