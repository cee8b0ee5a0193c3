"""What report.html shows of a failure: a probe's image, prompt and replies, or a log's end."""

import base64
import contextlib
import json
from dataclasses import dataclass, field

from PIL import Image

from graphgate.common import drawing
from graphgate.questions import images
from graphgate.steps.probes import measures, records
from graphgate.steps.probes.probe_replies import baseline_for
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.records import Baseline
from graphgate.store.result import ProbeResult, VariantResult
from graphgate.store.variant_folder import AcrossBuilds, VariantFolder

_PROMPT_KEPT = 300  # characters at each end; the middle of a long prompt is filler


@dataclass
class Exhibit:
    probe: str
    expected: str
    replies: dict[str, str]  # by who gave it
    prompt: str = ""
    images: list[str] = field(default_factory=list)  # as data URLs


def of_failed_probes(corner: VariantFolder, variant: VariantResult) -> list[Exhibit]:
    failed = {key: probe for key, probe in variant.probes.items() if probe.verdict == "fail"}
    replies, found = records.current_replies(corner) if failed else [], []
    for name, probe in failed.items():
        lead = next(own for own in probe.findings if own.verdict == "fail")
        asked = [r for r in replies if r.scene == lead.facts.get("scene") and not r.attempt]
        if asked:
            found.append(_exhibit(name, asked, corner, _other_side(corner, probe)))
    return found


def _other_side(corner: VariantFolder, probe: ProbeResult) -> Baseline | None:
    theirs, baseline = corner.on_other_build(), baseline_for(corner)
    blamed = [own.facts.get("against") for own in probe.findings if own.verdict == "fail"]
    if theirs and (not baseline or blamed[0] == theirs.label):
        return baseline_for(AcrossBuilds(corner, theirs))
    return baseline


def _exhibit(
    name: str, asked: list[ProbeReply], corner: VariantFolder, other: Baseline | None
) -> Exhibit:
    def theirs(reply: ProbeReply) -> str | None:
        stored = other.replies.get(reply.key) if other else None
        return "".join(token for token, _ in stored.steps) if stored else None

    def how_telling(reply: ProbeReply) -> tuple[bool, bool]:
        ours = "".join(token for token, _ in reply.steps)
        return theirs(reply) not in (None, ours), not measures.is_read(reply)

    reply = max(asked, key=how_telling)
    exhibit = Exhibit(name, " ".join(reply.expected)[:200], {corner.name: reply.text[:2000]})
    if other and (said := theirs(reply)):
        exhibit.replies[other.name] = said[:2000]
    # A shard's request may be missing or damaged, and the verdict does not rest on it.
    with contextlib.suppress(
        OSError, ValueError, LookupError, TypeError, Image.DecompressionBombError
    ):
        request = corner.path / records.request_file(reply.scene, reply.index)
        _add_prompt(exhibit, json.loads(request.read_bytes())["messages"][0]["content"])
    return exhibit


def _add_prompt(exhibit: Exhibit, content: str | list[dict[str, dict[str, str]]]) -> None:
    text = content if isinstance(content, str) else ""
    for part in [] if isinstance(content, str) else content:
        if "image_url" in part:
            data = base64.b64decode(part["image_url"]["url"].partition(",")[2])
            exhibit.images.append(drawing.data_url(images.thumbnail(data), "image/jpeg"))
        text += str(part["text"]) if "text" in part else "[image]"
    is_long = len(text) > 3 * _PROMPT_KEPT
    exhibit.prompt = f"{text[:_PROMPT_KEPT]} […] {text[-_PROMPT_KEPT:]}" if is_long else text
