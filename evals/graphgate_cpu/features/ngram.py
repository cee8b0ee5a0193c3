"""Drafts from a tree of n-grams, which by default takes 1.7 GB before it holds any."""

from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature, Launch


def _applies(launch: Launch) -> bool:
    return (launch.settings.text("speculative-algorithm") or "").upper() == "NGRAM"


FEATURE = Feature(
    __name__, applies=_applies, devices=BOTH, flags={"speculative-ngram-capacity": "200000"}
)
