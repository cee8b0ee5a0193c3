"""After a probe has failed on a twin: sends it again, to find the first module that differs.

It takes servers of its own, so that those which gave the verdict ran with no hook attached.
"""

import asyncio
import json
import tempfile
from pathlib import Path

from pydantic import BaseModel

from graphgate.engine.replies import Body
from graphgate.engine.settings import Settings
from graphgate.launch.server import Server
from graphgate.steps.probes import modules, oracle
from graphgate.steps.probes.modules import Difference, Outputs
from graphgate.steps.step import Inquiry
from graphgate.store.result import ANSWERS, Finding, ProbeResult, finding
from graphgate.store.sides import Side, resolve
from graphgate.store.variant_folder import VariantFolder

_TAPS = "GRAPHGATE_CPU_TAPS"
_NEAREST_FIRST = ("build", "baseline", "oracle")


class Trace(BaseModel):
    probe: str
    against: str
    difference: Difference | None


class _State(BaseModel):
    trace: Trace | None = None


def cause(own: VariantFolder) -> tuple[str, Finding] | None:
    """The probe that was traced, and what came of it."""
    if not (trace := own.read(_State).trace):
        return None
    if not trace.difference:
        return trace.probe, finding("note", "no_module_differs", against=trace.against)
    facts = trace.difference.model_dump()
    return trace.probe, finding("note", "first_difference", against=trace.against, **facts)


async def trace(inquiry: Inquiry, name: str, probe: ProbeResult) -> None:
    own = inquiry.folder
    blamed = []
    for one in probe.findings:
        # No module has a hand in how a reply ends, or in its text.
        if one.verdict == "fail" and one.aspect == ANSWERS:
            blamed.append(one.facts.get("against"))
    sides = [side for side in resolve(own).usable if side.label in blamed]
    sides = [side for side in sides if side.role == "oracle" or inquiry.can_launch(side)]
    if not (sides and probe.requests):
        return
    side = min(sides, key=lambda side: _NEAREST_FIRST.index(side.role))
    inquiry.say(f"looking for the first module that differs from {side.label}")
    bodies = [json.loads((own.run.path / file).read_bytes()) for file in probe.requests]
    with tempfile.TemporaryDirectory() as scratch:
        compare = _with_the_oracle if side.role == "oracle" else _with_a_server
        difference = await compare(inquiry, side, bodies, Path(scratch))
    own.write(_State(trace=Trace(probe=name, against=side.label, difference=difference)))


async def _outputs(server: Server, body: Body, folder: Path) -> tuple[Outputs, list[str]]:
    """And the tokens that it generated."""
    earlier = set(folder.glob("*.npz"))
    reply = await server.guard(server.client.chat(body))
    return Outputs.read(set(folder.glob("*.npz")) - earlier), [token for token, _ in reply.steps]


async def _with_a_server(
    inquiry: Inquiry, side: Side, bodies: list[Body], scratch: Path
) -> Difference | None:
    own, folders = inquiry.folder, [scratch / "ours", scratch / "theirs"]
    layouts = []
    for name in (own.name, side.label if side.role == "baseline" else own.name):
        layouts.append(Settings(own.manifest.settings.variants[name].args).ranks)
    compared = modules.ALL if layouts[0] == layouts[1] else modules.WHOLE_ON_EACH_RANK
    starting = map(inquiry.launch, (None, side), ({_TAPS: str(folder)} for folder in folders))
    servers = await asyncio.gather(*starting)
    for body in bodies:
        asking = (_outputs(one, body, folder) for one, folder in zip(servers, folders, strict=True))
        (ours, _), (theirs, _) = await asyncio.gather(*asking)
        if difference := modules.first_difference(ours, theirs, compared):
            return difference
    return None


async def _with_the_oracle(
    inquiry: Inquiry, _side: Side, bodies: list[Body], scratch: Path
) -> Difference | None:
    server, ours, requests = await inquiry.launch(None, {_TAPS: str(scratch)}), [], {}
    for number, body in enumerate(bodies):
        outputs, said = await _outputs(server, body, scratch)
        ours.append(outputs)
        requests[str(number)] = body, said
    await oracle.run(inquiry.plan, requests, taps=scratch)
    is_split = Settings(inquiry.folder.variant.args).ranks > 1
    compared = modules.WHOLE_ON_EACH_RANK if is_split else modules.LIKE_TRANSFORMERS
    for key, outputs in zip(requests, ours, strict=True):
        theirs = Outputs.read((scratch / key).glob("*.npz"))
        if difference := modules.first_difference(outputs, theirs, compared):
            return difference
    return None
