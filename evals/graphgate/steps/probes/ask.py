"""Measures a live server, and asks it the probes."""

import asyncio
import time

from graphgate.engine import replies
from graphgate.engine.settings import DECODER_REPLAY, ENCODER_REPLAY, REPLAY_WINDOW, Settings
from graphgate.launch.server import Server
from graphgate.model import files as model_files
from graphgate.steps import prompts
from graphgate.steps.probes import abilities, decoding, many_images, measures, sizes
from graphgate.steps.probes.player import Player, salt
from graphgate.steps.probes.records import TRAFFIC, ProbeReply, ProbeState
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Layout, Sizes
from graphgate.steps.probes.traffic import catalogue
from graphgate.steps.probes.traffic.driver import Driver, Flight
from graphgate.steps.prompts import READ, Filler
from graphgate.steps.step import Context

_TELLING_TEXTS = (
    "Unbelievably, 1234567 antidisestablishmentarians wept.",
    "\u56fe\u50cf\u91cc\u5199\u7740\u4ec0\u4e48 \U0001f42f",
)
_TOKENS = 8800  # for the scenes that are not optional, which leaves the rest as many again


class Prober:
    def __init__(self, context: Context, server: Server) -> None:
        self._context, self._plan, self._folder = context, context.plan, context.folder
        self._server, self._info = server, server.info
        self._player = Player(context.plan, server, context.folder)
        self._driver = Driver(context, self._player)

    async def run(self) -> None:
        has_suite = bool(self._plan.request.suite)
        image_refusal = await abilities.learn(self._server, self._player, has_suite)
        state = ProbeState(
            is_sglang=self._info.is_sglang,
            image_refusal=image_refusal,
            sees_images=self._info.sees_images,
            model_has_images=model_files.has_vision(self._plan.model_config),
            replays=any(self._info.settings([DECODER_REPLAY, ENCODER_REPLAY]).values()),
            has_cache=not self._info.disable_radix_cache,
            reports_cache=bool(self._info.enable_cache_report),
            probe_scenes=self._folder.read(ProbeState).probe_scenes,  # so that a fail stands
        )
        state.sizes, played = await self._measure(), []
        all_sizes = state.sizes.for_probes_of(self._folder, self._plan.probes_of)
        state.tokenizer = await self._tokenizer()
        if self._plan.known_answers:
            self._player.room_to_think = await prompts.room_to_think(self._server, replies.GREEDY)
        players = {decoding.NAME: self._play_decode, many_images.NAME: self._play_many}
        self._folder.write(state)
        self._folder.write(Flight())  # an earlier run may have been killed in one
        to_play = {}
        for name in self._plan.probes:
            chosen, why_none = catalogue.for_probe(
                name, all_sizes, state.sees_images, state.is_sglang
            )
            if chosen:
                to_play[name] = chosen
            else:
                state.probes_left_out[name] = why_none
        if self._plan.base_url:
            self._announce(to_play, state.probes_left_out)
        for done, (name, chosen) in enumerate(to_play.items()):
            self._context.begin("probe", name, done, len(to_play))
            for scene in chosen:
                played += await players.get(name, self._driver.play)(scene)
                state.probe_scenes = list(dict.fromkeys(state.probe_scenes + played))
            self._folder.write(state)  # first, so that a fail stands whatever happens next
            await self._driver.shrink_the_first_wrong()
        self._context.begin("probe", "", len(to_play), len(to_play))
        state.probe_scenes = played
        self._folder.write(state)

    def _announce(self, to_play: dict[str, list[Scene]], left_out: dict[str, str]) -> None:
        """Someone else's server may be paid for by the request."""
        count, to_size = 0, set()
        for name, chosen in to_play.items():
            is_repeated = self._folder.is_baseline and name not in (many_images.NAME, TRAFFIC)
            for scene in chosen:
                count += len(scene.asks) * (1 + is_repeated + scene.controlled)
                to_size |= {prompts.shape(ask.parts) for ask in scene.asks if ask.length}
                count += scene.controlled  # its text is sized too
        count += len(to_size)
        plural = "s" * (len(to_play) != 1)
        self._context.say(f"it will get about {count:,} requests, for {len(to_play)} probe{plural}")
        for why in dict.fromkeys(left_out.values()):
            names = [name for name, its_why in left_out.items() if its_why == why]
            self._context.say(f"skipping {', '.join(names)}: {why}")

    async def _tokenizer(self) -> dict[str, str]:
        counts = [await self._player.ruler.tokens(text) for text in _TELLING_TEXTS]
        marks = {"counts": " ".join(map(str, counts))}
        vocabulary = await asyncio.to_thread(model_files.vocabulary_hash, self._plan.model)
        return marks | ({"vocabulary": vocabulary} if vocabulary else {})

    async def _play_decode(self, scene: Scene) -> list[str]:
        """A long answer, and then one token after each of several beginnings of it."""
        body = await self._player.body(scene, 0, salt()) | replies.VERBATIM
        body["max_tokens"] = scene.asks[0].max_tokens
        whole = await self._ask(scene, 0, 0, body)
        for index, (count, start) in enumerate(decoding.cuts(whole), 1):
            body |= {"max_tokens": 1, "cache_salt": salt()}
            record = self._player.record(scene, 0, 0).model_copy(update={"index": index})
            record.decoded, record.offset = [whole.steps[count]], count
            await self._player.send(record, replies.continuing(body, start))
        return [scene.key]

    async def _play_many(self, scene: Scene) -> list[str]:
        """As far as time and tokens allow. A misread image is asked again, from the same cache."""
        cache, started = salt(), time.monotonic()
        others = [r for r in self._player.stored.values() if r.scene != scene.key]
        spent = sum(reply.completion_tokens for reply in others if not reply.is_optional)
        got: list[ProbeReply] = []
        for wave in many_images.waves(scene):
            bodies = {index: await self._player.body(scene, index, cache) for index in wave}
            new = await asyncio.gather(*(self._ask(scene, i, 0, bodies[i]) for i in wave))
            for reply in new if self._plan.known_answers else ():
                if measures.foreign_words(reply):
                    got.append(await self._ask(scene, reply.index, 1, bodies[reply.index]))
            got += new
            left = _TOKENS - spent - sum(reply.completion_tokens for reply in got)
            seconds = time.monotonic() - started
            if not many_images.goes_on(scene, got, seconds, left, self._plan.known_answers):
                break
        return [scene.key]

    async def _measure(self) -> Sizes:
        info, config, traffic = self._info, self._plan.model_config, self._plan.suite.spec.traffic
        plain = await self._player.ruler.tokens(Filler(""), READ)
        image = await abilities.image_tokens(self._player) if info.sees_images else 0
        is_aimed = TRAFFIC in self._plan.probes
        flags = Settings(self._folder.variant.args)
        return Sizes(
            plain=plain + image,
            image=image,
            chunk=info.whole_chunk,
            window=max(model_files.sliding_window(config) or 0, REPLAY_WINDOW),
            ranks=len(info.pinned_ranks),
            context=info.context or 2**20,
            page=info.page_size or 1,
            never_cached=sizes.never_cached_by_default(self._plan, info, flags),
            on_cpu=info.on_cpu,
            recurrent=sizes.is_recurrent(info, config),
            slides=bool(model_files.sliding_window(config)),
            end_token=sizes.end_token(self._plan.model),
            has_video="video_token_id" in (config or {}),
            drift_only=not self._plan.known_answers,
            layout=await sizes.layout(self._server.client, image) if is_aimed else Layout(),
            live_buckets=info.prefill_buckets,
            requests=traffic.requests,
            seed=traffic.seed,
        )

    async def _ask(self, scene: Scene, index: int, attempt: int, body: replies.Body) -> ProbeReply:
        return await self._player.send(self._player.record(scene, index, attempt), body)
