"""What a probe is: its requests, what it needs of a server, and how it is asked and judged."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace

from graphgate.steps.probes.asking.driver import Driver
from graphgate.steps.probes.judge.base import Judge
from graphgate.steps.probes.judge.fixed import FixedJudge
from graphgate.steps.probes.records import ProbeState
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.step import Inquiry
from graphgate.store.result import Finding


@dataclass(frozen=True)
class ServerNeed:
    """Something without which a probe tests nothing, and is left out."""

    why_not: str  # what the user is told if it is not met
    is_met: Callable[[Sizes, ProbeState], bool]


IMAGES = ServerNeed("the model takes no images", lambda _sizes, server: server.sees_images)


def sglang(feature: str) -> ServerNeed:
    """Return the need for a field of the request that other servers lack."""
    return ServerNeed(f"it needs SGLang's {feature}", lambda _sizes, server: server.is_sglang)


@dataclass(frozen=True)
class Probe:
    """One probe. Its file holds it as `PROBE`, and table.py lists the files.

    The defaults suit fixed, greedy requests whose answers are known.
    """

    name: str  # as a suite has it
    finds: str  # for `graphgate list probes`
    scenes: Callable[[Sizes], Iterable[Scene]]
    needs: tuple[ServerNeed, ...] = ()
    driver: type[Driver] = Driver  # sends its scenes
    judge: type[Judge] = FixedJudge
    # Finds out more about a fail on a twin, with new servers, before the modules are traced.
    explain: Callable[[Inquiry, Scene, Finding], Awaitable[None]] | None = None
    uses_layout: bool = False  # `Sizes.layout` is measured only if a probe says so
    uses_description: bool = False  # and so is `Sizes.fields`
    needs_other_side: bool = True  # if not, no oracle is asked it, and any side may lack it
    is_occasional: bool = False  # it is for a few variants, so others leave it out with no warning
    oracle_may_refuse: bool = False  # it may have images of a shape that no processor takes
    # It shows one large word or one colour in one image. A model that sees at all gets some right.
    is_easy: bool = False
    can_be_guessed: bool = False  # it has so few answers that a blind model gets one right
    # Its requests have nothing special, so slight drift on them is a fault in all of their kind.
    # Where few requests are asked, no other probe has a text control, or is asked twice.
    is_general: bool = False

    def scenes_for(self, all_sizes: list[Sizes], server: ProbeState) -> tuple[list[Scene], str]:
        """Return the scenes of all these sizes that the server can take, or why there are none."""
        context = all_sizes[0].context
        for need in self.needs:
            all_sizes = [sizes for sizes in all_sizes if need.is_met(sizes, server)]
            if not all_sizes:
                return [], need.why_not
        scenes = []
        for sizes in all_sizes:
            for unnamed in self.scenes(sizes):
                scene = self._as_asked(unnamed, sizes)
                can_be_seen = server.sees_images or not scene.has_images
                if can_be_seen and scene.longest < context and scene not in scenes:
                    scenes.append(scene)
        if not scenes:
            return [], f"its prompts do not fit {context} tokens"
        return scenes, ""

    def _as_asked(self, unnamed: Scene, sizes: Sizes) -> Scene:
        """Name a scene, and take away its repeat and its text control where a twin needs none."""
        scene = replace(unnamed, probe=self.name)
        if self.is_general:
            return scene
        if sizes.is_rehearsal or sizes.is_brief:
            return replace(scene, controlled=False, is_repeated=False)
        if sizes.is_for_a_change:  # the other build's answer is the second that it needs
            return replace(scene, is_repeated=False)
        return scene
