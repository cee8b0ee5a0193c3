"""What does `graphgate run --against main` say of random faults in the code that twins reach?

    python ci/benchmarks/mutants.py OUT [PATTERN...]

It makes one mutant in each of 30 folders. It draws a function, then a kind of mutation that the
function allows, and then a place. The function is one that some shipped variant has on record as
called, as any other could only get no verdict. Within it, coverage plays no part. So the draw
changes when configs/reach/ does. A mutant may be harmless: read each one that passes.
"""

import random
from collections import defaultdict
from pathlib import Path

import edit_runner
from changed_statements import OTHER_VENDORS, folder_of
from edits import RELEASE, Edit, Replacement
from functions import Function, compiles, functions_in
from graphgate.change.reach import folder
from graphgate.change.reach.index import FunctionPlace
from graphgate.engine import builds
from mutations import KINDS

SEED = 2027
# The 30 largest rows of changed_statements.py's table of which twins run a tenth or more.
FOLDERS = (
    "mem_cache",
    "kernels/ops",
    "layers/attention",
    "models",
    "managers",
    "disaggregation",
    "layers/quantization",
    "model_executor",
    "speculative",
    "layers/moe",
    "arg_groups",
    "entrypoints",
    "layers",
    "multimodal",
    "lora",
    "distributed",
    "utils",
    "function_call",
    "parser",
    "configs",
    "model_loader",
    "constrained",
    "eplb",
    "sampling",
    "layers/cp",
    "kernels/jit",
    "observability",
    "layers/layer_boundary",
    "srt",
    "layers/rotary_embedding",
)


def called_by_folder() -> dict[str, set[FunctionPlace]]:
    """Return the functions that some shipped variant has on record as called."""
    called: dict[str, set[FunctionPlace]] = defaultdict(set)
    for record in folder.SHIPPED.read_all().values():
        for file, reach in record.files.items():
            if reach.calls and not OTHER_VENDORS.search(file):
                called[folder_of(file)].update(FunctionPlace(file, name) for name in reach.calls)
    return called


def _mutate(function: Function, text: str, chance: random.Random) -> tuple[str, Replacement] | None:
    """Draw a kind of mutation, and one mutation of that kind after which the file compiles."""
    for kind in chance.sample(list(KINDS), len(KINDS)):
        mutations = list(KINDS[kind](function))
        chance.shuffle(mutations)
        for mutation in mutations:
            if compiles(mutation.made_in(text)):
                return kind, mutation
    return None


def _draw_among(
    places: set[FunctionPlace], package: Path, chance: random.Random
) -> tuple[str, Replacement]:
    """Mutate one of these functions. Return a name that says where and how, and the mutation."""
    for place in chance.sample(sorted(places), len(places)):
        text = (package / place.file).read_text()
        namesakes = functions_in(place.file, text).get(place.name, [])
        if len(namesakes) != 1:  # the record does not say which of several was called
            continue
        drawn = _mutate(namesakes[0], text, chance)
        if drawn:
            kind, mutation = drawn
            return f"{Path(place.file).stem}-{mutation.line}-{kind}", mutation
    raise ValueError("none of the folder's functions can be mutated")


def draw() -> dict[str, Edit]:
    """Draw a mutant in each folder. New records for one folder leave the others' as they are."""
    package = builds.resolve(f"sglang=={RELEASE}", None).package
    called = called_by_folder()
    edits = {}
    for name in FOLDERS:
        place, mutation = _draw_among(called[name], package, random.Random(f"{SEED} {name}"))
        edits[f"mutant-{name.replace('/', '.')}-{place}"] = Edit([mutation])
    return edits


if __name__ == "__main__":
    edit_runner.main(__doc__, draw)
