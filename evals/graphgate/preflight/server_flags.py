"""Checks that SGLang would accept each variant's flags and variables."""

import os
from dataclasses import dataclass, field

from graphgate.engine import flags, rules, variables
from graphgate.engine.installed import Installed
from graphgate.engine.settings import METRICS, Settings, canonical
from graphgate.errors import InputError, Problem
from graphgate.plan import processes
from graphgate.plan.outline import OUR_PYTHONS, Outline
from graphgate.preflight.remarks import Remarks
from graphgate.steps import prerequisites
from graphgate.suite import layout
from graphgate.suite.load import Variant
from graphgate.twins import devices, families, unserved
from graphgate.twins.twin import Twin

_THIN_WRAPPERS = ("srun", "numactl", "taskset", "nice", "timeout", "stdbuf")


@dataclass(frozen=True)
class BrokenRules:
    """The rules of SGLang's that a variant breaks, by what follows from that."""

    faults: list[Problem] = field(default_factory=list)  # the suite is wrong
    doubts: list[str] = field(default_factory=list)  # our tables lack this release
    limits: list[str] = field(default_factory=list)  # a later release lifts the rule


def check(
    outline: Outline, remarks: Remarks, *, to_run: bool, version: str | None = None
) -> dict[str, str]:
    """Check the flags, and return the variants that this release of SGLang can't run, with why.

    With a `version`, our tables for that release stand in for the installed parser.
    """
    servers = _servers(outline)
    for server in servers:
        for flag in server.args:
            if flag in flags.RESERVED:
                message = f"`{flag}` is set by graphgate"
                remarks.problems.append(Problem(message, server.places[flag], "remove it"))
    if outline.runs_installed_sglang:
        return _check_servers(outline, servers, remarks, version, needs_sglang=to_run)

    unsupported = {}
    unchecked = "the model and the GPUs of a command of the suite's own"
    if not outline.wraps_sglang:
        unchecked = f"the flags, {unchecked}"
    elif _is_thin(outline.launcher):
        unsupported = _check_servers(outline, servers, remarks, version, needs_sglang=False)
    else:
        doubts = Remarks()
        _check_servers(outline, servers, doubts, version, needs_sglang=False)
        remarks.unchecked += doubts.unchecked
        remarks.notes += doubts.notes
        for problem in doubts.problems:
            remarks.notes.append(f"{problem.message}, unless the command has another SGLang")
    remarks.unchecked.append(unchecked)
    return unsupported


def _servers(outline: Outline) -> list[Variant]:
    """Return each variant as each of its roles has it. A role's further nodes have no others."""
    servers = []
    for variant in outline.variants.values():
        for process in processes.of(variant):
            if process.rank == 0:
                servers.append(process.variant)
    return servers


def _is_thin(launcher: tuple[str, ...]) -> bool:
    """Say whether a wrapper runs our own Python. Any other may bring an SGLang of its own."""
    if launcher[0] not in _THIN_WRAPPERS or "container" in str(launcher):
        return False
    for word in launcher[1:-3]:  # between the wrapper and `python -m MODULE`
        if not (word.startswith("-") or word[:1].isdigit()):
            return False
    return not OUR_PYTHONS.isdisjoint(launcher[-3:-2])


def _check_servers(
    outline: Outline,
    servers: list[Variant],
    remarks: Remarks,
    version: str | None,
    *,
    needs_sglang: bool,
) -> dict[str, str]:
    """Hold each server against SGLang's parser and rules. Return the unsupported variants."""
    unsupported = {}
    for server in servers:
        _check_metrics(server, remarks)
        release = version
        too_new = []
        engine = None if version else outline.engine(server)
        if version:
            too_new = lacking(server, version)
        elif engine:
            release = engine.version
            too_new = _ask_parser(engine, server, servers, remarks)
        else:
            if needs_sglang:
                fix = "install it, or name a build with --engine, or use --base-url"
                remarks.problems.append(Problem("SGLang is not installed", fix=fix))
            remarks.unchecked.append("the flags, as SGLang is not installed")
        broken = broken_rules(outline, server, release)
        remarks.problems += broken.faults
        for doubt in broken.doubts:
            remarks.notes.append(f"{doubt} (on SGLang {flags.KNOWN_VERSIONS[-1]})")
        reasons = too_new + lacking_twin(outline.twin, server, release) + broken.limits
        if reasons:
            unsupported[server.name] = f"SGLang {release} can't run it: {'; '.join(reasons)}"
            remarks.notes.append(f"{server.name}: {unsupported[server.name]}")
    return unsupported


