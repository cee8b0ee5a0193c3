"""Decides what is sent for a scene: how often it is asked, and whether its text control is too."""

from graphgate.steps.probes import measures, records
from graphgate.steps.probes.asking.player import Played, Player
from graphgate.steps.probes.asking.scripts import store_script
from graphgate.steps.probes.judge.pairs import Allowance, mismatches_with_copies
from graphgate.steps.probes.judge.whole_reply import Fault
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Scene
from graphgate.steps.step import Context


class Driver:
    """Plays the scenes of one fixed probe. A probe that is asked in another way has a subclass."""

    repeats_on_the_baseline = True  # for the estimate of how many requests a server will get

    def __init__(self, context: Context, player: Player) -> None:
        self.player = player
        self.folder = context.folder
        self.knows_answers = context.plan.known_answers
        self.wrong_scenes: list[Scene] = []  # on which the server differed from itself
        self.allowance = Allowance.of_itself(context.folder)

    async def play(self, scene: Scene) -> list[Scene]:
        """Play a scene, and return it with its text control, if that was played too."""
        if len(scene.waves()) < len(scene.asks):
            store_script(scene, self.folder)
        replies = await self.player.play(scene, 0)
        if self._is_repeated(scene, replies):
            await self.player.play(scene, 1)
        if self.is_wrong(scene, replies):
            self.wrong_scenes.append(scene)
        if not scene.controlled or any(reply.error for reply in replies):
            return [scene]
        control = self.player.as_stored(scene.control([reply.prompt_tokens for reply in replies]))
        await self.player.play(control, 0)
        return [scene, control]

    async def scene_to_shrink(self) -> Scene | None:
        """Return the first scene that went wrong, if it does so once more.

        That replay is not stored: the scene has failed already, and a race may not come again.
        """
        if self.wrong_scenes and await self.try_out(self.wrong_scenes[0]):
            return self.wrong_scenes[0]
        return None

    async def try_out(self, scene: Scene) -> Played | None:
        """Play a scene without storing it. Return what was played, if it went wrong."""
        played = await self.player.trial(scene)
        if self.is_wrong(scene, played.replies):
            return played
        return None

    def is_wrong(self, scene: Scene, replies: list[ProbeReply]) -> bool:
        """Say whether the server answered one of the scene's prompts in two ways.

        In a scene with no copies only gross drift counts, as its own rules would fail that too.
        """
        for mismatch in mismatches_with_copies(replies, self.allowance):
            counts = scene.has_copies or mismatch.fault is Fault.DRIFT
            if counts and not self.allowance.excuses(mismatch):
                return True
        return False

    def _is_repeated(self, scene: Scene, replies: list[ProbeReply]) -> bool:
        """Say whether to ask again: to show the baseline's noise, or that a miss was no chance."""
        if (records.reply_key(scene.key, 0), 1) in self.player.stored:
            return True  # a second attempt was begun before the run was resumed
        # Random weights in float32 have no noise.
        may_be_noisy = self.knows_answers or not scene.is_optional
        if self.folder.is_baseline and may_be_noisy and scene.is_repeated:
            return True
        # Even if the baseline misses it too: that may be fixed, and another build may read it.
        return self.knows_answers and any(_is_missed(reply) for reply in replies)


def _is_missed(reply: ProbeReply) -> bool:
    return bool(reply.expected) and not reply.error and not measures.is_read(reply)
