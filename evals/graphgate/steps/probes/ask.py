"""Asks a live server the probes, and stores each request and reply."""

import asyncio
import json
import time
import uuid

from graphgate.common import files, secrets, thinking
from graphgate.common.drawing import Picture
from graphgate.engine import replies
from graphgate.engine.settings import DECODER_REPLAY, ENCODER_REPLAY, REPLAY_WINDOW
from graphgate.errors import RequestError
from graphgate.launch.server import Server
from graphgate.model import files as model_files
from graphgate.steps import prompts
from graphgate.steps.probes import decoding, many_images, measures, records, scenes
from graphgate.steps.probes.records import ProbeReply, ProbeState
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes, is_recurrent
from graphgate.steps.prompts import READ, Filler, Ruler
from graphgate.steps.step import Context
from graphgate.store import jsonfiles

# A model that knows no answers runs every reply to its cap, and drift needs only a few tokens.
_DRIFT_ONLY_SHORTER = 5
_TELLING_TEXTS = (
    "Unbelievably, 1234567 antidisestablishmentarians wept.",
    "\u56fe\u50cf\u91cc\u5199\u7740\u4ec0\u4e48 \U0001f42f",
)
_TOKENS = 8800  # for all replies. With the requests that size them, that is under 10,000


class Prober:
    def __init__(self, context: Context, server: Server) -> None:
        self._context, self._plan, self._folder = context, context.plan, context.folder
        self._server, self._client, self._info = server, server.client, server.info
        self._room_to_think = 0
        self._ruler = Ruler(server.client)
        self._stored = {(r.key, r.attempt): r for r in records.replies(context.folder)}

    async def run(self) -> None:
        state = ProbeState(
            sees_images=self._info.sees_images,
            model_has_images="vision_config" in (self._plan.model_config or {}),
            replays=any(self._info.settings([DECODER_REPLAY, ENCODER_REPLAY]).values()),
            has_cache=not self._info.disable_radix_cache,
            reports_cache=bool(self._info.enable_cache_report),
            probe_scenes=self._folder.read(ProbeState).probe_scenes,  # so that a fail stands
        )
        state.sizes, played = await self._measure(), []
        all_sizes = state.sizes.for_probes_of(self._folder, self._plan.probes_of)
        state.tokenizer = await self._tokenizer()
        if self._plan.known_answers:
            self._room_to_think = await prompts.room_to_think(self._server, replies.GREEDY)
        players = {decoding.NAME: self._play_decode, many_images.NAME: self._play_many}
        for name in self._plan.probes:
            chosen, why_none = scenes.for_probe(name, all_sizes, state.sees_images)
            if not chosen:
                state.probes_left_out[name] = why_none
                continue
            self._context.say(f"probe {name}")
            for scene in chosen:
                played += await players.get(name, self._play_whole)(scene)
                state.probe_scenes = list(dict.fromkeys(state.probe_scenes + played))
            self._folder.write(state)
        state.probe_scenes = played
        self._folder.write(state)

    async def _tokenizer(self) -> dict[str, str]:
        counts = [await self._ruler.tokens(text) for text in _TELLING_TEXTS]
        marks = {"counts": " ".join(map(str, counts))}
        vocabulary = await asyncio.to_thread(model_files.vocabulary_hash, self._plan.model)
        return marks | ({"vocabulary": vocabulary} if vocabulary else {})

    async def _play_whole(self, scene: Scene) -> list[str]:
        """The scene, again if need be, and its text control. Returns the scenes' keys."""
        first = await self._play(scene, 0)
        was_begun = (f"{scene.key}-0", 1) in self._stored
        # The baseline answers nearly everything twice, to show its own noise.
        shows_noise = self._folder.is_baseline and not scene.is_optional
        if shows_noise or was_begun or any(map(self._needs_asking_again, first)):
            await self._play(scene, 1)
        if not scene.controlled or any(reply.error for reply in first):
            return [scene.key]
        control = scene.control([reply.prompt_tokens for reply in first])
        await self._play(control, 0)
        return [scene.key, control.key]

    async def _play_decode(self, scene: Scene) -> list[str]:
        """A long answer, and then one token after each of several beginnings of it."""
        body = await self._body(scene, 0, _salt()) | replies.VERBATIM
        body["max_tokens"] = scene.asks[0].max_tokens
        whole = await self._ask(scene, 0, 0, body)
        for index, (count, start) in enumerate(decoding.cuts(whole), 1):
            body |= {"max_tokens": 1, "cache_salt": _salt()}
            record = self._record(scene, 0, 0).model_copy(update={"index": index})
            record.decoded, record.offset = [whole.steps[count]], count
            await self._send(record, replies.continuing(body, start))
        return [scene.key]

    async def _play_many(self, scene: Scene) -> list[str]:
        """As far as time and tokens allow. A misread image is asked again, from the same cache."""
        salt, started = _salt(), time.monotonic()
        spent = sum(r.completion_tokens for r in self._stored.values() if r.scene != scene.key)
        got: list[ProbeReply] = []
        for wave in many_images.waves(scene):
            bodies = {index: await self._body(scene, index, salt) for index in wave}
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
        info, image = self._info, 0
        plain = await self._ruler.tokens(Filler(""), READ)
        if info.sees_images:
            image = await self._ruler.tokens(Filler(""), Picture(()), READ) - plain
        return Sizes(
            plain=plain + image,
            image=image,
            chunk=info.whole_chunk,
            window=max(model_files.sliding_window(self._plan.model_config) or 0, REPLAY_WINDOW),
            ranks=info.dp_ranks,
            context=info.context or 2**20,
            page=info.page_size or 1,
            on_cpu=info.on_cpu,
            recurrent=is_recurrent(info, self._plan.model_config),
            has_video="video_token_id" in (self._plan.model_config or {}),
            drift_only=not self._plan.known_answers,
        )

    def _needs_asking_again(self, reply: ProbeReply) -> bool:
        """Even if the baseline misses it too: that may be fixed, and another build may read it."""
        return self._plan.known_answers and not (reply.error or measures.is_read(reply))

    async def _play(self, scene: Scene, attempt: int) -> list[ProbeReply]:
        keys = [(f"{scene.key}-{index}", attempt) for index in range(len(scene.asks))]
        # A cached run has no requests, which the oracle needs.
        first = self._folder.path / records.request_file(scene.key, 0)
        is_lost = self._plan.suite.spec.oracle and not first.exists()
        if is_lost or any(key not in self._stored or self._stored[key].error for key in keys):
            # Every prompt is sized first, so that no measuring request comes between two of them.
            salt = _salt()
            bodies = [await self._body(scene, index, salt) for index in range(len(keys))]
            for wave in scene.waves():
                await asyncio.gather(*(self._ask(scene, i, attempt, bodies[i]) for i in wave))
        return [self._stored[key] for key in keys]

    async def _body(self, scene: Scene, index: int, salt: str) -> replies.Body:
        ask = scene.asks[index]
        content = prompts.content(await self._ruler.fit(ask.parts, ask.length))
        cache = f"{salt}-cold-{index}" if ask.cache is None else f"{salt}-{ask.cache}"
        rank = ask.rank % self._info.dp_ranks if self._info.dp_ranks > 1 else None
        cap = ask.max_tokens if self._plan.known_answers else ask.max_tokens // _DRIFT_ONLY_SHORTER
        body = replies.greedy(content, cap + self._room_to_think, cache, rank)
        body = replies.with_logprobs(body, measures.TOP_TOKENS) | replies.WITH_ACCEPTANCE
        body |= replies.WITH_CACHE_HITS if ask.cached else {}
        return {"model": self._client.model} | body

    def _record(self, scene: Scene, index: int, attempt: int) -> ProbeReply:
        ask = scene.asks[index]
        return ProbeReply(
            probe=scene.probe,
            scene=scene.key,
            index=index,
            attempt=attempt,
            case=ask.case,
            control=scene.is_control,
            expected=list(ask.expected),
            shown=ask.shown,
            echo=ask.echo,
            like=ask.like,
            is_recent=scene.is_recent,
            is_optional=scene.is_optional,
            for_oracle=scene.for_oracle,
            only_warns=scene.only_warns,
            must_be_cached=ask.cached,
        )

    async def _ask(self, scene: Scene, index: int, attempt: int, body: replies.Body) -> ProbeReply:
        return await self._send(self._record(scene, index, attempt), body)

    async def _send(self, record: ProbeReply, body: replies.Body) -> ProbeReply:
        """Returns the reply that stands: an earlier attempt's, if that gave one."""
        is_needed = self._plan.suite.spec.oracle or not record.control
        if is_needed and not record.attempt:
            request = self._folder.path / records.request_file(record.scene, record.index)
            files.write_atomic(request, json.dumps(body | {"model": secrets.hide(body["model"])}))
        try:
            reply = await self._client.chat(body)
        except RequestError as error:
            # A server that can't continue a reply is not broken. It just can't be measured so.
            # Nor is one that lacks a decoder for video, as long as the other side lacks it too.
            is_refused = error.status == 400 and "video_url" in json.dumps(body["messages"])
            if not (is_refused or (record.decoded and error.status == 400)):
                record.error = str(error)
        else:
            is_closed = reply.reasoning or thinking.CLOSE.search(reply.text)
            may_be_thinking = self._room_to_think and reply.finish_reason == "length"
            kept = {k: v for k, v in vars(reply).items() if k in ProbeReply.model_fields}
            is_cut_off = reply.cut_off_thinking or bool(may_be_thinking and not is_closed)
            kept |= {"text": secrets.hide(reply.text), "cut_off_thinking": is_cut_off}
            record = record.model_copy(update=kept)
        earlier = self._stored.get((record.key, record.attempt))
        if not earlier or earlier.error:
            jsonfiles.append(self._folder.path / records.REPLIES, record)
            self._stored[record.key, record.attempt] = record
        return self._stored[record.key, record.attempt]


def _salt() -> str:
    return uuid.uuid4().hex[:12]
