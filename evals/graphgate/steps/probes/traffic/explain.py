"""After a twin has crashed on `traffic`, or differed from another side: shrinks the requests."""

from itertools import chain

from graphgate.errors import ServerError
from graphgate.launch.server import Server
from graphgate.steps.probes import drift, known_gaps, measures, oracle
from graphgate.steps.probes.player import Played, Player
from graphgate.steps.probes.records import ProbeState
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.traffic import driver, generate, mismatches, shrink
from graphgate.steps.probes.traffic.mismatches import Rule
from graphgate.steps.step import Inquiry
from graphgate.store.result import Finding
from graphgate.store.sides import Side, resolve


async def shrink_failure(inquiry: Inquiry, failure: Finding) -> None:
    """A server that differs from itself was shrunk while it was up."""
    own, facts = inquiry.folder, failure.facts
    sides = [side for side in resolve(own).usable if side.label == facts.get("against")]
    sides = [side for side in sides if side.role == "oracle" or inquiry.can_launch(side)]
    state = own.read(ProbeState)
    if not (state.sizes and (sides or failure.kind == "traffic_crash")):
        return
    played = chain.from_iterable(map(generate.scenes, state.sizes.for_probes_of(own)))
    for scene in dict.fromkeys(played):
        if scene.key == facts.get("scene"):
            inquiry.say("shrinking the requests that went wrong")
            ours = await inquiry.launch(None, {})
            test = await _unlike(inquiry, ours, sides[0]) if sides else _crashes(inquiry, ours)
            await shrink.shrink(scene, test, Player(inquiry.plan, ours, own), own)


def _crashes(inquiry: Inquiry, first: Server) -> shrink.Test:
    alive = [first]

    async def crashes(scene: Scene) -> Played | None:
        server = alive.pop() if alive else await inquiry.launch(None, {})
        player = Player(inquiry.plan, server, inquiry.folder)
        try:
            await server.guard(player.trial(scene))
        except ServerError as error:
            await server.stop()
            return player.latest if driver.is_crash(error) else None
        alive.append(server)
        return None

    return crashes


async def _unlike(inquiry: Inquiry, server: Server, side: Side) -> shrink.Test:
    own, plan = inquiry.folder, inquiry.plan
    player = Player(plan, server, own)
    other = None if side.role == "oracle" else await inquiry.launch(side, {})
    contexts = server.info.context or 0, other.info.context if other else None
    rule = Rule(drift.limits(own), known_gaps.applying(own, side), *contexts)
    their_player = Player(plan, other or server, own)

    async def differs(scene: Scene) -> Played | None:
        ours = await server.guard(player.trial(scene))
        if other:
            answered = await other.guard(their_player.trial(scene))
            theirs = measures.as_baseline("", answered.replies).replies
        else:
            theirs = await oracle.answers_to(plan, ours.replies, ours.bodies)
        found = mismatches.from_a_side(ours.replies, theirs, rule)
        return None if all(map(rule.excuses, found)) else ours

    return differs
