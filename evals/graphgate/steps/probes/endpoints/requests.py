"""Makes the requests that follow a scene's first, which is a chat request."""

from collections.abc import Iterator
from dataclasses import dataclass

from graphgate.engine.description import Description
from graphgate.engine.endpoints.endpoint import Endpoint, Question
from graphgate.engine.endpoints.table import CHAT
from graphgate.engine.replies import Body
from graphgate.steps.probes.endpoints import catalogue

STREAMED = ", streamed"  # ends the case of a request that streams
_ONLY_ADDS = "return_"  # a switch whose name starts so must leave the answer as it is
_WITH_META_INFO = {"return_meta_info": True}  # SGLang refuses some other switches without it


@dataclass(frozen=True)
class Request:
    """One request to an endpoint."""

    case: str  # in words, by which the other build's is found
    endpoint: Endpoint
    body: Body
    like: "Request | None" = None  # one that means the same, so that the replies must agree


def in_other_words(first: Request, question: Question, endpoints: list[Endpoint]) -> list[Request]:
    """Put a chat request to each endpoint that can take it, whole and streamed."""
    requests = list(_streamed(first))
    for endpoint in endpoints:
        body = endpoint.body_for(question)
        if body and endpoint.is_like_chat and endpoint is not CHAT:
            whole = Request(f"{first.case} through {endpoint.name}", endpoint, body, first)
            requests += [whole, *_streamed(whole)]
    return requests


def varied(question: Question, endpoint: Endpoint, with_images: bool) -> list[Request]:
    """Ask one endpoint for what the others have no words for. What streams is asked whole too."""
    plain = endpoint.body_for(question)
    if not plain:
        return []
    requests = []
    for name, fields in catalogue.variations(endpoint.name, with_images).items():
        streams = fields.pop("stream", False)
        whole = Request(f"{name} through {endpoint.name}", endpoint, plain | fields)
        requests.append(whole)
        if streams:
            requests += _streamed(whole)
    return requests


def switched(first: Request, description: Description) -> list[Request]:
    """Give each field with few values each of them in turn, unless the request sets it."""
    requests = []
    for name, values in description.settings.items():
        if name in first.body or name in CHAT.to_stream:
            continue
        like = None
        extras = {}
        if name.startswith(_ONLY_ADDS):
            like = first
            extras = _WITH_META_INFO
        for value in values:
            body = first.body | extras | {name: value}
            requests.append(Request(f"a chat request with {name}={value}", CHAT, body, like))
    return requests


def _streamed(whole: Request) -> Iterator[Request]:
    endpoint = whole.endpoint
    if endpoint.read_stream:
        yield Request(whole.case + STREAMED, endpoint, {**whole.body, **endpoint.to_stream}, whole)
