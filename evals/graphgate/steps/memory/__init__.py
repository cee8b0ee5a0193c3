"""Checks of memory headroom, run on a live server. See docs/reference/memory.md."""

from typing import Any

from graphgate.errors import ServerError
from graphgate.launch.server import Server
from graphgate.plan import Plan
from graphgate.steps.memory import judge, loads, sampler
from graphgate.steps.memory.judge import Speeds
from graphgate.steps.memory.loads import MemoryState, Sweep
from graphgate.steps.step import UNFINISHED, WHOLE_VARIANT, Context, Judgement, Step
from graphgate.store.result import Headroom
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder

_PROMPT_ALLOWANCE = 64  # tokens around an image, for the question and the chat template
_SHORT_ANSWER = 16  # tokens, where no eval asks for more


class LongPromptsStep(Step):
    """Looks for a prompt length at which the speed of prefill collapses."""

    name = "long_prompts"
    is_timed = True

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        spec = context.plan.suite.spec.long_prompts
        assert spec
        context.say("sweeping prompt lengths")
        sweep = Sweep()
        try:
            await server.guard(loads.sweep(server, spec, sweep))
        except ServerError:
            if sweep.stopped_at:  # that is a finding, and is not tried until it passes
                context.folder.state.done.append(self.name)
                _store(context.folder, sweep=sweep)
            raise
        _store(context.folder, sweep=sweep)

    def judge(self, folder: VariantFolder) -> dict[str, Judgement]:
        ours = Speeds.of_variant(folder, self.name)
        if not ours:
            return {self.name: Judgement([UNFINISHED])}
        return {self.name: Judgement(if_uncompared=[judge.long_prompts(ours)])}

    def compare(self, folder: VariantFolder, other: Side) -> dict[str, Judgement]:
        ours = Speeds.of_variant(folder, self.name)
        theirs = other.read(Speeds, self.name)
        if not (ours and theirs):
            return {}
        compared = judge.long_prompts(ours, theirs, other.label)
        compared.side = other.role
        return {self.name: Judgement([compared])}


class Throughput(Step):
    """Takes a reading for `calibrate`. No suite asks for it, and nothing is gated on it."""

    name = "throughput"
    is_timed = True

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        _store(context.folder, throughput=await server.guard(loads.throughput(server)))

    def judge(self, folder: VariantFolder) -> dict[str, Judgement]:
        throughput = folder.read(MemoryState).throughput
        return {WHOLE_VARIANT: Judgement(figures={"throughput": throughput})}


class LargestImageStep(Step):
    """Sends the largest images that the model takes, and watches the server's memory."""

    name = "largest_image"

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        plan = context.plan
        limit = plan.largest_image(context.variant, _room_for_an_image(server, plan))
        spec = plan.suite.spec.largest_image
        assert limit and spec, "preflight has checked that there is one"
        context.say(f"sending images of {limit.size[0]} x {limit.size[1]}")
        headroom = Headroom(size=limit.size, tokens=limit.tokens)
        if server.tree:
            await server.client.flush()  # so that what earlier traffic left cached is not counted
        processes = plan.processes(context.variant)
        if any(process.role == "encoder" and process.node for process in processes):
            # The memory that images take is on another machine, and can't be read from here.
            await loads.send_largest_images(server, spec, headroom)
        else:
            on_cpu = server.info.on_cpu or plan.uses_gpus is False
            with sampler.sampling(headroom, server, on_cpu=on_cpu):
                await loads.send_largest_images(server, spec, headroom)
        _store(context.folder, headroom=headroom)

    def judge(self, folder: VariantFolder) -> dict[str, Judgement]:
        headroom = folder.read(MemoryState).headroom
        spec = getattr(folder.manifest.settings, self.name)
        if not (headroom and headroom.loads and spec):
            return {self.name: Judgement([UNFINISHED])}
        return {
            self.name: Judgement([judge.largest_image(headroom, spec["margin_mib"])]),
            WHOLE_VARIANT: Judgement(figures={"headroom": headroom}),
        }


def _room_for_an_image(server: Server, plan: Plan) -> int | None:
    """Return the tokens that the context has left beside the longest answer, if that is known."""
    if not server.info.context:
        return None
    caps = [planned.sampling["max_tokens"] for planned in plan.evals.values()]
    longest_answer = max(caps, default=_SHORT_ANSWER)
    return max(1, server.info.context - longest_answer - _PROMPT_ALLOWANCE)


def _store(folder: VariantFolder, **readings: Any) -> None:
    """Store these readings beside those that the other memory checks have stored."""
    folder.write(folder.read(MemoryState).model_copy(update=readings))
