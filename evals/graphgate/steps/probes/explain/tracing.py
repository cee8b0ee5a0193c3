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
from graphgate.steps.probes.asking import oracle, oracle_adapters
from graphgate.steps.probes.explain import modules
from graphgate.steps.probes.explain.modules import ModuleDifference, Outputs
from graphgate.steps.step import Inquiry
from graphgate.store.result import ANSWERS, Finding, ProbeResult, Role, finding
from graphgate.store.sides import Side, resolve
from graphgate.store.variant_folder import VariantFolder

_TAPS = "GRAPHGATE_CPU_TAPS"  # the folder in which a CPU server saves its modules' outputs
_NEAREST_FIRST: tuple[Role, ...] = ("build", "baseline", "oracle")


class Trace(BaseModel):
    """What came of sending a failed probe again."""

    probe: str
    against: str
    difference: ModuleDifference | None

    def as_finding(self) -> Finding:
        where = self.difference
        if not where:
            return finding("note", "no_module_differs", against=self.against)
        return finding(
            "note",
            "first_difference",
            against=self.against,
            module=where.module,
            rows=where.rows,
            total=where.total,
            first=where.first,
            last=where.last,
            on_image=where.on_image,
            of_patches=where.of_patches,
            generated=where.generated,
        )


class _TraceState(BaseModel):
    trace: Trace | None = None


def stored_trace(variant: VariantFolder) -> Trace | None:
    return variant.read(_TraceState).trace


def side_to_ask(inquiry: Inquiry, role: Role | None) -> Side | None:
    """Return the side with this role, if it can be asked new requests."""
    for side in resolve(inquiry.folder).usable:
        if side.role == role and (role == "oracle" or inquiry.can_launch(side)):
            return side
    return None


async def trace(inquiry: Inquiry, name: str, probe: ProbeResult) -> None:
    """Send a failed probe's requests to both sides again, and store where they first differ."""
    side = _nearest_blamed_side(inquiry, probe)
    if not (side and probe.requests):
        return
    inquiry.say(f"looking for the first module that differs from {side.label}")
    run_path = inquiry.folder.run.path
    bodies = [json.loads((run_path / file).read_bytes()) for file in probe.requests]
    with tempfile.TemporaryDirectory() as scratch:
        if side.role == "oracle":
            difference = await _beside_the_oracle(inquiry, bodies, Path(scratch))
        else:
            difference = await _beside_a_server(inquiry, side, bodies, Path(scratch))
    traced = Trace(probe=name, against=side.label, difference=difference)
    inquiry.folder.write(_TraceState(trace=traced))


def _nearest_blamed_side(inquiry: Inquiry, probe: ProbeResult) -> Side | None:
    """Among the sides that the probe fails beside, return the most like the variant."""
    blamed = set()
    for failure in probe.findings:
        # No module has a hand in how a reply ends, or in its text.
        if failure.verdict == "fail" and failure.aspect == ANSWERS:
            blamed.add(failure.side)
    for role in _NEAREST_FIRST:
        side = side_to_ask(inquiry, role)
        if side and role in blamed:
            return side
    return None


async def _outputs(server: Server, body: Body, taps: Path) -> tuple[Outputs, list[str]]:
    """Send one request, and return the modules' outputs for it and the tokens that it generated."""
    earlier_files = set(taps.glob("*.npz"))
    reply = await server.guard(server.client.chat(body))
    outputs = Outputs.read(set(taps.glob("*.npz")) - earlier_files)
    return outputs, [token for token, _ in reply.steps]


async def _beside_a_server(
    inquiry: Inquiry, side: Side, bodies: list[Body], scratch: Path
) -> ModuleDifference | None:
    variant = inquiry.folder
    compared = modules.ALL
    if side.role == "baseline":
        settings = variant.manifest.settings
        their_ranks = Settings(settings.variants[settings.baseline].args).ranks
        if Settings(variant.variant.args).ranks != their_ranks:
            compared = modules.WHOLE_ON_EACH_RANK
    our_taps = scratch / "ours"
    their_taps = scratch / "theirs"
    our_server, their_server = await asyncio.gather(
        inquiry.launch(None, {_TAPS: str(our_taps)}),
        inquiry.launch(side, {_TAPS: str(their_taps)}),
    )
    for body in bodies:
        (ours, _), (theirs, _) = await asyncio.gather(
            _outputs(our_server, body, our_taps),
            _outputs(their_server, body, their_taps),
        )
        difference = modules.first_difference(ours, theirs, compared)
        if difference:
            return difference
    return None


async def _beside_the_oracle(
    inquiry: Inquiry, bodies: list[Body], scratch: Path
) -> ModuleDifference | None:
    server = await inquiry.launch(None, {_TAPS: str(scratch)})
    our_outputs = {}
    requests = {}
    for number, body in enumerate(bodies):
        outputs, tokens = await _outputs(server, body, scratch)
        our_outputs[str(number)] = outputs
        located = oracle_adapters.located(body, inquiry.plan, inquiry.folder)
        requests[str(number)] = (located, tokens)
    await oracle.run(inquiry.plan, requests, taps=scratch)
    compared = modules.LIKE_TRANSFORMERS
    if Settings(inquiry.folder.variant.args).ranks > 1:
        compared = modules.WHOLE_ON_EACH_RANK
    for key, ours in our_outputs.items():
        theirs = Outputs.read((scratch / key).glob("*.npz"))
        difference = modules.first_difference(ours, theirs, compared)
        if difference:
            return difference
    return None
