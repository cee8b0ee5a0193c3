"""Makes the conversations. Each scene has a seed of its own, so variants share what they can."""

import random
from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import WORDS, Clip, Picture
from graphgate.steps.probes.records import TRAFFIC
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import READ, Filler, Part

SHORT, LONG = 10, 60  # caps of answers
_STORY = "Describe what you were shown, and then write a long story about it."
# Those that the OpenAI API names. Some of SGLang's models refuse any other.
_FORMATS = ("PNG", "PNG", "PNG L", "PNG P", "PNG RGBA", "JPEG", "JPEG L", "WEBP", "WEBP", "GIF")
_SMALLEST_SIDE, _LARGEST_SIDE, _MOST_PIXELS = 8, 1024, 400_000
_EDGE_SHARE = 7  # each of the four kinds of edge gets one request in so many
_NEAREST_EDGES = 3
_ROOM = 128  # tokens of the context that an aimed prompt leaves free
_AROUND = {-1: "1 token before", 0: "exactly at", 1: "1 token after"}


def scenes(sizes: Sizes) -> Iterator[Scene]:
    share = sizes.requests // _EDGE_SHARE
    for kind, edges in _edges(sizes).items():
        rng, count = random.Random(f"{sizes.seed} {kind} {edges}"), 0
        while edges and count < share:
            edge = rng.choice(edges)
            for aim in (_ends_around, _hits_around):
                asks = aim(rng, sizes, edge, f"the {kind} edge at {edge} tokens")
                count += len(asks) + 1
                yield with_copies(asks)
    if share and (asks := _chunks_after_a_hit(sizes)):
        yield with_copies(asks)
    number, count = 0, 4 * share
    while count < sizes.requests:
        asks = _conversations(random.Random(f"{sizes.seed} {number}"), sizes)
        number, count = number + 1, count + len(asks)
        yield with_copies(asks)


def with_copies(asks: list[Ask]) -> Scene:
    """After the requests comes a copy of each, alone and cold, which its `echo` points to."""
    linked, copies = [], list[Ask]()
    for ask in asks:
        if ask.gives_up is None:
            copy = Ask(ask.parts, (), ask.case, ask.length, ask.max_tokens, after=ask.after)
            ask = replace(ask, echo=len(asks) + len(copies))
            # Drift from another side counts only if two replies show it.
            copies += [copy] if ask.has_logprobs else [copy, replace(copy, echo=ask.echo)]
        linked.append(ask)
    has_video = any(isinstance(part, Clip) for ask in asks for part in ask.parts)
    return Scene(TRAFFIC, (*linked, *copies), False, is_optional=True, for_oracle=not has_video)


def without_copies(scene: Scene) -> list[Ask]:
    """Any scene's own requests, as `with_copies` takes them."""
    count = len(scene.asks)
    if scene.probe == TRAFFIC:
        count = min(ask.echo for ask in scene.asks if ask.echo is not None)
    return [replace(ask, echo=None, expected=()) for ask in scene.asks[:count]]


def describe(ask: Ask) -> str:
    media = []
    for part in ask.parts:
        if isinstance(part, Picture):
            patch = "" if part.patch is None else " with one patch changed"
            media.append(f"a {part.size[0]}x{part.size[1]} {part.saved_as}{patch}")
        elif isinstance(part, Clip):
            media.append(f"a {part.size[0]}x{part.size[1]} video")
    manners = {
        f"{ask.length} tokens long": ask.length,
        "sharing the prefix cache": ask.cache is not None,
        "sent with others": ask.wave is not None,
        "streamed": ask.streams,
        "without log-probabilities": not ask.has_logprobs,
        "cancelled": ask.gives_up is not None,
    }
    what = "a request" if ask.after is None else "a later turn"
    what += f" with {' and '.join(media)}" if media else " of text"
    used = [manner for manner, is_used in manners.items() if is_used]
    return f"{what} ({', '.join(used)})" if used else what


