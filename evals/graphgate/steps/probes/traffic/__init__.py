"""The `traffic` probe: requests that are generated from a seed. See docs/reference/traffic.md."""

from graphgate.steps.probes.probe import Probe, sglang
from graphgate.steps.probes.traffic import generate
from graphgate.steps.probes.traffic.driver import TrafficDriver
from graphgate.steps.probes.traffic.explain import shrink_failure
from graphgate.steps.probes.traffic.judge import TrafficJudge

PROBE = Probe(
    name="traffic",
    finds="what nobody thought of, with generated requests",
    scenes=generate.scenes,
    needs=(sglang("cache_salt, to ask each request again with nothing cached"),),
    driver=TrafficDriver,
    judge=TrafficJudge,
    explain=shrink_failure,
    uses_layout=True,
    uses_description=True,
    oracle_may_refuse=True,
)
