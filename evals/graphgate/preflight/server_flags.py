"""Would SGLang accept each variant's flags and variables?"""

import os

from graphgate.engine import flags, rules
from graphgate.engine.installed import Installed
from graphgate.engine.settings import METRICS, Settings, canonical
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan
from graphgate.suite.load import Variant

_IN_METRICS = {"prefill_graph": "a prefill graph", "decode_graph": "a decode graph"}
_IN_METRICS |= {"mixed_chunks": "mixed chunks", "retraction": "retraction"}


def check(plan: Plan, problems: list[Problem], *, to_run: bool, version: str | None = None) -> None:
    """Adds to `plan.unsupported` the variants that only a newer SGLang could run.

    With a `version`, our tables stand in for the installed parser.
    """
    for variant in plan.variants.values():
        for flag in variant.args.keys() & flags.RESERVED:
            message = f"`{flag}` is set by graphgate"
            problems.append(Problem(message, variant.places[flag], "remove it"))
    if not plan.runs_installed_sglang:
        plan.unchecked.append("the flags, the model and the GPUs of a command of the suite's own")
        return
    for variant in plan.variants.values():
        for key, feature in _IN_METRICS.items():
            if getattr(variant.expect, key) and not Settings(variant.args).on(METRICS):
                message = f"{variant.name} expects {feature}, which only the metrics can show"
                problems.append(Problem(message, variant.places[""], f"add `{METRICS}: true`"))
        engine = None if version else plan.engine(variant)
        if not (engine or version):
            fix = "install it (the extra `cpu` for a CPU), or use --base-url"
            if to_run:
                problems.append(Problem("SGLang is not installed", fix=fix))
            plan.unchecked.append("the flags, as SGLang is not installed")
        too_new = _ask_parser(plan, engine, variant, problems) if engine else []
        known_as = version or (engine.version if engine else None)
        if version:
            too_new = lacking(variant, version)
        refused, doubts, for_now = broken_rules(plan, variant, known_as)
        problems += refused
        plan.notes += [f"{doubt} (on SGLang {flags.KNOWN_VERSIONS[-1]})" for doubt in doubts]
        if reasons := too_new + for_now:
            plan.unsupported[variant.name] = f"SGLang {known_as} can't run it: {'; '.join(reasons)}"
            plan.notes.append(f"{variant.name}: {plan.unsupported[variant.name]}")


def lacking(variant: Variant, version: str | None) -> list[str]:
    """The flags that came after this release, by our tables."""
    known = flags.KNOWN_VERSIONS
    later = known[known.index(version) + 1 :] if version in known else ()
    return [f"has no --{flag}" for flag in variant.args if flags.ADDED_IN.get(flag) in later]


def _ask_parser(
    plan: Plan, engine: Installed, variant: Variant, problems: list[Problem]
) -> list[str]:
    """Returns the flags that this SGLang is too old for."""
    try:
        engine.learn([other.args for other in plan.variants.values()])
    except InputError as error:
        problems += error.problems
        return []
    too_new = []
    for flag, value in (dict.fromkeys(variant.expect.settings, False) | variant.args).items():
        if not (refusal := engine.refusal(flag, value)):
            continue
        if refusal.unknown_flag and flag in flags.ADDED_IN:
            too_new.append(f"has no --{flag}")
        else:
            message = f"SGLang {engine.version}: `{flag}` {refusal.message}"
            place = variant.places.get(flag, variant.places[""])
            problems.append(Problem(message, place, refusal.fix))
    return too_new


def broken_rules(
    plan: Plan, variant: Variant, version: str | None
) -> tuple[list[Problem], list[str], list[str]]:
    """Faults of the suite; doubts, on a version that the tables lack; and this version's limits."""
    settings = Settings(variant.args, {**os.environ, **variant.env})
    places = {canonical(key): place for key, place in variant.places.items()}
    model_type = rules.model_type(plan.suite.spec.model, plan.model_config)
    faults, doubts, limits = [], [], []
    for rule in rules.broken_rules(settings, version, model_type):
        message = f"`{rule.flag}` {rule.message}"
        if version not in flags.KNOWN_VERSIONS:
            doubts.append(f"{variant.name}: {message}")
        elif rule.lifted_later:
            limits.append(message)
        else:
            faults.append(Problem(f"{variant.name}: {message}", places.get(rule.flag), rule.fix))
    return faults, doubts, limits
