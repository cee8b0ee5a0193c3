"""What users read about a rehearsal: how it differs from its suite, and whose verdict it is."""

import json
from collections import defaultdict

from graphgate.common import secrets
from graphgate.reports.phrases import in_full
from graphgate.store.result import Result, finding
from graphgate.twins.devices import CUDA
from graphgate.twins.rehearsal import Adaptation, Rehearsal


def differences(rehearsal: Rehearsal, variants: list[str]) -> list[str]:
    """List all that a rehearsal of these variants changes, under the reasons, and what it skips."""
    by_reason = defaultdict(list)
    for adaptation, names in rehearsal.adaptations.items():
        text = f"  {_in_words(adaptation)}"
        if names and len(names) < len(variants) + len(rehearsal.skipped):
            text += f" (in {', '.join(names)})"
        by_reason[adaptation.why].append(text)
    lines = [f"The rehearsal of {rehearsal.model} differs from the suite as follows."]
    for reason, texts in by_reason.items():
        lines += [f"{reason}:", *texts]
    return lines + _skipped(rehearsal)


def what_is_left(rehearsal: Rehearsal) -> list[str]:
    """Name the settings and the variants that only a run on GPUs tests."""
    return _not_rehearsed(rehearsal.not_rehearsed) + _skipped(rehearsal)


def fell_back(variant: str, cause: str) -> str:
    """Say that a variant's CUDA branches went untested, and why."""
    harm = f"{variant} was not rehearsed as CUDA, and took SGLang's CPU branches"
    return f"{harm}. Its first log is under replaced/. As CUDA, {cause}"


def _not_rehearsed(settings: list[str]) -> list[str]:
    if not settings:
        return []
    return [f"Not rehearsed: {', '.join(settings)}."]


def _skipped(rehearsal: Rehearsal) -> list[str]:
    lines = []
    for name, equal in rehearsal.skipped.items():
        lines.append(in_full(name, finding("skip", "not_launched", equal=equal)))
    return lines


def _in_words(adaptation: Adaptation) -> str:
    hidden = secrets.hide_in({adaptation.setting: adaptation.written})
    written = _value(hidden[adaptation.setting])
    if not adaptation.is_rehearsed:
        return f"{adaptation.setting}: {written} is not rehearsed"
    if adaptation.used is None:
        return f"{adaptation.setting}: {written} is removed"
    if adaptation.written is None:
        return f"{adaptation.setting}: {_value(adaptation.used)} is added"
    return f"{adaptation.setting}: {written} becomes {_value(adaptation.used)}"


def _value(value: object) -> str:
    """Spell a value as a suite would."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, bool | dict):
        return json.dumps(value)
    return str(value)


def whose_verdict(result: Result) -> list[str]:
    """Say that a verdict is a twin's, and after a pass, what is left for the GPUs."""
    if not result.twin_of:
        return []
    lines = [
        f"This is the verdict on a twin of {result.twin_of}: a tiny copy with random weights,"
        " on a CPU. It is not the verdict on GPUs."
    ]
    if result.verdict == "pass":
        lines += _branches(result) + _not_rehearsed(result.not_rehearsed)
    return lines


def _branches(result: Result) -> list[str]:
    """Name the variants that took SGLang's CUDA branches, and the others, if any did."""
    on_gpu = []
    on_cpu = []
    for name, variant in result.variants.items():
        if variant.verdict == "skip":
            continue
        if (variant.args or {}).get("device") == CUDA:
            on_gpu.append(name)
        else:
            on_cpu.append(name)
    if not on_gpu:
        return []
    line = (
        f"{', '.join(on_gpu)} took SGLang's CUDA branches, with stand-ins for compiled operators."
    )
    if on_cpu:
        line += f" {', '.join(on_cpu)} took the CPU's, with no quantisation."
    return [line]
