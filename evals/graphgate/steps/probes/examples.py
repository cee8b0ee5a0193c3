"""What report.html shows of a failed probe: its image, its prompt, and both sides' replies."""

import base64
import contextlib
import json
import math

from PIL import Image

from graphgate.common import drawing
from graphgate.engine.replies import Token
from graphgate.questions import images
from graphgate.steps.probes import measures, records
from graphgate.steps.probes.probe_replies import TheirReplies
from graphgate.steps.probes.records import ProbeReply, ProbeSettings
from graphgate.steps.step import Example, Parting
from graphgate.store.result import Check
from graphgate.store.sides import Side, resolve
from graphgate.store.variant_folder import VariantFolder

_PROMPT_KEPT = 300  # characters at each end; the middle of a long prompt is filler


def of_failed_probes(own: VariantFolder, checks: dict[str, Check]) -> list[Example]:
    examples = []
    for name, check in checks.items():
        if check.verdict != "fail":
            continue
        facts = next(one.facts for one in check.findings if one.verdict == "fail")
        replies = records.current_replies(own)
        asked = [r for r in replies if r.scene == facts.get("scene") and not r.attempt]
        asked = [r for r in asked if r.index == facts.get("index")] or asked
        sides = sorted(resolve(own).usable, key=lambda side: side.label != facts.get("against"))
        if asked:
            examples.append(_example(name, asked, own, sides[0] if sides else None))
    return examples


def _example(name: str, asked: list[ProbeReply], own: VariantFolder, other: Side | None) -> Example:
    recorded = other.read(TheirReplies, records.STEP) if other else None
    everything = {reply.key: reply for reply in records.current_replies(own) if not reply.attempt}

    knows_answers = own.settings(ProbeSettings).known_answers

    def rival(reply: ProbeReply) -> tuple[str, list[Token]]:
        """Of all that it can be compared with, the one that it lies furthest from."""
        found = [(f"{own.name}, while decoding", reply.decoded)]
        if echo := everything.get(f"{reply.scene}-{reply.echo}"):
            found.append((f"{own.name}, asked another way", echo.steps))
        if other and recorded and (stored := recorded.replies.get(reply.key)):
            found.insert(0, (other.label, stored.steps))
        return max(found, key=lambda side: measures.drift(reply.steps, side[1]) or 0)

    def how_telling(reply: ProbeReply) -> tuple[bool, float]:
        is_missed = knows_answers and bool(reply.expected) and not measures.is_read(reply)
        return is_missed, 0 if is_missed else measures.drift(reply.steps, rival(reply)[1]) or 0

    reply = max(asked, key=how_telling)
    answer = f", whose answer is {' '.join(reply.expected)[:200]}" if reply.expected else ""
    if not knows_answers:
        answer = ", on random weights, whose words mean nothing"
    example = Example(f"probe {name}{answer}", {own.name: reply.text[:2000]})
    label, steps = rival(reply)
    if steps:
        example.replies[label] = "".join(token for token, _ in steps)[:2000]
    if measures.drift(reply.steps, steps):
        example.parting = _parting((own.name, label), reply.steps, steps)
    # A shard's request may be missing or damaged, and the verdict does not rest on it.
    damage = (OSError, ValueError, LookupError, TypeError, Image.DecompressionBombError)
    with contextlib.suppress(*damage):
        request = own.path / records.request_file(reply.scene, reply.index)
        for message in json.loads(request.read_bytes())["messages"]:
            _add_prompt(example, message["content"])
    return example


def _parting(sides: tuple[str, str], ours: list[Token], theirs: list[Token]) -> Parting:
    gaps = []
    for mine, other in zip(ours, theirs, strict=False):
        gaps.append(math.inf if mine[0] != other[0] else measures.drift([mine], [other]) or 0)
    at = gaps.index(max(gaps))
    tops = [
        {token: math.exp(min(0, value)) for token, value in side[at][1].items()}
        for side in (ours, theirs)
    ]
    tokens = sorted(tops[0] | tops[1], key=lambda token: -max(top.get(token, 0) for top in tops))
    chances = [(token, tops[0].get(token), tops[1].get(token)) for token in tokens]
    return Parting(sides, "".join(token for token, _ in ours[:at])[-_PROMPT_KEPT:], chances)


def _add_prompt(example: Example, content: str | list[dict[str, dict[str, str]]]) -> None:
    text = content if isinstance(content, str) else ""
    for part in [] if isinstance(content, str) else content:
        if "image_url" in part:
            data = base64.b64decode(part["image_url"]["url"].partition(",")[2])
            example.images.append(drawing.data_url(images.thumbnail(data), "image/jpeg"))
        text += (
            str(part["text"]) if "text" in part else f"[{str(part['type']).removesuffix('_url')}]"
        )
    is_long = len(text) > 3 * _PROMPT_KEPT
    text = f"{text[:_PROMPT_KEPT]} […] {text[-_PROMPT_KEPT:]}" if is_long else text
    example.prompt += f"\n\n{text}" if example.prompt else text
