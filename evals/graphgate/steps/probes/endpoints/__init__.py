"""The `endpoints` probe: one question through each interface. See docs/reference/endpoints.md."""

from graphgate.steps.probes.endpoints import catalogue
from graphgate.steps.probes.endpoints.driver import EndpointsDriver
from graphgate.steps.probes.endpoints.judge import EndpointsJudge
from graphgate.steps.probes.probe import Probe, ServerNeed

_A_TWIN = ServerNeed(
    "only a twin on the CPU answers alike each time that it is asked",
    lambda sizes, _server: sizes.drift_only and sizes.on_cpu and not sizes.is_rehearsal,
)
_A_DESCRIPTION = ServerNeed(
    "the server does not describe its endpoints", lambda sizes, _server: bool(sizes.fields)
)
_MORE_THAN_A_MODEL = ServerNeed(
    "only a model has changed, and no interface", lambda sizes, _server: not sizes.is_brief
)

PROBE = Probe(
    name="endpoints",
    finds="another interface that disagrees with the chat's, or a stream with a whole reply",
    scenes=catalogue.scenes,
    needs=(_A_TWIN, _A_DESCRIPTION, _MORE_THAN_A_MODEL),
    driver=EndpointsDriver,
    judge=EndpointsJudge,
    uses_description=True,
    needs_other_side=False,
)
