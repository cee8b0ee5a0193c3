"""The images and the kinds of request that the fixed probes are made of."""

import math
from collections.abc import Iterable
from dataclasses import replace

from graphgate.common.drawing import WORDS, Picture
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import READ, Filler

# Most probes share these images, whose embeddings the server then caches. Those that are aimed at
# the vision encoder itself take later words, each probe its own.
SHARED = [Picture((word,)) for word in WORDS[:8]]
ONE_WORD = 8  # a cap that one word fits in
FEW_TOKENS = 5  # a cap for scenes with many requests
LARGE_PAGE = 256  # smaller pages divide it, so all their servers are asked the same
RECALL = "What word is written on the card? Answer with the word only."
_READ_EACH = "What word is written in each image? List them in order, with no other text."
_SPACER = str(Filler("spacer", 24))
_PAGE_SLACK = 32  # tokens between the end of an image and that of its page, at least


def read(picture: Picture, case: str) -> Ask:
    """Ask for the word in an image."""
    return Ask((picture, READ), picture.words, case)


def read_padded(picture: Picture, case: str, length: int) -> Ask:
    """Ask for the word in an image, after a filler that makes the prompt this many tokens long."""
    return Ask((Filler(f"{case} {length}"), picture, READ), picture.words, case, length)


def read_each(pictures: list[Picture], case: str) -> Ask:
    """Ask for the words in several images, in order."""
    words: list[str] = []
    for picture in pictures:
        words += picture.words
    return Ask((*pictures, _READ_EACH), tuple(words), case, max_tokens=8 + 8 * len(pictures))


def recall(word: str, case: str) -> Ask:
    """Ask for a word that the prompt's text gives. It has no image."""
    return Ask((f"The card says {word}. {RECALL}",), (word,), case)


def read_paged(sizes: Sizes, pictures: list[Picture], case: str, *, hits: bool = False) -> Ask:
    """Ask for the words in one image or two, of which the first lies just inside a cache page.

    A hit on the prefix cache then takes that image in. `hits` says that this request must hit.
    """
    page = max(sizes.page, LARGE_PAGE)
    edge = math.ceil((sizes.plain + _PAGE_SLACK) / page) * page
    if len(pictures) == 1:
        ask = read(pictures[0], case)
        length = edge + 12  # the page ends in the question
    else:
        ask = read_each(pictures, case)
        length = edge + sizes.image + 38  # the page ends before the second image
    first_image, *rest = ask.parts
    ask = replace(
        ask,
        parts=(Filler("page"), first_image, _SPACER, *rest),
        length=length,
        max_tokens=ONE_WORD * len(ask.expected),
        cache=0,
    )
    if hits:
        ask = replace(ask, cached=edge - _PAGE_SLACK)
    if sizes.never_cached:  # or the hit would end before the page does, and so be a page shorter
        ask = with_room(ask, Filler("replay", sizes.never_cached))
    return ask


def with_room(paged: Ask, room: Filler) -> Ask:
    """Lengthen a prompt of `read_paged` after its first image, which stays where it is."""
    place = paged.parts.index(_SPACER) + 1
    parts = (*paged.parts[:place], str(room), *paged.parts[place:])
    return replace(paged, parts=parts, length=(paged.length or 0) + room.words)


def cold_and_again(asks: Iterable[Ask]) -> tuple[Ask, ...]:
    """Ask each prompt cold, and at once again from the prefix cache."""
    both: list[Ask] = []
    for number, ask in enumerate(asks):
        index_of_cold = len(both)
        both.append(replace(ask, cache=number))
        both.append(replace(ask, cache=number, echo=index_of_cold))
    return tuple(both)


def optional_scene(asks: Iterable[Ask], *, for_oracle: bool = True) -> Scene:
    """Make a scene that a server may refuse and another side may lack. It has no text control."""
    return Scene(tuple(asks), controlled=False, is_optional=True, for_oracle=for_oracle)
