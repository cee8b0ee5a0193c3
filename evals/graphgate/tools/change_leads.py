"""Says why each part of a change is untested once the twins have run, and what would test it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from graphgate.common import project
from graphgate.engine import flags
from graphgate.errors import InputError
from graphgate.store.records import Lead, Manifest
from graphgate.suite.load import Suite, read_suite
from graphgate.tools import change_parts
from graphgate.tools.change_parts import Parts
from graphgate.twins.choice import steering, turning
from graphgate.twins.choice.suite_reach import variants_running
from graphgate.twins.choice.turning import Turn
from graphgate.twins.twin import Twin

# Of several routes to one gap, that which a user can most easily take is told.
_EASIEST_FIRST = ("budget", "value", "unsafe", "gpu", "tried", None, "vendor")
_OF_A_TWIN = re.compile(r"\.(GRAPHGATE_\w+|device|[tdpe]p-size)=")  # a GPU suite has its own
_FOR_A_TWIN = ("budget", "value", "unsafe")


def add_to(manifest: Manifest, parts: Parts) -> None:
    """Store the leads, the GPU suites that guard what is left, and the command to run next.

    If all was tested, name the suites that would show the races and the rounding of a kernel.
    """
    scope = parts.scope
    untested = list(scope.unchecked_in(parts.change.as_tested(on_gpus=False)))
    for_a_twin: list[str] = []
    for_a_gpu: list[str] = []
    for lead, turn in _leads(parts):
        scope.leads.append(lead)
        overrides = [turning.as_override(knob, value) for knob, value in turn.settings]
        settable = [each for each in overrides if each and _is_news(each, parts.request.overrides)]
        if lead.obstacle in _FOR_A_TWIN and len(settable) == len(overrides):
            for_a_twin = for_a_twin or settable
        if lead.obstacle != "vendor":
            untested.append(lead.file)
            for_a_gpu = for_a_gpu or [each for each in settable if not _OF_A_TWIN.search(each)]
    with_kernels = [name for name, file in parts.change.files.items() if file.kernels]
    if untested or with_kernels:
        manifest.guarded_by = _gpu_suites_guarding(untested or with_kernels)
    if scope.next_command:
        return
    request = replace(parts.request, deadline=None)
    if for_a_twin:
        with_more = replace(request, overrides=[*request.overrides, *for_a_twin])
        scope.next_command = with_more.invocation(None).repeat([])
    elif untested and manifest.guarded_by:
        on_gpus = replace(request, suite=manifest.guarded_by[0], overrides=for_a_gpu)
        scope.next_command = change_parts.command_for(on_gpus, [])


def _is_news(override: str, given: Sequence[str]) -> bool:
    """Say whether a user could set something, and has not."""
    key = override.partition("=")[0]
    is_given = any(each.partition("=")[0] == key for each in given)
    return not is_given and key.rpartition(".")[2] not in flags.RESERVED


def _leads(parts: Parts) -> list[tuple[Lead, Turn]]:
    """Find the easiest route to each gap."""
    if not parts.situation:
        return []
    leads = []
    for gap in parts.situation.gaps:
        turns = []
        for turn in steering.turns_for(parts.situation, gap):
            turns.append(replace(turn, obstacle="budget") if turn.pick else turn)
        turn = min(turns, key=lambda turn: _EASIEST_FIRST.index(turn.obstacle), default=Turn())
        lead = Lead(
            file=gap.file,
            line=gap.line,
            is_removed=gap.is_removed,
            way=gap.way,
            code=gap.code,
            settings=[turning.in_words(knob, value) for knob, value in turn.settings],
            obstacle=turn.obstacle,
        )
        if turn.pick and not turn.settings:
            lead.settings = [f"the variant {turn.pick.variants[0]} of {turn.pick.label}"]
        leads.append((lead, turn))
    return leads


def _gpu_suites_guarding(sources: list[str]) -> list[str]:
    """Name the suites for GPUs whose twin runs one of these files, or whose `guards` match one."""
    guarding = []
    for name, file in sorted(project.named_suites().items()):
        try:
            suite, _ = read_suite(file)
        except InputError:
            continue  # it is none of this run's business
        if _is_for_a_cpu(suite):
            continue
        is_guarded = any(variant.guards_any(sources) for variant in suite.variants.values())
        if is_guarded or variants_running(suite, sources):
            guarding.append(name)
    return guarding


def _is_for_a_cpu(suite: Suite) -> bool:
    if Twin.named(suite.spec.model):
        return True
    return flags.wrapped(suite.spec.server.command or ()) == flags.CPU_LAUNCHER
