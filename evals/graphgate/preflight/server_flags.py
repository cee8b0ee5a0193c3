"""Would SGLang accept each variant's flags and variables?"""

import os
import sys
from dataclasses import replace

from graphgate.engine import flags, rules
from graphgate.engine.installed import Installed
from graphgate.engine.settings import METRICS, Settings, canonical
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan, processes
from graphgate.suite import layout
from graphgate.suite.load import Variant

_IN_METRICS = {"prefill_graph": "a prefill graph", "decode_graph": "a decode graph"}
_IN_METRICS |= {"mixed_chunks": "mixed chunks", "retraction": "retraction"}
_IN_METRICS |= {"kv_transfer": "a KV transfer"}
_THIN = ("srun", "numactl", "taskset", "nice", "timeout", "stdbuf")


def check(plan: Plan, problems: list[Problem], *, to_run: bool, version: str | None = None) -> None:
    """Adds to `plan.unsupported` the variants that only a newer SGLang could run.

    With a `version`, our tables stand in for the installed parser.
    """
    servers = [p.variant for one in plan.variants.values() for p in processes.of(one) if not p.rank]
    found: list[Problem] = []
    for variant in servers:
        for flag in variant.args.keys() & flags.RESERVED:
            found.append(
                Problem(f"`{flag}` is set by graphgate", variant.places[flag], "remove it")
            )
    if plan.runs_installed_sglang or (plan.wraps_sglang and _is_thin(plan.launcher)):
        _check_servers(plan, servers, found, to_run and plan.runs_installed_sglang, version)
    elif plan.wraps_sglang:
        doubts: list[Problem] = []
        _check_servers(replace(plan, unsupported={}), servers, doubts, False, version)
        for doubt in doubts:
            plan.notes.append(f"{doubt.message}, unless the command has another SGLang")
    if not plan.runs_installed_sglang:
        flags_too = "" if plan.wraps_sglang else "the flags, "
        plan.unchecked.append(f"{flags_too}the model and the GPUs of a command of the suite's own")
    problems += [one for number, one in enumerate(found) if one not in found[:number]]


def _is_thin(launcher: tuple[str, ...]) -> bool:
    """Whether a wrapper runs our own Python. Any other may bring an SGLang of its own."""
    is_ours = {"python", "python3", sys.executable}.intersection(launcher[-3:-2])
    has_options_only = all(word.startswith("-") or word[:1].isdigit() for word in launcher[1:-3])
    is_plain = launcher[0] in _THIN and "container" not in str(launcher)
    return bool(is_ours and has_options_only and is_plain)


def _check_servers(
    plan: Plan, servers: list[Variant], problems: list[Problem], to_run: bool, version: str | None
) -> None:
    for variant in servers:
        for key, feature in _IN_METRICS.items():
            if getattr(variant.expect, key) and not Settings(variant.args).on(METRICS):
                message = f"{variant.name} expects {feature}, which only the metrics can show"
                problems.append(Problem(message, variant.places[""], f"add `{METRICS}: true`"))
        engine = None if version else plan.engine(variant)
        if not (engine or version):
            fix = "install it, or name a build with --engine, or use --base-url"
            if to_run:
                problems.append(Problem("SGLang is not installed", fix=fix))
            plan.unchecked.append("the flags, as SGLang is not installed")
        too_new = _ask_parser(servers, engine, variant, problems) if engine else []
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
    servers: list[Variant], engine: Installed, variant: Variant, problems: list[Problem]
) -> list[str]:
    """Returns the flags that this SGLang is too old for."""
    try:
        engine.learn([other.args for other in servers])
    except InputError as error:
        problems += error.problems
        return []
    too_new = []
    expected = dict.fromkeys(map(layout.without_role, variant.expect.settings), False)
    for flag, value in (expected | variant.args).items():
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
