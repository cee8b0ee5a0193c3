"""Checks of memory headroom, run on a live server. See docs/memory.md."""

from typing import Any

from pydantic import BaseModel

from graphgate.engine import memory_log
from graphgate.engine.settings import Settings
from graphgate.errors import ServerError
from graphgate.plan import Plan
from graphgate.steps.memory import judge, loads, sampler
from graphgate.steps.memory.loads import Sweep
from graphgate.steps.step import Outcome, Step, Visit
from graphgate.store.result import Check, Finding, Headroom
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite import schema
from graphgate.suite.load import Variant

_PROMPT_ALLOWANCE = 64  # tokens around an image, for the question and the chat template


class MemoryState(BaseModel):
    sweep: Sweep | None = None
    throughput: float | None = None
    headroom: Headroom | None = None


class _Settings(BaseModel):
    largest_image: schema.LargestImage | None


def _store(corner: VariantFolder, **readings: Any) -> None:
    corner.write(corner.read(MemoryState).model_copy(update=readings))


class _OnRequest(Step):
    """A step that the suite turns on, and sets up, with the key of its name."""

    def planned(self, plan: Plan, variant: Variant) -> list[str]:
        return [self.name] if getattr(plan.suite.spec, self.name) else []

    def settings(self, plan: Plan) -> dict[str, Any]:
        return plan.suite.spec.model_dump(include={self.name})


class LongPrompts(_OnRequest):
    name = "long_prompts"

    def is_done(self, name: str, corner: VariantFolder) -> bool:
        """A sweep that broke the server is a finding, and is not tried until it passes."""
        return corner.read(MemoryState).sweep is not None

    async def ask(self, names: list[str], visit: Visit) -> None:
        server, spec, sweep = await visit.server(), visit.plan.suite.spec.long_prompts, Sweep()
        assert spec
        visit.say("sweeping prompt lengths")
        try:
            await server.guard(loads.sweep(server, spec, sweep))
        except ServerError:
            if sweep.stopped_at:
                _store(visit.corner, sweep=sweep)
            raise
        _store(visit.corner, sweep=sweep)

    def judge(self, corner: VariantFolder, unfinished: Finding) -> Outcome:
        sweep, baseline = corner.read(MemoryState).sweep, corner.baseline()
        if not sweep:
            return Outcome({self.name: Check.of(unfinished)})
        theirs = baseline.read(MemoryState).sweep if baseline else None
        layouts = {Settings(side.variant.args).layout for side in (corner, baseline or corner)}
        memory = memory_log.of_file(corner.log, [])
        found = judge.long_prompts(sweep, theirs, memory, same_layout=len(layouts) == 1)
        return Outcome({self.name: Check.of(found)})


class Throughput(Step):
    """A reading for `calibrate`, which no suite asks for and nothing is gated on."""

    name = "throughput"

    def planned(self, plan: Plan, variant: Variant) -> list[str]:
        return []

    async def ask(self, names: list[str], visit: Visit) -> None:
        server = await visit.server()
        _store(visit.corner, throughput=await server.guard(loads.throughput(server)))

    def judge(self, corner: VariantFolder, unfinished: Finding) -> Outcome:
        return Outcome()


class LargestImage(_OnRequest):
    name = "largest_image"

    async def ask(self, names: list[str], visit: Visit) -> None:
        server, plan, room = await visit.server(), visit.plan, None
        if server.info.context:
            caps = [planned.sampling["max_tokens"] for planned in plan.evals.values()]
            room = max(1, server.info.context - max(caps, default=16) - _PROMPT_ALLOWANCE)
        limit, spec = plan.largest_image(visit.variant, room), plan.suite.spec.largest_image
        assert limit and spec, "preflight has checked that there is one"
        visit.say(f"sending images of {limit.size[0]} x {limit.size[1]}")
        headroom = Headroom(size=limit.size, tokens=limit.tokens)
        if server.tree:
            await server.client.flush()  # so that what earlier traffic left cached is not counted
        with sampler.sampling(headroom, server):
            await loads.send_largest_images(server, spec, headroom)
        _store(visit.corner, headroom=headroom)

    def judge(self, corner: VariantFolder, unfinished: Finding) -> Outcome:
        headroom, spec = corner.read(MemoryState).headroom, corner.settings(_Settings).largest_image
        if not (headroom and headroom.loads and spec):
            return Outcome({self.name: Check.of(unfinished)})
        found = judge.largest_image(headroom, spec.margin_mib)
        return Outcome({self.name: Check.of(found)}, fields={"headroom": headroom})
