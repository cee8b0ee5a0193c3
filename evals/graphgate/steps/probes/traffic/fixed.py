"""The named probes: fixed cases, whose answers are known."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import SECONDS_A_WORD, WORDS, Clip, Picture
from graphgate.engine.settings import REPLAY_WINDOW
from graphgate.steps.probes.scene import Ask, Scene, spelling
from graphgate.steps.probes.sizes import AFTER_IMAGE, Sizes
from graphgate.steps.prompts import READ, Filler, Part

_READ_EACH = "What word is written in each image? List them in order, with no other text."
_TEMPLATE_END = 8  # more tokens than most chat templates put after the user's turn
_MOST_BUCKETS = 6
_LARGE_PAGE = 256  # smaller pages divide it, so all their servers are asked the same
_STATE_EVERY = 64  # a recurrent state is saved only at a multiple of so many tokens
_SPACER = str(Filler("spacer", 24))
_SHORT = 8  # a cap that one word fits in
_END_BIASES = (3, 4, 5, 6, 7, 30)  # from a nudge, which ends a reply midway, to a certainty
_CROWD = 24
_LONG = 20_000  # tokens
_LOOK_ALIKES = ("HOUSE", "MOUSE", "NURSE", "PEACH", "MELON", "TRUCK", "WHEEL", "FENCE")
COLOURS = ("RED", "BLUE", "GREEN", "YELLOW")
# Most probes share a few images, whose embeddings the server then caches. Those that are aimed at
# the vision encoder itself get words of their own.
_SHARED = [Picture((word,)) for word in WORDS[:8]]
_SIZE_WORDS, _BATCH_WORDS = WORDS[8:13], WORDS[13:19]
_SPLIT_WORDS, _LIST_WORDS = WORDS[19:23], WORDS[23:39]


def _read(picture: Picture, case: str, *before: Part, length: int | None = None) -> Ask:
    return Ask((*before, picture, READ), picture.words, case, length)


def _padded(picture: Picture, case: str, length: int) -> Ask:
    return _read(picture, case, Filler(f"{case} {length}"), length=length)


def _read_each(case: str, *pictures: Picture) -> Ask:
    words = tuple(word for picture in pictures for word in picture.words)
    return Ask((*pictures, _READ_EACH), words, case, max_tokens=8 + 8 * len(pictures))


def _recall(word: str, case: str) -> Ask:
    question = READ.replace("in the image", "on the card")
    return Ask((f"The card says {word}. {question}",), (word,), case)


def _twice(asks: list[Ask]) -> tuple[Ask, ...]:
    """Each prompt cold, and at once again from the prefix cache."""
    both: list[Ask] = []
    for number, ask in enumerate(asks):
        both += [replace(ask, cache=number), replace(ask, cache=number, echo=len(both))]
    return tuple(both)


def _paged(sizes: Sizes, case: str, first: Picture, *second: Picture, hits: bool = False) -> Ask:
    """Its first image lies just inside a page of the prefix cache, so that a hit takes it in."""
    page = max(sizes.page, _LARGE_PAGE)
    edge = -(-(sizes.plain + 32) // page) * page
    ask = _read_each(case, first, *second) if second else _read(first, case)
    parts = (Filler("page"), first, _SPACER, *ask.parts[1:])
    # The page ends in the question, or before the second image.
    length, cap = edge + (sizes.image + 38 if second else 12), _SHORT * len(ask.expected)
    paged = Ask(parts, ask.expected, case, length, cap, cache=0, cached=(edge - 32) * hits)
    if sizes.never_cached:  # or the hit would end before the page does, and so be a page shorter
        return _with_room(paged, Filler("replay", sizes.never_cached))
    return paged


def _with_room(paged: Ask, room: Filler) -> Ask:
    """Lengthens the prompt after its first image and the spacer, which stay where they are."""
    place = paged.parts.index(_SPACER) + 1
    parts = (*paged.parts[:place], str(room), *paged.parts[place:])
    return replace(paged, parts=parts, length=(paged.length or 0) + room.words)


def _recent(probe: str, *asks: Ask, controlled: bool = True) -> Scene:
    return Scene(probe, asks, controlled, is_recent=True)


def _optional(probe: str, *asks: Ask, for_oracle: bool = True, only_warns: bool = False) -> Scene:
    return Scene(probe, asks, False, is_optional=True, for_oracle=for_oracle, only_warns=only_warns)


def text(sizes: Sizes) -> Iterator[Scene]:
    """Short enough that bounded replay is exact, so drift here is a fault."""
    asks = tuple(_recall(word, "text prompts") for word in WORDS[:6])
    yield Scene("text", asks, controlled=False)
    if sizes.end_token is not None:  # random weights may never choose it, so it is made likelier
        ending = []
        for word, bias in zip(WORDS, _END_BIASES, strict=False):
            ask = _recall(word, "prompts whose replies end early")
            ending.append(replace(ask, max_tokens=40, bias=(sizes.end_token, bias)))
        yield _optional("text", *ending)


def image(sizes: Sizes) -> Iterator[Scene]:
    asks = [_read(picture, "image prompts") for picture in _SHARED[:4]]
    longer = max(sizes.plain, REPLAY_WINDOW) + 24
    asks += [_padded(p, "image prompts", longer + 8 * i) for i, p in enumerate(_SHARED[4:])]
    yield Scene("image", tuple(asks))


def colours(_: Sizes) -> Iterator[Scene]:
    question, asks = "What colour is the image? Answer with one word.", []
    for colour in COLOURS:
        parts = (Picture((), background=colour.lower()), question)
        asks.append(Ask(parts, (colour,), "images of one colour", max_tokens=_SHORT))
    yield _recent("colours", *asks, controlled=False)


def jpeg(sizes: Sizes) -> Iterator[Scene]:
    """SGLang decodes these apart from other formats, on the GPU."""
    as_png = [_read(picture, "PNG images") for picture in _SHARED[:4]]
    as_jpeg = []
    for index, picture in enumerate(_SHARED[:4]):
        as_jpeg.append(replace(_read(replace(picture, saved_as="JPEG"), "JPEG images"), like=index))
    asks = [replace(ask, max_tokens=_SHORT) for ask in as_png + as_jpeg]
    yield _recent("jpeg", *asks, controlled=False)
    if sizes.drift_only:  # a model that reads would be at a loss wherever the tag is ignored
        turned = Picture(_SHARED[0].words, (448, 224), saved_as="JPEG", is_turned=True)
        ask = replace(_read(turned, "a JPEG with an EXIF rotation"), like=1)
        upright = _read(replace(turned, saved_as="PNG"), "the upright pixels of a JPEG")
        yield _optional("jpeg", ask, upright, for_oracle=False, only_warns=True)


def same_text(sizes: Sizes) -> Iterator[Scene]:
    case = "prompts with the same text and another image"
    asks = [replace(_read(picture, case), cache=0) for picture in _SHARED[:5]]
    yield Scene("same-text", (*asks, replace(asks[0], echo=0)))
    # Under bounded replay one healthy prompt can drift far, so it must not make the median.
    asks = [_paged(sizes, f"{case}, a page long", picture) for picture in _SHARED[:5]]
    again = _paged(sizes, asks[0].case, _SHARED[0], hits=True)
    yield _recent("same-text", *asks, replace(again, echo=0))
    if sizes.drift_only:  # two of so many are likely to share a hash of up to 10 bits
        asks = [_read(Picture((word,), (64, 64)), f"{case}, of {len(WORDS)}") for word in WORDS]
        yield _optional(
            "same-text", *(replace(ask, cache=0, max_tokens=5) for ask in asks), for_oracle=False
        )


def multi_image(_: Sizes) -> Iterator[Scene]:
    a, b, c = _SHARED[:3]
    case = "prompts with several images"
    asks = [_read_each(case, *order) for order in ((a, b), (b, a), (c, a, b))]
    for widths, words in (((448, 448), _SPLIT_WORDS[:2]), ((224, 672), _SPLIT_WORDS[2:])):
        pair = (Picture((word,), (width, 224)) for word, width in zip(words, widths, strict=True))
        asks.append(_read_each(case, *pair))
    yield Scene("multi-image", tuple(asks))
    # The same sizes in the other order are the one split that every processor counts alike.
    case, asks = "prompts with equal totals of image tokens, split differently", []
    for widths, words in (((224, 672), WORDS[39:41]), ((672, 224), WORDS[41:43])):
        pair = (Picture((word,), (width, 224)) for word, width in zip(words, widths, strict=True))
        asks.append(_read_each(case, *pair))
    yield _recent("multi-image", *asks)


def prefix(sizes: Sizes) -> Iterator[Scene]:
    a, b, c, d = _SHARED[:4]
    case = "prompts that hit part of the prefix cache"
    asks = [_read(a, case), *(_read_each(case, *order) for order in ((a, b), (b, a), (a, c)))]
    yield Scene("prefix", tuple(replace(ask, cache=0) for ask in asks))
    case = "prompts that hit a whole page of the prefix cache"
    cold = [_paged(sizes, case, *order) for order in ((a, b), (b, a))]
    yield _recent("prefix", *cold, _paged(sizes, case, a, c, hits=not sizes.recurrent))
    if sizes.recurrent:
        # A state is saved where the second prompt leaves the first, so only a third can hit it.
        case = "prompts that go on from a cached recurrent state"
        asks = [_paged(sizes, case, a, second, hits=second == d) for second in (b, c, d)]
        room = Filler("state", _STATE_EVERY)  # for one between the images, whatever the tokenizer
        yield _recent("prefix", *(_with_room(ask, room) for ask in asks))
    elif (sizes.slides or sizes.never_cached) and (cold[0].length or 0) > sizes.window:
        # The same holds for the window before that place, once the first prompt has freed it.
        case = "prompts that go on from a cached sliding window"
        asks = [_paged(sizes, case, a, second, hits=second == d) for second in (b, c, d)]
        yield _optional("prefix", *asks)


def repeat(sizes: Sizes) -> Iterator[Scene]:
    yield Scene("repeat", _twice([_read(picture, "repeated prompts") for picture in _SHARED[:3]]))
    case, asks = "repeated prompts, a page long", list[Ask]()
    for picture in _SHARED[:5]:
        cold, again = (_paged(sizes, case, picture, hits=hits) for hits in (False, True))
        asks += [replace(cold, cache=len(asks)), replace(again, cache=len(asks), echo=len(asks))]
    yield _recent("repeat", *asks)


def chunk_edge(sizes: Sizes) -> Iterator[Scene]:
    if not sizes.chunk:
        return
    edge = -(-sizes.plain // sizes.chunk) * sizes.chunk
    case = f"prompts with an image across the chunk edge at {edge} tokens"
    lengths = [edge + round(share * sizes.image) + AFTER_IMAGE for share in (0.35, 0.5, 0.65)]
    yield Scene("chunk-edge", tuple(map(_padded, _SHARED, [case] * 3, lengths)))
    if sizes.drift_only:  # the image comes last, so only the template's few tokens follow it
        case = f"prompts with an image that ends near the chunk edge at {edge} tokens"
        ask = Ask((Filler("edge"), _SHARED[0]), _SHARED[0].words, case, max_tokens=5)
        lengths = [edge + past for past in range(1, _TEMPLATE_END)]
        yield _optional("chunk-edge", *(replace(ask, length=length) for length in lengths))


def buckets(sizes: Sizes) -> Iterator[Scene]:
    """The shortest and the longest prompt of some buckets, the smallest and largest among them."""
    room = min(sizes.chunk or sizes.context, sizes.context - 32)
    spans = [(low + 1, high) for low, high in itertools.pairwise((0, *sizes.buckets))]
    spans = [(max(low, sizes.plain), high) for low, high in spans if sizes.plain <= high <= room]
    picks = {round(i * (len(spans) - 1) / (_MOST_BUCKETS - 1)) for i in range(_MOST_BUCKETS)}
    for low, high in (spans[pick] for pick in sorted(picks) if spans):
        case = f"prompts at the edges of the {high}-token graph bucket"
        yield Scene("buckets", (_padded(_SHARED[0], case, high), _padded(_SHARED[1], case, low)))


def window(sizes: Sizes) -> Iterator[Scene]:
    """The image comes first, so that it has left the window by the time of the question."""
    case, length = "prompts past the sliding window", sizes.plain + sizes.window * 3 // 2
    asks = []
    for picture in _SHARED[3:6]:
        filler = Filler(f"window {spelling(picture)}")
        asks.append(Ask((picture, filler, READ), picture.words, case, length))
    yield Scene("window", _twice(asks))


def image_sizes(_: Sizes) -> Iterator[Scene]:
    sides = (224, 1344, 224, 224, 448)
    pictures = [Picture((word,), (n, n)) for word, n in zip(_SIZE_WORDS, sides, strict=True)]
    case = "small images around a large one"
    yield Scene("image-sizes", tuple(_read(picture, case) for picture in pictures))


def concurrent(_: Sizes) -> Iterator[Scene]:
    """At once first, while the vision encoder has not seen the images."""
    pictures = [Picture((word,)) for word in _BATCH_WORDS]
    together = [
        replace(_read(picture, "images sent at once"), wave=0, echo=len(pictures) + index)
        for index, picture in enumerate(pictures)
    ]
    alone = [_read(picture, "images sent one at a time") for picture in pictures]
    yield Scene("concurrent", (*together, *alone))
    alone = [_read(picture, "images sent one at a time") for picture in _SHARED]
    mixed, case = [], "images that share a batch with text-only requests"
    for index, word in enumerate(WORDS[43:47]):
        mixed += [_recall(word, "text that shares a batch with images")]
        mixed += [replace(alone[index], case=case, echo=index)]
    crowd, case = [], f"images with {_CROWD} requests in flight"
    for index in range(_CROWD):
        crowd.append(replace(alone[index % len(alone)], case=case, echo=index % len(alone)))
    waves = [*alone, *(replace(a, wave=1) for a in mixed), *(replace(a, wave=2) for a in crowd)]
    yield _recent("concurrent", *(replace(ask, max_tokens=_SHORT) for ask in waves))


def dp_ranks(sizes: Sizes) -> Iterator[Scene]:
    """No control is needed: every rank has the same settings, and is compared with rank 0."""
    if sizes.ranks < 2:
        return
    ranks = range(sizes.ranks)
    images = [_read(picture, "") for picture in _SHARED[:3]]
    for kind, prompts in (("image", images), ("text", [_recall(word, "") for word in WORDS[:3]])):
        alone = [
            replace(ask, case=f"{kind} prompts on DP rank {r} alone", rank=r, echo=i if r else None)
            for r in ranks
            for i, ask in enumerate(prompts)
        ]
        loaded = [
            replace(ask, case=f"{ask.case.removesuffix('alone')}with all loaded", wave=0, echo=i)
            for i, ask in enumerate(alone)
        ]
        yield Scene("dp-ranks", (*alone, *loaded), controlled=False)


def long_answer(sizes: Sizes) -> Iterator[Scene]:
    numbers = tuple(str(number) for number in range(1, 21))
    count = "Count from 1 to 20, separated by commas."
    copy = f"Repeat these words exactly: {' '.join(_LIST_WORDS[:12]).lower()}"
    asks = [Ask((count,), numbers, "long answers"), Ask((copy,), _LIST_WORDS[:12], "long answers")]
    yield Scene("long-answer", tuple(replace(a, max_tokens=96) for a in asks), controlled=False)
    lists = [Picture(_LIST_WORDS[start : start + 6]) for start in (0, 10)]
    question, case = "List all the words in the image, in order.", "long answers about an image"
    asks = [Ask((picture, question), picture.words, case, max_tokens=64) for picture in lists]
    yield Scene("long-answer", tuple(asks))
    if not sizes.drift_only:
        numbers, count = tuple(map(str, range(1, 101))), count.replace("20", "100")
        yield _optional("long-answer", Ask((count,), numbers, "very long answers", max_tokens=420))


def decode(_: Sizes) -> Iterator[Scene]:
    """These are only the long answers. What is asked next depends on what they say."""
    question = "Describe the image, and then write a long story about the word in it."
    for picture in _SHARED[:2]:
        ask = Ask((picture, question), (), "the middle of long answers", max_tokens=160)
        yield _recent("decode", ask, controlled=False)


def second_turn(sizes: Sizes) -> Iterator[Scene]:
    """The first turn is longer than a page, so the second hits the cache. Its copy is cold."""
    cards = [_recall(word, "text") for word in WORDS[:2]]
    filler = Filler("turn", _LARGE_PAGE + sizes.never_cached)
    for openings in (cards, [_read(picture, "an image") for picture in _SHARED[:2]]):
        asks = list[Ask]()
        for opening in openings:
            parts = (filler, *opening.parts)
            at = len(asks)
            asks.append(replace(opening, parts=parts, case="first turns", cache=at))
            case = f"second turns about {opening.case}"
            again = Ask(("Say that word again.",), opening.expected, case, after=at)
            asks += [replace(again, cache=at, echo=at + 2), replace(again, case=f"cold {case}")]
        yield _optional("second-turn", *asks)


def sampling(_: Sizes) -> Iterator[Scene]:
    greedy = Ask(("Write a story about a tiger.",), (), "sampled replies", max_tokens=32)
    sampled = [replace(greedy, seed=seed, echo=0) for seed in range(1, 9)]
    yield _optional("sampling", greedy, *sampled, for_oracle=False)


def place(_: Sizes) -> Iterator[Scene]:
    picture, asks = Picture(WORDS[:4], (672, 448), columns=2), []
    corners = ("top left", "top right", "bottom left", "bottom right")
    for word, corner in zip(picture.words, corners, strict=True):
        question = f"What word is in the {corner} corner of the image? Answer with the word only."
        asks.append(Ask((picture, question), (word,), "places in an image", max_tokens=_SHORT))
    yield _optional("place", *asks)


def long_prompt(_: Sizes) -> Iterator[Scene]:
    """The word to recall stands at the start of one prompt, and near the end of the other."""
    case, question = "very long prompts", READ.replace("in the image", "on the card")
    early = Ask((f"The card says {WORDS[0]}.", Filler("long"), question), WORDS[:1], case, _LONG)
    late = Ask((Filler("long"), f"The card says {WORDS[1]}.", question), WORDS[1:2], case, _LONG)
    yield _optional("long-prompt", early, late, for_oracle=False)


def video(sizes: Sizes) -> Iterator[Scene]:
    if not sizes.has_video:
        return
    asks, order = [], "List the words in the video, in order, with no other text."
    for clip in (Clip(WORDS[:3]), Clip(WORDS[2::-1])):
        asks.append(Ask((clip, order), clip.words, "the order of a video", max_tokens=24))
    for number, word in enumerate(clip.words):
        second = number * SECONDS_A_WORD + SECONDS_A_WORD // 2
        question = f"What word does the video show at {second} seconds? Answer with the word only."
        asks.append(Ask((clip, question), (word,), "the timing of a video", max_tokens=_SHORT))
    yield _optional("video", *asks, for_oracle=False)


def many_images(sizes: Sizes) -> Iterator[Scene]:
    """No two are alike, and all share one prefix cache. Each word comes in 20 shades."""
    case, asks = "one of many distinct images", []
    for shade in range(255, 215, -2):
        for word in (word for word in WORDS if word not in _LOOK_ALIKES):
            picture = Picture((word,), (112, 112), f"rgb({shade},{shade},{shade})")
            # With pages, a prompt that is shorter than one would never be cached.
            is_paged = sizes.page > AFTER_IMAGE
            ask = _paged(sizes, case, picture) if is_paged else _read(picture, case)
            asks.append(replace(ask, max_tokens=5, cache=0))
    yield _recent("many-images", *asks, controlled=False)
