"""The keys of a suite, other than flags and evals, that its rehearsal has otherwise."""

from typing import Any

from graphgate.engine.settings import Settings
from graphgate.plan.outline import Outline
from graphgate.plan.rehearsing.evals import NO_SCORE
from graphgate.twins.rehearsal import Adaptation
from graphgate.twins.rehearsal.variants import Stage
from graphgate.twins.twin import Twin

LEAST_PROBES = ["text", "image"]

_A_TWIN = "The twin is a tiny copy of the model, with random weights"
_NO_NOISE = "A twin has no noise for like requests to outvote, and no time for many-images"
_ON_THIS_CPU = "A twin runs on this machine's CPU"
_NO_GPU = "There is no GPU whose memory or speed could be measured"
_NO_REFERENCE = "A reference has the real model's answers"
_OWN_LIMIT = "Drift gates at a twin's own limit"
_ORACLE = "With no known answers, only transformers can show that the baseline is right"
# These are unset, each for its reason. Only a run on GPUs tests the first four.
_NOT_REHEARSED = {
    "slurm": _ON_THIS_CPU,
    "reference": _NO_REFERENCE,
    "largest_image": _NO_GPU,
    "long_prompts": _NO_GPU,
}
_UNSET = {
    **_NOT_REHEARSED,
    "deadline": "The suite's deadline was set for GPUs",
    "reference_model": _NO_REFERENCE,
    "drift_tolerance": _OWN_LIMIT,
}
# With one of these flags a healthy server answers unlike transformers, which is not told of them.
_UNLIKE_THE_ORACLE = (
    "chat-template",
    "hf-chat-template-name",
    "default-chat-template-kwargs",
    "json-model-override-args",
    "mm-process-config",
    "preferred-sampling-params",
)


def of_the_suite(
    real: Outline, twin: Twin, stage: Stage, adaptations: list[Adaptation]
) -> dict[str, Any]:
    """Return the keys that the rehearsal's suite has in place of the real one's, and note them."""
    spec = real.suite.spec
    model = real.suite.of(real.suite.baseline).spec.model
    keys: dict[str, Any] = {"model": twin.name, "known_answers": False}
    if twin.name != model:
        adaptations.append(Adaptation("model", model, twin.name, _A_TWIN))
    for key, reason in _UNSET.items():
        keys[key] = None
        if getattr(spec, key) is not None:
            written = real.suite.document.data[key] or True
            adaptations.append(Adaptation(key, written, None, reason, key not in _NOT_REHEARSED))
    if not real.probes:
        adaptations.append(Adaptation("probes", "none", LEAST_PROBES, NO_SCORE))
    adaptations.append(Adaptation("each probe", "every request", "one of each kind", _NO_NOISE))

    if _gets_the_oracle(real, stage):
        keys["oracle"] = "transformers"
        adaptations.append(Adaptation("oracle", None, "transformers", _ORACLE))
    if keys.get("oracle", spec.oracle) and stage.family_suite:
        keys["known_gaps"] = list(spec.known_gaps)
        for gap in stage.family_suite.spec.known_gaps:
            if gap not in spec.known_gaps:
                keys["known_gaps"].append(gap)
                adaptations.append(Adaptation.of_gap(gap))
    return keys


def _gets_the_oracle(real: Outline, stage: Stage) -> bool:
    """Say whether transformers has the model, would answer alike, and is not ruled on already."""
    if stage.family.layout or "oracle" in real.suite.document.data:
        return False
    for variant in real.variants.values():
        if any(Settings(variant.args).on(flag) for flag in _UNLIKE_THE_ORACLE):
            return False
    return True


def lost_by(real: Outline, name: str) -> list[Adaptation]:
    """Note the command, the model and the tolerance of its own that a variant loses."""
    adaptations = []
    spec = real.suite.of(name).spec
    if spec.server.command:
        adaptations.append(Adaptation.left_out("command", spec.server.command, _ON_THIS_CPU))
    if spec.model != real.suite.of(real.suite.baseline).spec.model:
        reason = "The twins of two models could not be compared"
        adaptations.append(Adaptation.left_out("model", spec.model, reason))
    tolerance = real.suite.variants[name].drift_tolerance
    if tolerance is not None:
        adaptations.append(Adaptation("drift_tolerance", tolerance, None, _OWN_LIMIT))
    return adaptations
