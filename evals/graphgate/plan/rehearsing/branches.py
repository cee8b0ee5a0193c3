"""Decides whether a rehearsal can take SGLang's CUDA branches, and notes what its twin lacks."""

from packaging.version import InvalidVersion, Version

from graphgate.engine import releases
from graphgate.engine.installed import UNKNOWN_VERSION
from graphgate.plan.outline import Outline
from graphgate.twins import devices, schemes
from graphgate.twins.families import Family
from graphgate.twins.rehearsal import QUANTISATION, Adaptation
from graphgate.twins.rehearsal.variants import Stage
from graphgate.twins.twin import sections

_NO_VARIANT = "No variant of this run takes SGLang's CUDA branches, so all weights are in float32"
_NO_STAND_IN = "The operators that read these have no stand-ins"


def have_stand_ins(real: Outline, version: str | None) -> bool:
    """Say whether each SGLang of the run is new enough to be served as CUDA."""
    engine = real.engine(real.suite.variants[real.suite.baseline])
    if engine and not version:
        version = engine.version
    versions = [version]
    if real.builds.other_record:
        versions.append(real.builds.other_record.version)
    return not any(_is_too_old(each) for each in versions)


def _is_too_old(version: str | None) -> bool:
    if not version or version == UNKNOWN_VERSION:
        return False
    try:
        return Version(releases.started_from(version)) < Version(devices.FIRST_RELEASE_AS_CUDA)
    except InvalidVersion:
        return False


def quantisation(baseline: Outline, family: Family) -> str:
    """Name the quantisation of the baseline's model. The name is empty if it has none."""
    if baseline.twin and baseline.twin.scheme not in ("", schemes.NONE):
        return baseline.twin.scheme
    if baseline.suite.spec.model == family.config_of:
        return family.scheme
    for section in sections(baseline.model_config or {}):
        if section.get(QUANTISATION):
            return str(section[QUANTISATION].get("quant_method") or "unnamed")
    return ""


def lost_quantisation(stage: Stage, *, any_as_cuda: bool) -> list[Adaptation]:
    """Note the parts of the model's quantisation that no variant of the run has."""
    if not stage.quantisation:
        return []
    if not any_as_cuda:
        return [Adaptation.left_out(QUANTISATION, stage.quantisation, _NO_VARIANT)]
    lost = []
    for part, how in stage.family.beyond_scheme.items():
        lost.append(Adaptation.left_out(part, how, _NO_STAND_IN))
    return lost
