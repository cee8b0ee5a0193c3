"""The ways in which a text is cut into the chunks of a stream."""

import re

MARKER = re.compile(r"<[^<>\n]{1,60}>|\[/?[A-Z_]{4,}\]|◁[^◁▷\n]{1,20}▷")
# Like a real model's tokens. A tag with a value in it, such as a tool's name, is several of them.
_TOKEN = re.compile(r"<[^<>=\n]{1,60}>|\[/?[A-Z_]{4,}\]|◁[^◁▷\n]{1,20}▷| ?\w+|.", re.DOTALL)

BY_TOKEN = "token by token"

Splits = dict[str, list[int]]  # by a name that reports can print: where the chunks end


def token_ends(text: str) -> list[int]:
    return [match.end() for match in _TOKEN.finditer(text)]


def by_token(text: str) -> Splits:
    """Cut after each token, the last too, as the token that ends a reply has no text."""
    return {BY_TOKEN: token_ends(text)}


def usual(text: str) -> Splits:
    """Cut as plain decoding, speculation and a slow client do, and then inside each marker."""
    return by_token(text) | {
        "three tokens at a time": token_ends(text)[2::3],
        "in one chunk": [],
        "character by character": list(range(1, len(text) + 1)),
    }


def everywhere(text: str) -> Splits:
    """Add to the usual splits each one into two chunks."""
    splits = usual(text)
    for place in range(1, len(text)):
        splits[f"split at {place}"] = [place, len(text)]
    return splits
