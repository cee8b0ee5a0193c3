"""What report.html shows of a failed probe: its image, its prompt, and both sides' replies."""

import base64
import contextlib
import json

from PIL import Image

from graphgate.common import drawing
from graphgate.questions import images
from graphgate.steps.probes import measures, records
from graphgate.steps.probes.probe_replies import TheirReplies
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.step import Example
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

    def theirs(reply: ProbeReply) -> str | None:
        stored = recorded.replies.get(reply.key) if recorded else None
        return "".join(token for token, _ in stored.steps) if stored else None

    def how_telling(reply: ProbeReply) -> tuple[bool, bool]:
        ours = "".join(token for token, _ in reply.steps)
        return theirs(reply) not in (None, ours), not measures.is_read(reply)

    reply = max(asked, key=how_telling)
    answer = f", whose answer is {' '.join(reply.expected)[:200]}" if reply.expected else ""
    example = Example(f"probe {name}{answer}", {own.name: reply.text[:2000]})
    if other and (said := theirs(reply)):
        example.replies[other.label] = said[:2000]
    # A shard's request may be missing or damaged, and the verdict does not rest on it.
    damage = (OSError, ValueError, LookupError, TypeError, Image.DecompressionBombError)
    with contextlib.suppress(*damage):
        request = own.path / records.request_file(reply.scene, reply.index)
        for message in json.loads(request.read_bytes())["messages"]:
            _add_prompt(example, message["content"])
    return example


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
