"""After a twin has crashed on `traffic`, or differed from another side: shrinks the requests.

A server that differs from itself was shrunk while it was up.
"""

from graphgate.errors import ServerError
from graphgate.launch.server import Server
from graphgate.steps.probes import drift, measures
from graphgate.steps.probes.asking import crashes, oracle, oracle_adapters
from graphgate.steps.probes.asking.player import Played, Player
from graphgate.steps.probes.explain import shrink, tracing
from graphgate.steps.probes.judge import known_gaps, pairs
from graphgate.steps.probes.judge.pairs import Allowance
from graphgate.steps.probes.scene import Scene
from graphgate.steps.step import Inquiry
from graphgate.store.result import Finding
from graphgate.store.sides import Side


async def shrink_failure(inquiry: Inquiry, scene: Scene, failure: Finding) -> None:
    """Shrink the scene on new servers, if it crashed ours or its other side can be asked again."""
    variant = inquiry.folder
    side = tracing.side_to_ask(inquiry, failure.side)
    crashed_on = variant.read(crashes.CrashState).crashed_on
    if not side and not (crashed_on and crashed_on.scene == scene.key):
        return
    inquiry.say("shrinking the requests that went wrong")
    server = await inquiry.launch(None, {})
    if side:
        test = await _test_of_a_difference(inquiry, server, side)
    else:
        test = _test_of_a_crash(inquiry, server)
    await shrink.shrink(scene, test, Player(inquiry.plan, server, variant), variant)


def _test_of_a_crash(inquiry: Inquiry, first_server: Server) -> shrink.Test:
    """Return a test that a scene crashes the server. It launches another after each crash."""
    server: Server | None = first_server

    async def crashes_it(scene: Scene) -> Played | None:
        nonlocal server
        if not server:
            server = await inquiry.launch(None, {})
        player = Player(inquiry.plan, server, inquiry.folder)
        try:
            await server.guard(player.trial(scene))
        except ServerError as error:
            await server.stop()
            server = None
            if crashes.is_crash(error):
                return player.latest
        return None

    return crashes_it


async def _test_of_a_difference(inquiry: Inquiry, server: Server, side: Side) -> shrink.Test:
    """Return a test that the server answers a scene unlike the side, which this launches."""
    variant = inquiry.folder
    player = Player(inquiry.plan, server, variant)
    their_server = None
    if side.role != "oracle":
        their_server = await inquiry.launch(side, {})
    their_player = Player(inquiry.plan, their_server or server, variant)
    allowance = Allowance(
        limits=drift.limits(variant, side),
        gaps=known_gaps.applying(variant, side),
        context=server.info.context or 0,
        their_context=their_server.info.context if their_server else None,
    )

    async def differs(scene: Scene) -> Played | None:
        ours = await server.guard(player.trial(scene))
        if their_server:
            played = await their_server.guard(their_player.trial(scene))
            theirs = measures.as_baseline("", played.replies).replies
        else:
            bodies = [oracle_adapters.located(body, inquiry.plan, variant) for body in ours.bodies]
            theirs = await oracle.answers_to(inquiry.plan, ours.replies, bodies)
        for request in pairs.beside_a_side(ours.replies, theirs):
            mismatch = request.mismatch(allowance)
            if mismatch and not allowance.excuses(mismatch):
                return ours
        return None

    return differs
