"""Takes one live server through the probes: measures it, and has each probe's scenes sent."""

from graphgate.engine import replies
from graphgate.engine.settings import DECODER_REPLAY, ENCODER_REPLAY
from graphgate.errors import ServerError
from graphgate.launch.server import Server
from graphgate.model import files as model_files
from graphgate.steps import prompts
from graphgate.steps.probes import counting, drift, older_sides, table
from graphgate.steps.probes.asking import abilities, crashes, measuring
from graphgate.steps.probes.asking.driver import Driver
from graphgate.steps.probes.asking.player import Player
from graphgate.steps.probes.early_stop import FailWatch
from graphgate.steps.probes.explain import shrink
from graphgate.steps.probes.probe import Probe
from graphgate.steps.probes.records import ProbeState
from graphgate.steps.probes.scene import Scene
from graphgate.steps.step import Context


class Prober:
    """Asks one variant's server, and keeps its state.json up to date on the way."""

    def __init__(self, context: Context, server: Server, watch: FailWatch) -> None:
        self._context = context
        self._plan = context.plan
        self._folder = context.folder
        self._server = server
        self._player = Player(context.plan, server, context.folder)
        self._watch = watch
        self._has_shrunk = False

    async def ask(self, probes: list[Probe]) -> None:
        """Ask these probes, and store the replies. Raises ServerError if the server dies."""
        try:
            await self._ask(probes)
        except ServerError as error:
            crashes.note(self._folder, error)
            raise

    async def _ask(self, probes: list[Probe]) -> None:
        guard = self._server.guard
        state = await guard(self._learn(probes))
        self._folder.write(state)
        crashes.clear_flight(self._folder)  # an earlier run may have been killed in one
        to_play = self._choose_scenes(probes, state)
        if self._plan.base_url:
            self._announce(to_play, state.probes_left_out)
        played_keys = []
        for done, (probe, scenes) in enumerate(to_play.items()):
            if not self._watch.stop.lets_begin(probe):
                state.probes_cut_off.append(probe.name)
                continue
            self._context.begin("probe", probe.name, done, len(to_play))
            driver = probe.driver(self._context, self._player)
            for scene in scenes:
                for played in await guard(driver.play(self._player.as_stored(scene))):
                    played_keys.append(played.key)
                    _note_as_played(played, state)
            self._folder.write(state)  # first, so that a fail stands whatever happens next
            await self._watch.look_at(probe, self._player.stored.values())
            await guard(self._shrink_the_first_fault(driver))
        self._context.begin("probe", "", len(to_play), len(to_play))
        state.probe_scenes = played_keys  # without those that only an earlier run had use for
        self._folder.write(state)

    async def _learn(self, probes: list[Probe]) -> ProbeState:
        """Find out what the server takes, and measure it."""
        has_suite = bool(self._plan.request.suite)
        image_refusal = await abilities.learn(self._server, self._player, has_suite)
        ruler = self._player.ruler
        if self._server.info.is_sglang and any(probe.uses_description for probe in probes):
            await self._server.client.read_description()
        with_layout = any(probe.uses_layout for probe in probes)
        sizes = await measuring.sizes(self._context, self._server, ruler, with_layout)
        tokenizer = await measuring.tokenizer_marks(self._plan.model, ruler)
        if self._plan.known_answers:
            self._player.room_to_think = await prompts.room_to_think(self._server, replies.GREEDY)
        info = self._server.info
        earlier = self._folder.read(ProbeState)
        written = [name.lower() for name in self._plan.suite.spec.probes]
        return ProbeState(
            probes_are_listed=written != [table.ALL],
            probe_scenes=earlier.probe_scenes,  # so that a fail from before a resume stands
            former_keys=earlier.former_keys,
            sees_images=info.sees_images,
            model_has_images=model_files.has_vision(self._plan.model_config),
            replays=any(info.settings([DECODER_REPLAY, ENCODER_REPLAY]).values()),
            tokenizer=tokenizer,
            sizes=sizes,
            has_cache=not info.disable_radix_cache,
            is_sglang=info.is_sglang,
            image_refusal=image_refusal,
            reports_cache=bool(info.enable_cache_report),
        )

    def _choose_scenes(self, probes: list[Probe], state: ProbeState) -> dict[Probe, list[Scene]]:
        """Return each probe's scenes for this server, and note in the state why some have none."""
        assert state.sizes
        all_sizes = state.sizes.for_probes_of(self._folder, self._plan.probes_of)
        to_play = {}
        for probe in probes:
            scenes, why_none = probe.scenes_for(all_sizes, state)
            if scenes:
                to_play[probe] = scenes
            else:
                state.probes_left_out[probe.name] = why_none
        return to_play

    def _announce(self, to_play: dict[Probe, list[Scene]], left_out: dict[str, str]) -> None:
        """Say what will be sent, as someone else's server may be paid for by the request."""
        count = counting.load_of(to_play, self._folder.is_baseline).requests
        noun = "probe" if len(to_play) == 1 else "probes"
        self._context.say(f"it will get about {count:,} requests, for {len(to_play)} {noun}")
        names_by_reason: dict[str, list[str]] = {}
        for name, why in left_out.items():
            names_by_reason.setdefault(why, []).append(name)
        for why, names in names_by_reason.items():
            self._context.say(f"skipping {', '.join(names)}: {why}")

    async def _shrink_the_first_fault(self, driver: Driver) -> None:
        """Shrink a scene on which the server differs from itself, but only one for each variant."""
        if self._has_shrunk or not drift.limits(self._folder).gates:
            return
        scene = await driver.scene_to_shrink()
        if scene:
            self._has_shrunk = True
            self._context.say("shrinking the requests that went wrong")
            await shrink.shrink(scene, driver.try_out, self._player, self._folder)


def _note_as_played(scene: Scene, state: ProbeState) -> None:
    if scene.key not in state.probe_scenes:
        state.probe_scenes.append(scene.key)
    former_key = older_sides.former_key(scene)
    if former_key:
        state.former_keys[scene.content_key] = former_key
