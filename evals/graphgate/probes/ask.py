"""Asks a live server the probes, and stores each request and reply."""

import asyncio
import itertools
import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from graphgate import files
from graphgate.drawing import Picture
from graphgate.engine import replies
from graphgate.engine.client import Client
from graphgate.engine.settings import REPLAY_WINDOW, ServerInfo, Settings
from graphgate.errors import RequestError
from graphgate.probes import measures, prompts, scenes
from graphgate.probes.prompts import Filler, Ruler, Scene
from graphgate.probes.scenes import Shape
from graphgate.store.folder import VariantFolder
from graphgate.store.records import Baseline, ProbeReply, VariantState

# A model that knows no answers runs every reply to its cap, and drift needs only a few tokens.
_DRIFT_ONLY_SHORTER = 5


@dataclass
class Prober:
    client: Client
    info: ServerInfo
    folder: VariantFolder
    is_baseline: bool  # it answers everything twice, to show its own noise
    baseline: Baseline | None  # if at hand, it spares asking again what it can't read either
    on_probe: Callable[[str], None]
    known_answers: bool

    def __post_init__(self) -> None:
        self._ruler = Ruler(self.client)
        self._stored = {(r.key, r.attempt): r for r in self.folder.probe_replies() if not r.error}

    async def run(
        self, names: list[str], aimed_at: list[Settings], window: int | None, state: VariantState
    ) -> None:
        """Ask what these probes ask of variants with these settings."""
        shapes = await self._shapes(aimed_at, max(window or 0, REPLAY_WINDOW))
        state.probe_scenes, state.probes_left_out = [], {}
        for name in names:
            chosen, why_none = scenes.for_probe(name, shapes, self.info.sees_images)
            if not chosen:
                state.probes_left_out[name] = why_none
                continue
            self.on_probe(name)
            for scene in chosen:
                state.probe_scenes += await self._play_whole(scene)

    async def _play_whole(self, scene: Scene) -> list[str]:
        """The scene, again if need be, and its text control. Returns the scenes' keys."""
        first = await self._play(scene, 0)
        if self.is_baseline or any(map(self._needs_asking_again, first)):
            await self._play(scene, 1)
        if not scene.controlled or any(reply.error for reply in first):
            return [scene.key]
        control = scene.control([reply.prompt_tokens for reply in first])
        await self._play(control, 0)
        return [scene.key, control.key]

    async def _shapes(self, aimed_at: list[Settings], window: int) -> list[Shape]:
        info, image = self.info, 0
        plain = await self._ruler.tokens(Filler(""), scenes.READ)
        if info.sees_images:
            image = await self._ruler.tokens(Filler(""), Picture(()), scenes.READ) - plain
        return [
            Shape(
                plain=plain + image,
                image=image,
                chunk=settings.chunk(info),
                buckets=tuple(settings.buckets(info)),
                window=window,
                ranks=settings.dp_ranks if settings.dp_ranks > 1 else info.dp_ranks,
                context=info.context or 2**20,
            )
            for settings in aimed_at
        ]

    def _needs_asking_again(self, reply: ProbeReply) -> bool:
        theirs = self.baseline.replies.get(reply.key) if self.baseline else None
        missed = self.known_answers and not (reply.error or measures.is_read(reply))
        return missed and (theirs is None or theirs.read)

    async def _play(self, scene: Scene, attempt: int) -> list[ProbeReply]:
        keys = [(f"{scene.key}-{index}", attempt) for index in range(len(scene.asks))]
        if all(key in self._stored for key in keys):
            return [self._stored[key] for key in keys]
        # Every prompt is sized first, so that no measuring request comes between two of them.
        salt = uuid.uuid4().hex[:12]
        bodies = [await self._body(scene, index, salt) for index in range(len(scene.asks))]
        found: list[ProbeReply] = []
        waves = [(ask.wave, i if ask.wave is None else 0) for i, ask in enumerate(scene.asks)]
        for _, wave in itertools.groupby(range(len(bodies)), waves.__getitem__):
            found += await asyncio.gather(*(self._ask(scene, i, attempt, bodies[i]) for i in wave))
        return found

    async def _body(self, scene: Scene, index: int, salt: str) -> replies.Body:
        ask = scene.asks[index]
        content = prompts.content(await self._ruler.fit(ask.parts, ask.length))
        cache = f"{salt}-cold-{index}" if ask.cache is None else f"{salt}-{ask.cache}"
        rank = ask.rank % self.info.dp_ranks if self.info.dp_ranks > 1 else None
        cap = ask.max_tokens if self.known_answers else ask.max_tokens // _DRIFT_ONLY_SHORTER
        body = replies.greedy(content, cap, cache, rank)
        return {"model": self.client.model} | replies.with_logprobs(body, measures.TOP_TOKENS)

    async def _ask(self, scene: Scene, index: int, attempt: int, body: replies.Body) -> ProbeReply:
        ask = scene.asks[index]
        record = ProbeReply(
            probe=scene.probe,
            scene=scene.key,
            index=index,
            attempt=attempt,
            case=ask.case,
            control=scene.is_control,
            expected=list(ask.expected),
            shown=ask.shown,
            echo=ask.echo,
        )
        if not (attempt or scene.is_control):
            files.write_atomic(self.folder.probe_request(scene.key, index), json.dumps(body))
        try:
            reply = await self.client.chat(body)
        except RequestError as error:
            record.error = str(error)
        else:
            record.text, record.steps = reply.text, reply.steps
            record.prompt_tokens, record.accept_length = reply.prompt_tokens, reply.accept_length
            record.completion_tokens = reply.completion_tokens
        self.folder.add_probe_reply(record)
        return record
