"""What the variants' flags ask of the probes' sizes, all of which the baseline must answer."""

from graphgate.engine.settings import Settings
from graphgate.steps.probes.records import ProbeSettings, ProbeState
from graphgate.store.variant_folder import VariantFolder


def of_all_variants(own: VariantFolder, state: ProbeState) -> list[str]:
    if not (own.is_baseline and state.sized_by):
        return []
    (whole_chunk, on_cpu), found = state.sized_by, set()
    for variant in own.manifest.settings.variants.values():
        flags = Settings(variant.args)
        page = flags.count("page-size", 0)
        by_probe = {
            "chunk-edge": flags.chunk(whole_chunk),
            "buckets": list(flags.buckets(whole_chunk, on_cpu)),
            "dp-ranks": flags.dp_ranks > 1 and flags.dp_ranks,
            **dict.fromkeys(("same-text", "prefix", "repeat"), page),
        }
        for probe in own.settings(ProbeSettings).probes:
            if by_probe.get(probe):
                found.add(f"{probe} {by_probe[probe]}")
    return sorted(found)


def are_met(own: VariantFolder) -> bool:
    """A variant whose flags were fixed since may need probes of other sizes."""
    state = own.read(ProbeState)
    return set(of_all_variants(own, state)) <= set(state.aims)
