"""Edits to the recorded release's own files, and what is chosen for them with no launch."""

import functools

from change.made_changes import difference_of
from graphgate.change import compare
from graphgate.change.evidence import demanding
from graphgate.change.reach.folder import SHIPPED
from graphgate.engine import builds
from graphgate.twins.choice import catalogue, strategies
from graphgate.twins.choice.situation import Situation

REQUEST = "srt/managers/req.py"
QWEN = "srt/models/qwen3_vl.py"
RETRACTED = "self.is_retracted = True"
# The files that an edit's package has too: two models, and those with the knobs.
BESIDE = (
    "srt/models/llava.py",
    "srt/models/gemma2.py",
    "srt/arg_groups/fields/*.py",
    "srt/environ.py",
    "srt/sampling/sampling_params.py",
)


@functools.cache
def package_of(release=None):
    """Return the package of a release, by default of the one that the records are of."""
    if not release:
        release = SHIPPED.read_all()[catalogue.shipped().candidates[0]].sglang
    return builds.resolve(f"sglang=={release}", None).package


def situation_for(tmp_path, *edits, moved=None, release=None):
    """Each edit is a file, an old text and a new one. `moved` renames the file on both sides."""
    package = package_of(release)
    before = {}
    for pattern in BESIDE:
        for path in package.glob(pattern):
            before[path.relative_to(package).as_posix()] = path.read_text()
    after = dict(before)
    for name, old, new in edits:
        text = ""
        if old:
            before[moved or name] = (package / name).read_text()
            text = after.get(moved or name) or before[moved or name]
        assert old in text
        after[moved or name] = text.replace(old, new, 1)
    difference = difference_of(tmp_path, before, after)
    change = compare.changed_lines(difference)
    demands = demanding.of_change(change, difference)
    return Situation.at_the_start(change, difference, demands, catalogue.shipped(), config_of)


def config_of(twin):
    return {"tie_word_embeddings": False, "hidden_act": "silu", "rope_parameters": {}}


def left_after(situation, left):
    """Return the lines and demands that stay: `all`, `demands`, `hopes`, `words` or `nothing`."""
    if left == "all":
        return situation.lines_left, situation.demands_left
    demands = {
        "demands": [demand for demand in situation.demands_left if demand.way != "ran"],
        "hopes": [demand for demand in situation.demands_left if demand.is_optional],
        "words": [demand for demand in situation.demands_left if not demand.hooks],
        "nothing": [],
    }
    return {}, demands[left]


def all_picks(situation, left):
    """Return the situation once nothing more is picked."""
    while pick := strategies.next_pick(situation):
        situation = situation.after(pick, *left_after(situation, left))
    return situation


def picks(tmp_path, *edits, left="all", **options):
    """Return every pick, as if each left that much of the change."""
    tried = all_picks(situation_for(tmp_path, *edits, **options), left).tried
    return [(pick.label, *pick.variants) for pick in tried]


def first_pick(tmp_path, *edits, **options):
    pick = strategies.next_pick(situation_for(tmp_path, *edits, **options))
    return pick.label, *pick.variants