def _check_metrics(server: Variant, remarks: Remarks) -> None:
    """Refuse an expectation that needs the metrics, if they are off."""
    if Settings(server.args).on(METRICS):
        return
    for needed in prerequisites(server.expect):
        if needed.in_metrics:
            message = f"{server.name} expects {needed.in_metrics}, which only the metrics can show"
            remarks.problems.append(Problem(message, server.places[""], f"add `{METRICS}: true`"))


def lacking(variant: Variant, version: str | None) -> list[str]:
    """Name the variant's flags that this release can't be given in any spelling, by our tables."""
    lacks = []
    for flag, value in variant.args.items():
        if flags.came_after(flag, version) and not variables.standing_for(flag, value):
            lacks.append(f"has no --{flag}")
        elif flags.came_after(flags.with_value(flag, value), version):
            lacks.append(f"has no --{flag} {value}")
    return lacks


def lacking_twin(twin: Twin | None, variant: Variant, version: str | None) -> list[str]:
    """Say why this release is known not to serve a twin under a variant's flags, if it is."""
    if not twin or version not in flags.KNOWN_VERSIONS:
        return []
    later = flags.KNOWN_VERSIONS[flags.KNOWN_VERSIONS.index(version) + 1 :]
    since = families.of(twin.model_type).served_since
    if since in later:
        return [f"{twin.name} needs {since} or later"]
    settings = Settings(variant.args, variant.env)
    is_as_cuda = devices.shown_to(twin, settings) == devices.CUDA
    if is_as_cuda and devices.FIRST_RELEASE_AS_CUDA in later:
        return [f"a twin needs {devices.FIRST_RELEASE_AS_CUDA} or later to be served as CUDA"]
    return unserved.reasons(twin, settings, version)


def _ask_parser(
    engine: Installed, server: Variant, all_servers: list[Variant], remarks: Remarks
) -> list[str]:
    """Report the flags that the parser refuses, and return those that it is only too old for."""
    try:
        engine.learn([other.args for other in all_servers])  # all in one start of the parser
    except InputError as error:
        remarks.problems += error.problems
        return []
    expected = {layout.without_role(key): value for key, value in server.expect.settings.items()}
    too_new = []
    for flag, value in (expected | server.args).items():
        refusal = engine.refusal(flag, server.args.get(flag))  # of an expected one, only the name
        if not refusal:
            continue
        if refusal.unknown_flag and flag in flags.ADDED_IN:
            if not variables.standing_for(flag, value):
                too_new.append(f"has no --{flag}")
        elif flags.with_value(flag, value) in flags.VALUES_ADDED_IN:
            too_new.append(f"has no --{flag} {value}")
        else:
            message = f"SGLang {engine.version}: `{flag}` {refusal.message}"
            place = server.places.get(flag, server.places[""])
            remarks.problems.append(Problem(message, place, refusal.fix))
    return too_new


def broken_rules(outline: Outline, variant: Variant, version: str | None) -> BrokenRules:
    """Hold a variant against our table of the combinations that this release refuses."""
    settings = Settings(variant.args, {**os.environ, **variant.env})
    places = {canonical(key): place for key, place in variant.places.items()}
    model_type = outline.model_type
    broken = BrokenRules()
    for rule in rules.broken_rules(settings, version, model_type):
        message = f"`{rule.flag}` {rule.message}"
        if version not in flags.KNOWN_VERSIONS:
            broken.doubts.append(f"{variant.name}: {message}")
        elif rule.lifted_later:
            broken.limits.append(message)
        else:
            place = places.get(rule.flag)
            broken.faults.append(Problem(f"{variant.name}: {message}", place, rule.fix))
    return broken
