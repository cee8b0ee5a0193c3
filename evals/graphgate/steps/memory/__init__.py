"""Checks of memory headroom, run on a live server. See docs/reference/memory.md."""

import contextlib
from typing import Any

from graphgate.errors import ServerError
from graphgate.steps.memory import judge, loads, sampler
from graphgate.steps.memory.loads import MemoryState, Sweep
from graphgate.steps.step import UNFINISHED, WHOLE_VARIANT, Context, Judgement, Step
from graphgate.store.result import Headroom
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder

_PROMPT_ALLOWANCE = 64  # tokens around an image, for the question and the chat template


def _store(own: VariantFolder, **readings: Any) -> None:
    own.write(own.read(MemoryState).model_copy(update=readings))


class LongPrompts(Step):
    name, is_timed = "long_prompts", True

    async def ask(self, names: list[str], context: Context) -> None:
        server, spec, sweep = await context.server(), context.plan.suite.spec.long_prompts, Sweep()
        assert spec
        context.say("sweeping prompt lengths")
        try:
            await server.guard(loads.sweep(server, spec, sweep))
        except ServerError:
            if sweep.stopped_at:  # that is a finding, and is not tried until it passes
                context.folder.state.done.append(self.name)
                _store(context.folder, sweep=sweep)
            raise
        _store(context.folder, sweep=sweep)

    def judge(self, own: VariantFolder) -> dict[str, Judgement]:
        ours = judge.Speeds.of_variant(own, self.name)
        if not ours:
            return {self.name: Judgement([UNFINISHED])}
        return {self.name: Judgement(if_uncompared=[judge.long_prompts(ours)])}

    def compare(self, own: VariantFolder, other: Side) -> dict[str, Judgement]:
        ours, theirs = judge.Speeds.of_variant(own, self.name), other.read(judge.Speeds, self.name)
        if not (ours and theirs):
            return {}
        return {self.name: Judgement([judge.long_prompts(ours, theirs, other.label)])}


class Throughput(Step):
    """A reading for `calibrate`, which no suite asks for and nothing is gated on."""

    name, is_timed = "throughput", True

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        _store(context.folder, throughput=await server.guard(loads.throughput(server)))

    def judge(self, own: VariantFolder) -> dict[str, Judgement]:
        return {WHOLE_VARIANT: Judgement(figures={"throughput": own.read(MemoryState).throughput})}


class LargestImage(Step):
    name = "largest_image"

    async def ask(self, names: list[str], context: Context) -> None:
        server, plan, room = await context.server(), context.plan, None
        if server.info.context:
            caps = [planned.sampling["max_tokens"] for planned in plan.evals.values()]
            room = max(1, server.info.context - max(caps, default=16) - _PROMPT_ALLOWANCE)
        limit, spec = plan.largest_image(context.variant, room), plan.suite.spec.largest_image
        assert limit and spec, "preflight has checked that there is one"
        context.say(f"sending images of {limit.size[0]} x {limit.size[1]}")
        headroom = Headroom(size=limit.size, tokens=limit.tokens)
        if server.tree:
            await server.client.flush()  # so that what earlier traffic left cached is not counted
        placed = context.plan.processes(context.variant)
        is_elsewhere = any(process.role == "encoder" and process.node for process in placed)
        with contextlib.nullcontext() if is_elsewhere else sampler.sampling(headroom, server):
            await loads.send_largest_images(server, spec, headroom)
        _store(context.folder, headroom=headroom)

    def judge(self, own: VariantFolder) -> dict[str, Judgement]:
        headroom, spec = own.read(MemoryState).headroom, getattr(own.manifest.settings, self.name)
        if not (headroom and headroom.loads and spec):
            return {self.name: Judgement([UNFINISHED])}
        return {
            self.name: Judgement([judge.largest_image(headroom, spec["margin_mib"])]),
            WHOLE_VARIANT: Judgement(figures={"headroom": headroom}),
        }
