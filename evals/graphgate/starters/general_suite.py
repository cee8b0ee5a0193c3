"""Writes a suite from a model's traits alone: eager, a graph, and what the GPUs allow."""

from pathlib import Path

from graphgate import starters
from graphgate.model import presets, serving_files
from graphgate.model.traits import Traits
from graphgate.starters.machine import Machine
from graphgate.starters.subject import Subject, SuiteText

_FOR_WEIGHTS = 0.7  # of a GPU's memory
_DEFAULT_CAP = 4096


def write(subject: Subject, known_as: str, sglang: Path | None) -> SuiteText:
    """Write the suite. `known_as` names the model's preset, and `sglang` is SGLang's package."""
    traits = subject.traits
    machine = subject.machine
    ranks = _ranks(traits, machine)
    can_double = 2 * ranks <= (machine.gpus or 0)
    if machine.gpus == 0:
        needed = 0
    elif can_double:
        needed = 2 * ranks
    else:
        needed = ranks
    guards = []
    if sglang:
        guards = serving_files.find(sglang, traits.architecture, traits.model_type)
    text = starters.render(
        "suite",
        subject=subject,
        traits=traits,
        machine=machine,
        has_graph=traits.has_prefill_graph or not needed,
        guards=guards,
        on_gpus=bool(needed),
        ranks=ranks,
        can_double=can_double,
        cap=_cap(known_as, traits),
    )
    return SuiteText(text, needed, _cautions(traits, sglang, guards))


def _cautions(traits: Traits, sglang: Path | None, guards: list[str]) -> list[str]:
    """Say what the suite had to leave open, and what it allows."""
    cautions = []
    if traits.weights is None:
        cautions.append("Its size is unknown. If it needs several GPUs, set `tp-size`.")
    if not guards:
        cause = "SGLang is not installed"
        if sglang:
            cause = "SGLang's registry does not list the model"
        harm = "`/rerun-test --changed` may miss a change to the model's own file"
        cautions.append(f"{harm}, as {cause}. Add that file to `guards`.")
    return cautions


def _ranks(traits: Traits, machine: Machine) -> int:
    """Return the ranks of the baseline: the fewest that hold the weights, as a power of two."""
    ranks = 1
    while (traits.weights or 0) > _FOR_WEIGHTS * machine.gpu_bytes * ranks:
        ranks *= 2
    if machine.per_node:  # so that the first variant to be doubled spans two nodes
        while 2 * ranks <= machine.per_node and traits.heads % (4 * ranks) == 0:
            ranks *= 2
    return ranks


def _cap(model: str, traits: Traits) -> int | None:
    """Return an output cap of the suite's own, or None where the usual one suits the model."""
    preset = presets.known_for(model)
    preset_cap = None
    if preset:
        preset_cap = presets.load_preset(preset).sampling.max_tokens
    if preset_cap:
        cap = preset_cap
    elif traits.thinks:
        cap = 8 * _DEFAULT_CAP
    else:
        cap = _DEFAULT_CAP
    if traits.context:
        cap = min(cap, traits.context // 2)
    usual_cap = preset_cap or _DEFAULT_CAP
    if cap == usual_cap:
        return None
    return cap
