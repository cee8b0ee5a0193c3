"""One variant: its server, launched only when there is something left to ask, and its steps."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from graphgate import model_files
from graphgate.engine import flags
from graphgate.engine.client import Client
from graphgate.engine.settings import Settings
from graphgate.errors import GraphgateError, ServerError
from graphgate.judge.features import judge_features, judge_regression
from graphgate.judge.gate import Gate
from graphgate.judge.results import Check, worst
from graphgate.judge.verdict import Judge
from graphgate.launch import gpus
from graphgate.launch.process import Tree
from graphgate.launch.server import Server, free_port
from graphgate.memory import loads, sampler
from graphgate.probes.ask import Prober
from graphgate.runner import evidence
from graphgate.runner.evals import Asker
from graphgate.store.records import (
    FEATURES,
    LARGEST_IMAGE,
    LONG_PROMPTS,
    PROBES,
    THROUGHPUT,
    Headroom,
    Sweep,
)
from graphgate.suite.load import Variant

if TYPE_CHECKING:
    from graphgate.runner.run import Run

API_KEY_VARIABLES = ("GRAPHGATE_API_KEY", "OPENAI_API_KEY")
_PROMPT_ALLOWANCE = 64  # tokens around an image, for the question and the chat template


def client_for(base_url: str, variant: Variant) -> Client:
    from_environment = next(filter(None, map(os.environ.get, API_KEY_VARIABLES)), "")
    return Client(base_url, (Settings(variant.args).api_key or from_environment).strip())


class Session:
    def __init__(self, run: "Run", variant: Variant) -> None:
        self.run, self.variant, self.plan = run, variant, run.checked.plan
        self.folder = run.folder.variant(variant.name)
        self.state = self.folder.state()
        self.state.error = self.plan.unsupported.get(variant.name)
        self.state.stopped = None
        self.placement: Mapping[str, str] = {}  # the variables that confine it to its GPUs
        self._server: Server | None = None
        self._gpus_before: list[gpus.Gpu] = []
        self._devices: list[int] = []

    @property
    def _env(self) -> dict[str, str]:
        return {**self.variant.env, **self.placement}

    def save(self) -> None:
        self.folder.save_state(self.state)

    async def do(self, steps: list[str]) -> None:
        """The steps that are not done yet. Whatever goes wrong ends this variant, and no other."""
        evals = list(self.plan.evals)
        stages = [FEATURES], [PROBES], evals, [LONG_PROMPTS], [THROUGHPUT], [LARGEST_IMAGE]
        try:
            for stage in stages:
                todo = [step for step in stage if step in steps and not self._is_done(step)]
                if todo and await self._may_go_on():
                    server = self._server or await self._launch()
                    await self._perform(server, todo)
                    self.state.done += [s for s in todo if s not in self.state.done]
                    self.save()
                if stage == [PROBES] and self.variant.name == self.plan.suite.baseline:
                    self.run.baseline_probed.set()
        except GraphgateError as error:
            self.state.error = str(error)
            self._say(self.state.error)
        finally:
            self.save()

    def _say(self, text: str) -> None:
        self.run.progress.say(f"{self.variant.name}: {text}")

    def _gate(self, name: str) -> Gate:
        return Gate(
            name, self.run.manifest, self.run.checked.reference, self.folder.answers(name).values()
        )

    def _is_done(self, step: str) -> bool:
        if step in self.plan.evals:
            return self._gate(step).finished(self.run.manifest.fast)
        failed = step == PROBES and any(reply.error for reply in self.folder.probe_replies())
        return step in self.state.done and not failed

    async def _may_go_on(self) -> bool:
        if self.state.error:
            return False
        if not self._server:
            await self._pair_regressions()
        if worst(map(judge_regression, self.state.regressions.values())).verdict == "fail":
            return False
        if not self.run.manifest.fast:
            return True
        if worst(judge_features(self.variant.expect, self.state, {}).values()).verdict == "error":
            return False
        if PROBES not in self.state.done:
            return True
        await self.run.baseline_probed.wait()  # side by side, the baseline may be a little behind
        probes = Judge(self.run.folder).probes(self.variant.name, self.state, Check(verdict="skip"))
        return worst(probes.values()).verdict != "fail"

    async def _pair_regressions(self) -> None:
        note = "the paired regressions were left out: this machine's SGLang is not the one serving"
        for name in self.variant.regressions:
            if not self.plan.runs_installed_sglang:
                self.state.notes += [note] if note not in self.state.notes else []
            elif name not in self.state.regressions:
                self._say(f"running {name}")
                self.state.regressions[name] = await self.run.regression(name, self.variant)

    async def _launch(self) -> Server:
        plan, spec = self.plan, self.plan.suite.spec.server
        if plan.base_url:
            self._server = Server(client_for(plan.base_url, self.variant), spec.stall_timeout)
        else:
            port = free_port()
            self.state.command = flags.on_port(plan.command(self.variant), port)
            # SGLang takes the first ones. On the others, memory that goes is someone else's.
            count = 0 if Settings(self.variant.args).on_later_gpus else plan.gpus(self.variant)
            self._gpus_before = gpus.visible(self._env)[: count or None]
            self._say(f"launching; its log is {self.folder.log}")
            self.save()
            tree = await Tree.start(
                self.state.command, self._env, self.folder.fresh_log(), plan.working_folder
            )
            client = client_for(f"http://{flags.HOST}:{port}", self.variant)
            self._server = Server(client, spec.stall_timeout, tree, port)
        server = self._server
        await server.wait_ready(
            plan.model, spec.startup_timeout, may_detach=not plan.runs_installed_sglang
        )
        if (then := self.state.sglang_version) and then != server.info.version:
            raise GraphgateError(
                f"its stored answers are from SGLang {then}, not {server.info.version}"
            )
        self.state.sglang_version, self.state.kv_tokens = server.info.version, server.info.kv_tokens
        taken = gpus.taken_since(self._gpus_before, self._env)
        self._devices, self.state.device_bytes = list(taken), list(taken.values())
        self._say("ready")
        self.save()
        return server

    async def _perform(self, server: Server, steps: list[str]) -> None:
        spec, state = self.plan.suite.spec, self.state
        if steps == [FEATURES]:
            state.evidence = await server.guard(evidence.gather(server, self.variant.expect))
        elif steps == [PROBES]:
            await server.guard(self._probe(server))
        elif steps == [LONG_PROMPTS] and spec.long_prompts:
            self._say("sweeping prompt lengths")
            record = Sweep()
            try:
                await server.guard(loads.sweep(server, spec.long_prompts, record))
            except ServerError:
                state.sweep = record  # where it broke is the finding
                raise
            state.sweep = record
        elif steps == [THROUGHPUT]:
            state.throughput = await server.guard(loads.throughput(server))
        elif steps == [LARGEST_IMAGE]:
            await self._largest_image(server)
        else:
            gates = {name: self._gate(name) for name in steps}
            speculates = self.variant.expect.draft_acceptance
            await server.guard(
                Asker(self.run, self.variant.name, server.client, gates, speculates).ask_all()
            )
            if speculates and (length := await evidence.server_accept_length(server)):
                state.accept_lengths |= dict.fromkeys(steps, length)

    async def _probe(self, server: Server) -> None:
        """The baseline answers every variant's probes, so that any can be compared later."""
        name, suite = self.variant.name, self.plan.suite
        is_baseline = name == suite.baseline
        aimed_at = (
            suite.variants.values() if is_baseline else [suite.variants[self.run.aim or name]]
        )
        baseline = Judge(self.run.folder).baseline_for(name)
        prober = Prober(
            server.client,
            server.info,
            self.folder,
            is_baseline,
            baseline,
            lambda p: self._say(f"probe {p}"),
            suite.spec.known_answers,
        )
        window = model_files.sliding_window(self.plan.model_config)
        await prober.run(self.plan.probes, [Settings(v.args) for v in aimed_at], window, self.state)

    async def _largest_image(self, server: Server) -> None:
        spec = self.plan.suite.spec.largest_image
        assert spec
        caps = [planned.sampling["max_tokens"] for planned in self.plan.evals.values()]
        context = server.info.context
        room = max(1, context - max(caps, default=16) - _PROMPT_ALLOWANCE) if context else None
        limit = self.plan.largest_image(self.variant, room)
        assert limit, "preflight has checked that there is one"
        self._say(f"sending images of {limit.size[0]} x {limit.size[1]}")
        record = Headroom(size=limit.size, tokens=limit.tokens)
        if server.tree:
            await server.client.flush()  # so that what earlier traffic left cached is not counted
        with sampler.sampling(record, server, self._devices, self._env):
            await loads.send_largest_images(server, spec, record)
        self.state.headroom = record

    async def stop(self) -> None:
        if self._server:
            await self._server.stop()

    async def wait_released(self) -> None:
        """So that the next launch finds the machine as this one did."""
        if self._server:
            await self._server.port_released()
            ours = [
                gpu for gpu in self._gpus_before if gpu.index in self._devices or not self._devices
            ]
            if not await gpus.memory_returned(ours, self._env):
                self._say("its GPU memory has still not been freed; going on")
