"""The traffic of the memory checks: the largest images, long prompts, and ordinary requests."""

import asyncio
import itertools
import math
import time
import uuid

from pydantic import BaseModel

from graphgate.common.drawing import WORDS, Picture
from graphgate.engine import memory_log, replies
from graphgate.errors import RequestError, ServerError, StalledError
from graphgate.launch.server import Server
from graphgate.steps.prompts import READ, Filler, Ruler, cold
from graphgate.store.result import Headroom, ImageLoad
from graphgate.suite.schema import LargestImage, LongPrompts

_SMALLEST_SIDE = 32  # pixels
_LONGEST_SWEEP = 131_072  # tokens
_SHARES_OF_CONTEXT = (1 / 8, 1 / 4, 1 / 2, 3 / 4)  # the lengths that are swept by default
_LONGEST_ANCHOR = (
    16_384  # a cliff shows only beside a prompt that is short enough to be clear of it
)
_ORDINARY_REQUESTS = 64
_ORDINARY_PROMPT = 2048  # tokens
_ORDINARY_OUTPUT = 256


class Sweep(BaseModel):
    """What prompts of growing length showed."""

    speeds: dict[int, list[float]] = {}  # prompt tokens a second, by length, for each repeat
    too_long: list[int] = []  # lengths that this server's context or KV pool can't hold
    stopped_at: int | None = None  # the length at which the server stalled or died
    shapes_used: list[int] = []  # the prefill graph's buckets that this traffic ran in


class MemoryState(BaseModel):
    """The memory checks' keys of state.json."""

    sweep: Sweep | None = None
    throughput: float | None = None
    headroom: Headroom | None = None


