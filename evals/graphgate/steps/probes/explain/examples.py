"""What report.html shows of a failed probe: its image, its prompt, and both sides' replies."""

import base64
import contextlib
import json
import math
from typing import Any

from PIL import Image

from graphgate.common import drawing
from graphgate.engine.replies import Token
from graphgate.questions import images
from graphgate.steps.probes import measures, records
from graphgate.steps.probes.judge.evidence import VariantEvidence
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.step import Example, Parting
from graphgate.store.result import Check, ProbeRequest, Role
from graphgate.store.sides import Side, resolve
from graphgate.store.variant_folder import VariantFolder

# In characters:
_PROMPT_KEPT = 300  # at each end; the middle of a long prompt is filler
_REPLY_KEPT = 2000
_ANSWER_KEPT = 200
# A shard's request may be missing or damaged, and the verdict does not rest on it.
_DAMAGE = (OSError, ValueError, LookupError, TypeError, Image.DecompressionBombError)


def of_failed_probes(variant: VariantFolder, checks: dict[str, Check]) -> list[Example]:
    """Return one example for each probe that failed on stored requests."""
    examples = []
    for name, check in checks.items():
        failure = check.first("fail")
        if not (failure and failure.request):
            continue
        evidence = VariantEvidence(variant, _side_to_show(variant, failure.side))
        candidates = _replies_to(failure.request, evidence)
        if candidates:
            reply = max(candidates, key=lambda reply: _how_telling(reply, evidence))
            examples.append(_example(name, reply, evidence))
    return examples


def _side_to_show(variant: VariantFolder, role: Role | None) -> Side | None:
    """Return the side that a probe failed beside, or else the first that there is."""
    sides = resolve(variant).usable
    for side in sides:
        if side.role == role:
            return side
    return sides[0] if sides else None


def _replies_to(request: ProbeRequest, evidence: VariantEvidence) -> list[ProbeReply]:
    """Return the first reply to this one request, or else those to all of its scene."""
    of_scene = []
    for reply in evidence.replies:
        if reply.scene == request.scene and not reply.attempt:
            if reply.index == request.index:
                return [reply]
            of_scene.append(reply)
    return of_scene


def _how_telling(reply: ProbeReply, evidence: VariantEvidence) -> tuple[bool, float]:
    """Rank a reply: a missed answer shows a fault best, and after that the largest drift."""
    if evidence.settings.known_answers and reply.expected and not measures.is_read(reply):
        return True, 0
    _, rival_steps = _rival(reply, evidence)
    return False, measures.drift(reply.steps, rival_steps) or 0


def _rival(reply: ProbeReply, evidence: VariantEvidence) -> tuple[str, list[Token]]:
    """Return the name and the tokens of the answer that this reply lies furthest from."""
    name = evidence.folder.name
    rivals = []
    if evidence.against and reply.key in evidence.theirs:
        rivals.append((evidence.against, evidence.theirs[reply.key].steps))
    rivals.append((f"{name}, while decoding", reply.decoded))
    for echo in evidence.replies:
        if echo.scene == reply.scene and echo.index == reply.echo and not echo.attempt:
            rivals.append((f"{name}, asked another way", echo.steps))
    return max(rivals, key=lambda rival: measures.drift(reply.steps, rival[1]) or 0)


def _example(name: str, reply: ProbeReply, evidence: VariantEvidence) -> Example:
    variant = evidence.folder
    title = f"probe {name}"
    if not evidence.settings.known_answers:
        title += ", on random weights, whose words mean nothing"
    elif reply.expected:
        title += f", whose answer is {' '.join(reply.expected)[:_ANSWER_KEPT]}"
    example = Example(title, {variant.name: reply.text[:_REPLY_KEPT]})
    rival_name, rival_steps = _rival(reply, evidence)
    if rival_steps:
        example.replies[rival_name] = _text_of(rival_steps)[:_REPLY_KEPT]
    if measures.drift(reply.steps, rival_steps):
        example.parting = _parting((variant.name, rival_name), reply.steps, rival_steps)
    with contextlib.suppress(*_DAMAGE):
        request = variant.path / records.request_file(reply.scene, reply.index)
        for message in json.loads(request.read_bytes())["messages"]:
            _add_message(example, message["content"])
    return example


def _text_of(steps: list[Token]) -> str:
    return "".join(token for token, _ in steps)


def _parting(sides: tuple[str, str], ours: list[Token], theirs: list[Token]) -> Parting:
    """Find where two replies first have other tokens, or else where their chances differ most."""
    gaps = []
    for our_step, their_step in zip(ours, theirs, strict=False):
        if our_step[0] != their_step[0]:
            gaps.append(math.inf)
        else:
            gaps.append(measures.drift([our_step], [their_step]) or 0)
    position = gaps.index(max(gaps))
    our_chances = _chances(ours[position])
    their_chances = _chances(theirs[position])
    rows = []
    for token in our_chances | their_chances:
        rows.append((token, our_chances.get(token), their_chances.get(token)))
    rows.sort(key=lambda row: -max(row[1] or 0, row[2] or 0))
    return Parting(sides, _text_of(ours[:position])[-_PROMPT_KEPT:], rows)


def _chances(step: Token) -> dict[str, float]:
    """Return the probability of each token that is listed at one position."""
    _, top = step
    return {token: math.exp(min(0, logprob)) for token, logprob in top.items()}


def _add_message(example: Example, content: str | list[dict[str, Any]]) -> None:
    """Add one message of the request to the example's prompt, and its images as thumbnails."""
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    text = ""
    for part in content:
        if "image_url" in part:
            data = base64.b64decode(part["image_url"]["url"].partition(",")[2])
            example.images.append(drawing.data_url(images.thumbnail(data), "image/jpeg"))
        if "text" in part:
            text += str(part["text"])
        else:
            text += f"[{str(part['type']).removesuffix('_url')}]"
    if len(text) > 3 * _PROMPT_KEPT:
        text = f"{text[:_PROMPT_KEPT]} […] {text[-_PROMPT_KEPT:]}"
    if example.prompt:
        example.prompt += "\n\n"
    example.prompt += text
