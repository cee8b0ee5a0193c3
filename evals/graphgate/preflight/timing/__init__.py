"""How long a run will take, and whether that fits its limits. See docs/reference/running.md.

work.py says what a variant is asked, and speeds.py how fast a server is taken to answer.
earlier_runs.py finds a measurement, which is better. estimates.py chooses between the two, and
adds up a run. limits.py holds that against deadlines.
"""

from graphgate.plan.outline import Outline
from graphgate.preflight.timing import speeds, work


def modelled_seconds(outline: Outline, name: str) -> float | None:
    """Estimate the seconds of one of the suite's variants, or return None if nothing is known.

    No stored run is read, so a file's `est_time` comes out the same on every machine.
    """
    part = outline.of(name)
    variant = part.suite.variants[name]
    speed = speeds.of(part, variant)
    if not speed:
        return None
    return speed.seconds(work.of(part, variant))
