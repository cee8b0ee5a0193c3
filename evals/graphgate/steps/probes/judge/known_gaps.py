"""Which of the faults that a suite knows SGLang to have apply to a variant, and how far."""

from graphgate.engine import releases
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import KnownGap


def applying(variant: VariantFolder, other: Side | None) -> list[KnownGap]:
    """Return the gaps that may make the variant drift from this side, or else from itself.

    Those are the ones that the other side lacks. Another build of the same release has them too.
    """
    if other and other.role == "build":
        return []
    settings = variant.manifest.settings
    gaps = list(variant.variant.known_gaps or ())
    if not other:  # an adapter that is served wrongly is still served alike each time
        gaps = [gap for gap in gaps if gap.adapter is None]
    elif other.role == "oracle":
        gaps += settings.known_gaps or ()
    else:
        of_the_baseline = settings.variants[settings.baseline].known_gaps or ()
        gaps = [gap for gap in gaps if gap not in of_the_baseline]
    return [gap for gap in _in_its_release(variant, gaps) if gap.prompts != "cancelled"]


def why_no_cancelling(variant: VariantFolder) -> list[str]:
    """Return the reasons of the gaps that a cancelled request sets off.

    No request is then cancelled, as a fault that kills the server would end all checks.
    """
    gaps = [*(variant.variant.known_gaps or ()), *(variant.manifest.settings.known_gaps or ())]
    reasons = []
    for gap in _in_its_release(variant, gaps):
        if gap.prompts == "cancelled":
            reasons.append(gap.reason)
    return reasons


def touching(gaps: list[KnownGap], reply: ProbeReply) -> list[KnownGap]:
    """Return the gaps that bear on this request. Some need an image, or an adapter."""
    of_its_model = [gap for gap in gaps if gap.adapter in (None, reply.adapter)]
    return [gap for gap in of_its_model if gap.prompts == "all" or reply.shown]


def total(gaps: list[KnownGap]) -> float:
    """Return the drift that these gaps may cause together, in nats."""
    return sum(gap.nats for gap in gaps)


def bound(gaps: list[KnownGap], reply: ProbeReply) -> float:
    """Return the drift that the gaps may cause on this request, in nats."""
    return total(touching(gaps, reply))


def release_of(variant: VariantFolder) -> str:
    """Return the release that the variant's server is, or that its checkout started from."""
    version = variant.state.sglang_version or ""
    build = variant.manifest.engine
    if version.startswith("0.0.0") and build and build.version:
        version = build.version  # from its nearest tag, or its pins
    return releases.started_from(version)


def _in_its_release(variant: VariantFolder, gaps: list[KnownGap]) -> list[KnownGap]:
    return [gap for gap in gaps if release_of(variant) in gap.releases]