async def send_largest_images(server: Server, spec: LargestImage, record: Headroom) -> None:
    """Send one image, then many at once, then mixed sizes. Stop at the first that goes wrong."""
    width, height = record.size
    mixed_sizes = []
    for number in range(spec.concurrency):
        divisor = 2 ** (number % 4)
        size = (max(_SMALLEST_SIDE, width // divisor), max(_SMALLEST_SIDE, height // divisor))
        mixed_sizes.append(size)
    phases = {
        "one image": [record.size],
        f"{spec.concurrency} at once": [record.size] * spec.concurrency,
        "mixed sizes": mixed_sizes,
    }
    serials = itertools.count()  # no two images alike, or the encoder's cache would do the work
    for phase, sizes in phases.items():
        bodies = []
        for size in sizes:
            serial = next(serials)
            picture = Picture((WORDS[serial % len(WORDS)], str(serial)), size)
            bodies.append(await asyncio.to_thread(cold, picture, READ, max_tokens=16))
        load = await _send_phase(server, phase, bodies, spec.timeout)
        record.loads.append(load)
        if load.outcome != "ok":
            return


async def _send_phase(
    server: Server, phase: str, bodies: list[replies.Body], timeout: float
) -> ImageLoad:
    """Send these requests at once, and say how that ended."""
    try:
        async with asyncio.timeout(timeout):
            outcomes = await server.guard(_send_and_check_health(server, bodies))
    except TimeoutError:
        return ImageLoad(phase=phase, outcome="timeout", detail=f"no reply within {timeout:g} s")
    except StalledError as error:
        return ImageLoad(phase=phase, outcome="timeout", detail=str(error))
    except ServerError as error:
        if error.shortage == "device memory":
            return ImageLoad(phase=phase, outcome="out of memory", detail=str(error))
        return ImageLoad(phase=phase, outcome="died", detail=str(error))

    failures = []
    prompt_tokens = 0
    for outcome in outcomes:
        if isinstance(outcome, RequestError) and outcome.shortage == "device memory":
            return ImageLoad(phase=phase, outcome="out of memory", detail=str(outcome))
        if isinstance(outcome, BaseException):
            failures.append(outcome)
        else:
            prompt_tokens = max(prompt_tokens, outcome.prompt_tokens)
    if not failures:
        return ImageLoad(phase=phase, outcome="ok", prompt_tokens=prompt_tokens)
    first = failures[0]
    if isinstance(first, RequestError) and 400 <= (first.status or 0) < 500:
        return ImageLoad(phase=phase, outcome="refused", detail=str(first))
    return ImageLoad(phase=phase, outcome="failed", detail=str(first))


async def _send_and_check_health(
    server: Server, bodies: list[replies.Body]
) -> list[replies.Reply | BaseException]:
    """Return each request's reply or error, once the server is seen to be well or 5 s have passed.

    If the server is dying, the guard must get to say so: that is the finding, not a lost request.
    """
    requests = [server.client.chat(body, retry=False) for body in bodies]
    outcomes = await asyncio.gather(*requests, return_exceptions=True)
    for _ in range(10):
        if await server.client.health() == 200:
            break
        await asyncio.sleep(0.5)
    return outcomes


async def _text_prompt(ruler: Ruler, length: int, max_tokens: int) -> replies.Body:
    """Build a prompt of this many tokens that shares no prefix with any other."""
    parts = await ruler.fit((Filler(uuid.uuid4().hex),), length)
    return cold(*parts, max_tokens=max_tokens)


def _lengths(spec: LongPrompts, context: int | None) -> list[int]:
    """Choose the lengths by the model's context, not the pool's, so every variant gets the same."""
    lengths = list(spec.lengths or [])
    if not lengths:
        longest = min(context or _LONGEST_SWEEP, _LONGEST_SWEEP)
        for share in _SHARES_OF_CONTEXT:
            lengths.append(max(64, int(longest * share) // 64 * 64))
    anchor = min(*lengths, _LONGEST_ANCHOR)
    return sorted({anchor, *lengths})


async def sweep(server: Server, spec: LongPrompts, record: Sweep) -> None:
    """Measure the speed of prefill at each length. The record keeps what came before an error."""
    ruler = Ruler(server.client)
    lengths = _lengths(spec, server.info.model_context)
    record.too_long = [length for length in lengths if length >= (server.info.context or math.inf)]
    await ruler.fit((Filler(""),), lengths[0])  # its own requests are not part of the traffic
    await asyncio.sleep(0.2)  # for their lines to land in the log first
    logged_before = len(server.tree.output()) if server.tree else 0
    try:
        for length in lengths:
            if length in record.too_long:
                continue
            record.stopped_at = length
            for _ in range(spec.repeats):
                body = await _text_prompt(ruler, length, 1)
                started = time.perf_counter()
                reply = await server.client.chat(body)
                speed = (reply.prompt_tokens or length) / (time.perf_counter() - started)
                record.speeds.setdefault(length, []).append(speed)
        record.stopped_at = None
    finally:
        if server.tree:
            captured = _captured_shapes(memory_log.read(server.tree.lines()))
            record.shapes_used = memory_log.shapes_used(server.tree.lines(logged_before), captured)


def _captured_shapes(memory: memory_log.MemoryReport) -> list[int]:
    """Return the buckets of the prefill graph, if there is one."""
    for rank in memory.ranks:
        if rank.prefill_shapes:
            return rank.prefill_shapes
    return []


async def throughput(server: Server) -> float:
    """Measure output tokens a second on ordinary requests, enough to fill a small KV pool."""
    ruler = Ruler(server.client)
    length = _ORDINARY_PROMPT
    if server.info.context:
        length = min(length, server.info.context // 2)
    bodies = []
    for _ in range(_ORDINARY_REQUESTS):
        body = await _text_prompt(ruler, length, _ORDINARY_OUTPUT)
        bodies.append(replies.of_fixed_length(body))
    started = time.perf_counter()
    answered = await asyncio.gather(*(server.client.chat(body) for body in bodies))
    tokens = sum(reply.completion_tokens for reply in answered)
    return tokens / (time.perf_counter() - started)
