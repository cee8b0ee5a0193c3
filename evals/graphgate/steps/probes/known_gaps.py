"""Faults that SGLang is known to have. Each is a warning that names it, unless it has grown."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from graphgate.engine import releases
from graphgate.steps.probes import drift
from graphgate.steps.probes.drift import Limits, Measure
from graphgate.steps.probes.probe_replies import ProbeReplies
from graphgate.steps.step import Judgement
from graphgate.store.result import Finding, finding
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import KnownGap


def applying(own: VariantFolder, other: Side | None) -> list[KnownGap]:
    """Only those that the other side lacks. Another build of the same release has them too."""
    if other and other.role == "build":
        return []
    settings, gaps = own.manifest.settings, list(own.variant.known_gaps or ())
    if other and other.role == "oracle":
        gaps += settings.known_gaps or ()
    elif other:
        shared = settings.variants[settings.baseline].known_gaps or ()
        gaps = [gap for gap in gaps if gap not in shared]
    return [gap for gap in gaps if _release(own) in gap.releases and gap.prompts != "cancelled"]


def why_no_cancelling(own: VariantFolder) -> list[str]:
    """Of faults that a cancelled request sets off. One that kills the server ends all checks."""
    gaps = [*(own.variant.known_gaps or ()), *(own.manifest.settings.known_gaps or ())]
    return [
        gap.reason for gap in gaps if gap.prompts == "cancelled" and _release(own) in gap.releases
    ]


def _release(own: VariantFolder) -> str:
    """The one that it is, or that its checkout started from."""
    version, built = own.state.sglang_version or "", own.manifest.engine
    if version.startswith("0.0.0") and built and built.version:
        version = built.version  # from its nearest tag, or its pins
    return releases.started_from(version)


def findings(
    probe: ProbeReplies, limits: Limits, measure: Measure, against: str | None, gaps: list[KnownGap]
) -> Iterator[Finding]:
    """Those of drift, less what the gaps explain."""
    on_all = sum(gap.nats for gap in gaps if gap.prompts == "all")
    wider = replace(limits, on_all=on_all, on_images=sum(gap.nats for gap in gaps))
    for found in drift.findings(probe, limits, measure, against):
        (case,) = (case for case in probe.cases() if case.name == found.facts["case"])
        drifts = [(measure(reply) or 0, reply) for reply in [*case.asked, *case.controls]]
        covered = [(value, reply) for value, reply in drifts if wider.of(reply) > limits.of(reply)]
        if covered and all(value <= wider.of(reply) for value, reply in drifts):
            largest = max(value for value, _ in drifts)
            yield finding(
                "warn", "within_gap", largest=largest, scene=case.asked[0].scene, is_known=True
            )
        else:
            found.facts |= {"gap": wider.on_images} if covered else {}
            yield found


def account(gaps: list[KnownGap], probes: Iterable[Judgement], against: str) -> Iterator[Finding]:
    """What became of the gaps, over all probes. Where one fails, that says enough."""
    compared = [part for part in probes if part.figures.get("drift")]
    if not gaps or any(part.verdict in ("fail", "error") for part in compared):
        return
    seen = [found for part in compared for found in part.findings if found.kind == "within_gap"]
    facts = {"reasons": [gap.reason for gap in gaps], "against": against}
    is_clean = all(found.kind != "drift" for part in compared for found in part.findings)
    could_show = any(gap.prompts == "all" for gap in gaps)
    if seen:
        largest = max(found.facts["largest"] for found in seen)
        yield finding("warn", "known_gap", **facts, largest=largest, nats=sum(g.nats for g in gaps))
    elif is_clean and any(could_show or part.figures["on_images"] for part in compared):
        yield finding("warn", "gap_gone", **facts)