def _edges(sizes: Sizes) -> dict[str, list[int]]:
    """Of each kind, those with room for an image before them, and for an answer after them."""
    low, high = sizes.plain + 2, sizes.context - sizes.plain - _ROOM
    buckets = [edge for edge in sizes.buckets or sizes.live_buckets if low < edge < high]
    edges = {"graph bucket": [edge for edge in buckets if edge <= (sizes.chunk or edge)]}
    for kind, period in (("chunk", sizes.chunk), ("page", sizes.page), ("window", sizes.window)):
        multiples = range(period * (low // period + 1), high, period) if period > 1 else ()
        edges[kind] = [edge for edge in multiples[:_NEAREST_EDGES] if edge < 2 * max(low, period)]
        edges[kind] = edges[kind] or list(multiples[:1])
    return edges


def _ends_around(rng: random.Random, sizes: Sizes, edge: int, name: str) -> list[Ask]:
    """They are sent at once, so that chunks cut them elsewhere than they cut their copies."""
    to_the_end, asks = {"that ends": 0}, []
    if sizes.image:
        to_the_end["whose image starts"] = sizes.layout.image_start
        to_the_end["whose image ends"] = sizes.layout.image_end
    for what, tokens in to_the_end.items():
        for offset, where in _AROUND.items():
            parts: tuple[Part, ...] = (_filler(rng), *_measured_picture(rng, sizes), READ)
            case, length = f"a prompt {what} {where} {name}", edge + offset + tokens
            asks.append(Ask(parts, (), case, length, SHORT, wave=0))
    return rng.sample(asks, len(asks))


def _hits_around(rng: random.Random, sizes: Sizes, edge: int, name: str) -> list[Ask]:
    """The first prompt fills the cache. The others leave its words near the edge."""
    cases = {8: f"a prompt that reaches past {name}"}
    cases |= {n: f"a prompt that leaves a cached one {at} {name}" for n, at in _AROUND.items()}
    lengths = {case: edge + offset + sizes.layout.filler_end for offset, case in cases.items()}
    asks = _sharing_a_start(rng, sizes, lengths)
    if sizes.never_cached:  # or no hit would reach the edge
        return [_with_an_ending(ask, sizes.never_cached) for ask in asks]
    return asks


def _with_an_ending(ask: Ask, tokens: int) -> Ask:
    """Adds so many tokens at the end of a prompt, and moves nothing else in it."""
    ending = str(Filler("ending", tokens)).rstrip()
    return replace(ask, parts=(*ask.parts, ending), length=(ask.length or 0) + tokens)


def _chunks_after_a_hit(sizes: Sizes) -> list[Ask]:
    """Chunks are counted from the end of a cache hit, so they cut such a prompt elsewhere."""
    hit = sizes.page * ((sizes.plain + 1) // sizes.page + 1)
    edge, asks = hit + sizes.chunk, list[Ask]()
    if not sizes.plain < sizes.chunk < sizes.context - hit - sizes.plain - _ROOM:
        return asks
    rng, to_the_end = random.Random(f"{sizes.seed} hit {edge}"), {"that goes on": 0}
    if sizes.image:
        to_the_end["whose image goes on"] = sizes.layout.image_end
    for what, tokens in to_the_end.items():
        lengths = {
            "a prompt that fills the cache": hit + sizes.layout.filler_end,
            f"a prompt {what} for a chunk and 1 token after a cache hit": edge + 1 + tokens,
        }
        asks += _sharing_a_start(rng, sizes, lengths)
    return asks


def _sharing_a_start(rng: random.Random, sizes: Sizes, lengths: dict[str, int]) -> list[Ask]:
    """A prompt for each case. Any two are alike up to the end of the shorter one's filler."""
    shared: tuple[Part, ...] = (*_measured_picture(rng, sizes), _filler(rng))
    asks = []
    for case, length in lengths.items():
        parts: tuple[Part, ...] = (*shared, *_measured_picture(rng, sizes), READ)
        asks.append(Ask(parts, (), case, length, SHORT, cache=0))
    return asks


def _conversations(rng: random.Random, sizes: Sizes) -> list[Ask]:
    """A few requests, most of which take something from an earlier one."""
    asks, wave = list[Ask](), 0
    has_video = bool(sizes.has_video and sizes.image) and rng.random() < 0.25
    for index in range(rng.randint(3, 6)):
        question, cap = (_STORY, LONG) if rng.random() < 0.2 else (READ, SHORT)
        parts = (*_media(rng, sizes, has_video), question)
        ask = Ask(parts, (), "", max_tokens=cap, cache=0, rank=rng.randrange(8))
        whole = [number for number, other in enumerate(asks) if other.gives_up is None]
        if whole and rng.random() < 0.7:
            ask = _related(rng, ask, asks, rng.choice(whole))
        if ask.after is not None or rng.random() < 0.4:
            wave += 1
        else:
            ask = replace(ask, delay=rng.choice((0, 0, 0.02, 0.1)))
        is_cancelled = index and ask.like is None and rng.random() < 0.1
        if is_cancelled:
            ask = replace(ask, max_tokens=LONG, gives_up=rng.choice((0.02, 0.05, 0.1)))
        streams, has_logprobs = rng.random() < 0.3, rng.random() < 0.8
        asks.append(replace(ask, wave=wave, streams=streams, has_logprobs=has_logprobs))
    waves = [ask.wave for ask in asks]
    asks = [ask if waves.count(ask.wave) > 1 else replace(ask, wave=None, delay=0) for ask in asks]
    return [replace(ask, case=describe(ask)) for ask in asks]


def _related(rng: random.Random, new: Ask, asks: list[Ask], index: int) -> Ask:
    """The earlier request's next turn, or its start with another end, or it with other pixels."""
    earlier, draw = asks[index], rng.random()
    new = replace(new, rank=earlier.rank)
    pictures = [p for p in earlier.parts if isinstance(p, Picture) and p.patch is None]
    if draw < 0.35 or earlier.after is not None:
        return replace(new, after=index)
    if draw < 0.7 and pictures:
        chosen, patch = rng.choice(pictures), rng.randrange(64)
        parts = [replace(chosen, patch=patch) if part is chosen else part for part in earlier.parts]
        return replace(new, parts=tuple(parts), max_tokens=earlier.max_tokens, like=index)
    return replace(new, parts=earlier.parts[: rng.randint(1, len(earlier.parts))] + new.parts[-2:])


def _media(rng: random.Random, sizes: Sizes, has_video: bool) -> Iterator[Part]:
    for _ in range(rng.choice((0, 1, 1, 1, 2, 3)) if sizes.image else 0):
        if rng.random() < 0.5:
            yield _filler(rng, 60)
        if has_video and rng.random() < 0.5:
            words = tuple(rng.sample(WORDS, rng.randint(1, 3)))
            size = rng.randint(64, 320), rng.randint(64, 320)
            yield Clip(words, size, rng.getrandbits(30) + 1)
        else:
            yield replace(_picture(rng), size=_size(rng), saved_as=rng.choice(_FORMATS))
    if rng.random() < 0.5 or not sizes.image:
        yield _filler(rng, 200)


def _size(rng: random.Random) -> tuple[int, int]:
    """Each side is as likely to be short as long, so some images are slivers."""
    ratio = _LARGEST_SIDE / _SMALLEST_SIDE
    width, height = (round(_SMALLEST_SIDE * ratio ** (rng.random() ** 0.6)) for _ in range(2))
    return width, min(height, _MOST_PIXELS // width)


def _picture(rng: random.Random) -> Picture:
    return Picture((rng.choice(WORDS),), texture=rng.getrandbits(30) + 1)


def _measured_picture(rng: random.Random, sizes: Sizes) -> tuple[Picture, ...]:
    """One of the size whose tokens were counted, unless the model takes no images."""
    return (_picture(rng),) if sizes.image else ()


def _filler(rng: random.Random, most_words: int = 1) -> Filler:
    return Filler(str(rng.getrandbits(30)), rng.randint(1, most_words))
