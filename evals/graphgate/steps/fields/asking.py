"""Sends one interface the requests that carry the fields, alone and among plain ones."""

import asyncio
import uuid

from graphgate.common import secrets
from graphgate.common.drawing import WORDS, Picture
from graphgate.engine import replies
from graphgate.engine.client import Client
from graphgate.engine.endpoints.openai import CHAT
from graphgate.engine.replies import Body
from graphgate.errors import RequestError
from graphgate.launch.server import Server
from graphgate.steps import prompts
from graphgate.steps.fields import reading, records
from graphgate.steps.fields.interfaces import Interface
from graphgate.steps.fields.records import FieldReply
from graphgate.store import jsonfiles
from graphgate.store.variant_folder import VariantFolder

_TOKENS = 6  # of a reply
_TOKENS_OF_A_NEIGHBOUR = 8  # so that it is still decoding when the others join it
_PROMPT = "Say the word on the card."
_LONGER = "The card says it all, and the other is in the image. Answer in order."
_SHORTER = "Say it."


async def ask(interface: Interface, server: Server, folder: VariantFolder) -> None:
    """Send all of an interface's requests, and store the replies."""
    sender = _Sender(interface, server.client, folder)
    text = interface.plain_body(_PROMPT, _TOKENS, {}, with_logprobs=True)
    stop_string, stop_token = await sender.send_for_stops(text)
    stopped = interface.plain_body(_PROMPT, _TOKENS, stop_string, with_logprobs=False)
    ended = interface.plain_body(_PROMPT, _TOKENS, stop_token, with_logprobs=False)
    bodies = {
        records.TEXT: text,
        records.TEXT_AGAIN: text,
        "a text with a stop string": stopped,
        "a stream with a stop token": ended | {"stream": True},
    }
    if interface.endpoint is not CHAT:
        both = [_LONGER, _SHORTER]
        bodies["a list of two texts"] = interface.plain_body(both, _TOKENS, {}, with_logprobs=True)
    elif server.info.sees_images:
        content = prompts.content((Picture((WORDS[0],)), prompts.READ))
        bodies["an image"] = interface.plain_body(content, _TOKENS, {}, with_logprobs=True)
    for kind, body in bodies.items():
        await sender.send(kind, body, with_the_fields=True)

    longer = interface.plain_body(_LONGER, _TOKENS_OF_A_NEIGHBOUR, {}, with_logprobs=True)
    shorter = interface.plain_body(_SHORTER, _TOKENS_OF_A_NEIGHBOUR, {}, with_logprobs=False)
    await asyncio.gather(
        sender.send("the plain request before it in a batch", longer, with_the_fields=False),
        sender.send("a text in a batch", text, with_the_fields=True),
        sender.send("the plain request after it in a batch", shorter, with_the_fields=False),
    )


class _Sender:
    """Sends requests to one interface, each with a prefix cache of its own."""

    def __init__(self, interface: Interface, client: Client, folder: VariantFolder) -> None:
        self._interface = interface
        self._client = client
        self._file = records.file_of(folder)

    async def send_for_stops(self, body: Body) -> tuple[Body, Body]:
        """Send the plain request, and return a stop string and a stop token from its reply.

        Some fields matter only to a reply that stops, which random weights may never choose to.
        """
        body = body | replies.WITH_TOKEN_IDS
        status, raw = await self.send(records.PLAIN, body, with_the_fields=False)
        said = self._interface.endpoint.exchange(body, status, raw).reading
        if not (said and said.text and said.output_ids):
            return {}, {}
        middle = len(said.text) // 2
        token = said.output_ids[len(said.output_ids) // 2]
        return {"stop": [said.text[middle : middle + 3]]}, {"stop_token_ids": [token]}

    async def send(self, kind: str, body: Body, with_the_fields: bool) -> tuple[int, bytes]:
        """Send one request and store its reply. Return the status and the bytes that came back."""
        reply = FieldReply(path=self._interface.endpoint.path, kind=kind)
        body = body | {"model": self._client.model, "cache_salt": uuid.uuid4().hex}
        if with_the_fields:
            body = self._interface.with_the_fields(body)
            reply.carried = self._interface.carried
        reply.body = secrets.hide_in(body)
        try:
            status, raw = await self._client.post(reply.path, body)
        except RequestError as error:
            status = 0
            raw = str(error).encode()
        reading.fill_in(reply, status, raw)
        jsonfiles.append(self._file, reply)
        return status, raw
