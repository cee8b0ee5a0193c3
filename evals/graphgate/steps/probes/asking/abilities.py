"""Finds out whether a live server takes images and gives log-probabilities.

An error counts as "it has no such thing" only if its words say so. After any other, the server is
asked as if it had, so that the error goes on the record.
"""

import re

from graphgate.engine import logs, replies
from graphgate.errors import RequestError
from graphgate.launch.server import Server
from graphgate.steps.probes import measures
from graphgate.steps.probes.asking.measuring import image_tokens
from graphgate.steps.probes.asking.player import Player

_FEWEST_OF_AN_IMAGE = 8  # tokens. A server that drops the image may still add a line break
_IMAGES = re.compile(r"image|vision|multi-?modal|text|content", re.IGNORECASE)
_LOGPROBS = re.compile(r"log.?prob", re.IGNORECASE)
_LACK = re.compile(
    r"(?:\bnot|n't|\bonly|\bno \w+ found that) (?:\w+ )?(?:support|accept|allow)|unsupported"
    r"|text.only|not an? (?:multi-?modal|vision)|at most 0 |unknown variant|must be a string",
    re.IGNORECASE,
)


async def learn(server: Server, player: Player, has_suite: bool) -> str | None:
    """Tell the server's info and the player what it takes. Return its refusal of images, if any."""
    info = server.info
    if not info.sees_images:
        info.has_image_understanding = await _takes_images_after_all(player)
    if info.is_sglang:
        return None
    player.asks_logprobs = await _may_give_logprobs(server)
    if has_suite:  # whose probes say that the model reads images
        return None
    refusal = await _refusal_of_images(player)
    if refusal:
        info.has_image_understanding = False
    return refusal


def says_it_takes_no_images(message: str) -> bool:
    """Tell this by the words of an error alone, as llama.cpp gives it the status 500."""
    is_a_lack = _LACK.search(message) and _IMAGES.search(message)
    return bool(is_a_lack) and not logs.tells_of_a_fault(message)


async def _takes_images_after_all(player: Player) -> bool:
    """Try an image on a server that calls itself text-only, as SGLang may do so wrongly."""
    try:
        return await image_tokens(player.ruler) >= _FEWEST_OF_AN_IMAGE
    except RequestError as error:
        return logs.tells_of_a_fault(str(error))


async def _may_give_logprobs(server: Server) -> bool:
    """Return False only if the server refuses a request, and names them as the reason."""
    try:
        await server.client.chat(replies.with_logprobs(replies.HELLO, measures.TOP_TOKENS))
    except RequestError as error:
        is_about_them = error.refusal and _LOGPROBS.search(str(error))
        return not is_about_them or logs.tells_of_a_fault(str(error))
    return True


async def _refusal_of_images(player: Player) -> str | None:
    """Send an image, and return the server's words if they say that it takes none."""
    try:
        await image_tokens(player.ruler)
    except RequestError as error:
        if says_it_takes_no_images(str(error)):
            return str(error)
    return None
