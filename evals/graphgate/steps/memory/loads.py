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

_LONGEST_SWEEP = 131_072
_LONGEST_ANCHOR = 16_384
_ORDINARY = {"requests": 64, "prompt": 2048, "output": 256}


class Sweep(BaseModel):
    speeds: dict[int, list[float]] = {}  # prompt tokens a second, by length, for each repeat
    too_long: list[int] = []  # lengths that this server's context or KV pool can't hold
    stopped_at: int | None = None  # the length at which the server stalled or died
    shapes_used: list[int] = []  # the prefill graph's buckets that this traffic ran in


class MemoryState(BaseModel):
    sweep: Sweep | None = None
    throughput: float | None = None
    headroom: Headroom | None = None


async def send_largest_images(server: Server, spec: LargestImage, record: Headroom) -> None:
    """One, then many at once, then mixed sizes. Stops at the first phase that goes wrong."""
    width, height = record.size
    shrunk = [(max(32, width >> i % 4), max(32, height >> i % 4)) for i in range(spec.concurrency)]
    phases = {
        "one image": [record.size],
        f"{spec.concurrency} at once": [record.size] * spec.concurrency,
        "mixed sizes": shrunk,
    }
    serial = itertools.count()  # no two images alike, or the encoder's cache would do the work
    for phase, sizes in phases.items():
        numbered = [(next(serial), size) for size in sizes]
        pictures = [Picture((WORDS[n % len(WORDS)], str(n)), size) for n, size in numbered]
        bodies = [await asyncio.to_thread(cold, p, READ, max_tokens=16) for p in pictures]
        record.loads.append(await _send(server, phase, bodies, spec.timeout))
        if record.loads[-1].outcome != "ok":
            return


async def _send(
    server: Server, phase: str, bodies: list[replies.Body], timeout: float
) -> ImageLoad:
    async def all_then_a_health_check() -> list[replies.Reply | BaseException]:
        asked = (server.client.chat(body, retry=False) for body in bodies)
        results = await asyncio.gather(*asked, return_exceptions=True)
        # If it is dying, the guard must get to say so: that is the finding, not a lost request.
        for _ in range(10):
            if await server.client.health() == 200:
                break
            await asyncio.sleep(0.5)
        return results

    try:
        async with asyncio.timeout(timeout):
            results = await server.guard(all_then_a_health_check())
    except TimeoutError:
        return ImageLoad(phase=phase, outcome="timeout", detail=f"no reply within {timeout:g} s")
    except StalledError as error:
        return ImageLoad(phase=phase, outcome="timeout", detail=str(error))
    except ServerError as error:
        ran_out = error.shortage == "device memory"
        return ImageLoad(
            phase=phase, outcome="out of memory" if ran_out else "died", detail=str(error)
        )
    errors = [result for result in results if isinstance(result, BaseException)]
    for failure in errors:
        if isinstance(failure, RequestError) and failure.shortage == "device memory":
            return ImageLoad(phase=phase, outcome="out of memory", detail=str(failure))
    if errors:
        refused = isinstance(errors[0], RequestError) and 400 <= (errors[0].status or 0) < 500
        return ImageLoad(
            phase=phase, outcome="refused" if refused else "failed", detail=str(errors[0])
        )
    tokens = max(result.prompt_tokens for result in results if isinstance(result, replies.Reply))
    return ImageLoad(phase=phase, outcome="ok", prompt_tokens=tokens)


async def _text_prompt(ruler: Ruler, length: int, max_tokens: int) -> replies.Body:
    parts = await ruler.fit((Filler(uuid.uuid4().hex),), length)
    return cold(*parts, max_tokens=max_tokens)


def _lengths(spec: LongPrompts, context: int | None) -> list[int]:
    """From the model's context and not the pool's, so that every variant is asked the same."""
    longest = min(context or _LONGEST_SWEEP, _LONGEST_SWEEP)
    usual = [max(64, int(longest * share) // 64 * 64) for share in (1 / 8, 1 / 4, 1 / 2, 3 / 4)]
    lengths = spec.lengths or usual
    # A cliff shows only beside a prompt that is short enough to be clear of it.
    return sorted({*lengths, min(*lengths, _LONGEST_ANCHOR)})


async def sweep(server: Server, spec: LongPrompts, record: Sweep) -> None:
    """Prefill speed by prompt length. No prompt shares a prefix with another."""
    ruler, lengths = Ruler(server.client), _lengths(spec, server.info.model_context)
    record.too_long = [n for n in lengths if n >= (server.info.context or math.inf)]
    await ruler.fit((Filler(""),), lengths[0])  # its own requests are not part of the traffic
    logged = len(server.tree.output()) if server.tree else 0
    try:
        for length in (length for length in lengths if length not in record.too_long):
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
            ranks = memory_log.read(server.tree.lines()).ranks
            captured = next((rank.prefill_shapes for rank in ranks if rank.prefill_shapes), [])
            record.shapes_used = memory_log.shapes_used(server.tree.lines(logged), captured)


async def throughput(server: Server) -> float:
    """Output tokens a second on ordinary requests, enough of them to fill a small KV pool."""
    ruler = Ruler(server.client)
    length = min(_ORDINARY["prompt"], (server.info.context or 2**20) // 2)
    bodies = []
    for _ in range(_ORDINARY["requests"]):
        bodies.append(await _text_prompt(ruler, length, _ORDINARY["output"]))
    started = time.perf_counter()
    done = await asyncio.gather(*(server.client.chat(replies.of_fixed_length(b)) for b in bodies))
    return sum(reply.completion_tokens for reply in done) / (time.perf_counter() - started)
