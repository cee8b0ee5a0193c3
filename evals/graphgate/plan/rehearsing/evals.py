"""Cuts a suite's evals down for its rehearsal."""

from dataclasses import replace
from typing import Any

from graphgate.plan.evals import EvalPlan
from graphgate.suite.schema import DEFAULT_MARGIN
from graphgate.twins.rehearsal import Adaptation

NO_SCORE = "Random weights know no answers, so drift is the only evidence"

_QUESTIONS = 4
_CAP = 16  # tokens of a reply
_FEW = "A few short replies try the prompts, the preset, the parsers and the grader"
_GATES = ("threshold", "max_truncated", "max_empty", "max_unparsed")


def cut_down(evals: dict[str, EvalPlan], adaptations: list[Adaptation]) -> dict[str, EvalPlan]:
    """Give each eval a few short replies whose score gates nothing, and note what that changes."""
    few = {}
    for name, planned in evals.items():
        written = planned.spec
        examples = min(written.examples or _QUESTIONS, _QUESTIONS)
        cap = min(planned.sampling["max_tokens"], _CAP)
        changes = [
            Adaptation(f"evals.{name}.examples", written.examples or "all", examples, _FEW),
            Adaptation(f"evals.{name}.max_tokens", planned.sampling["max_tokens"], cap, _FEW),
        ]
        keys: dict[str, Any] = {"examples": examples, "max_tokens": cap} | dict.fromkeys(_GATES)
        margin = None
        if written.scoring == "likelihood":  # its probabilities drift, as those of a probe do
            margin = DEFAULT_MARGIN
            keys["threshold"] = 0
        for gate in _GATES:
            if getattr(written, gate) not in (None, keys[gate]):
                key = f"evals.{name}.{gate}"
                changes.append(Adaptation(key, getattr(written, gate), None, NO_SCORE))
        adaptations += [change for change in changes if change.written != change.used]
        few[name] = replace(
            planned,
            spec=written.model_copy(update=keys),
            sampling=planned.sampling | {"max_tokens": cap},
            margin=margin,
        )
    return few
