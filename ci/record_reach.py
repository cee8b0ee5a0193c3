"""Records what the twins' variants run of the installed SGLang, in configs/reach/.

    python ci/record_reach.py OUT [SUITE[/VARIANT]...]

`graphgate run --against REF` chooses from these records. With no names, this records the variants
that have no file yet. It writes only their files. OUT keeps each suite's run, and a variant that
has finished there is not launched again. A GPU suite is recorded under --twin.
"""

import argparse
import contextlib
import json
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from graphgate.change.lines import Marks
from graphgate.change.reach import folder
from graphgate.change.reach.folder import ReachFolder
from graphgate.change.reach.record import Candidate
from graphgate.change.reach.recording import Recorder
from graphgate.common import project
from graphgate.engine import builds
from graphgate.errors import suggest
from graphgate.launch.forks import FORKS
from graphgate.plan.making import make_outline
from graphgate.plan.rehearsing import rehearsed
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.run import Run
from graphgate.store.folder import RunFolder
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant
from graphgate.twins.choice.catalogue import AS_CUDA, FIRST_SUITE, in_order, is_rehearsed, shipped
from graphgate.twins.shipped import ANY_TWIN, shipped_suite
from graphgate.twins.twin import Twin

# The first has no model of its own. The second asks too little to be chosen for a change.
NOT_RECORDED = (ANY_TWIN, "cpu-expert-parallel")
# FlashInfer has other code for a model with no images, for windows, and for latent attention.
ALSO_RECORDED = ("cpu-llama/flashinfer", "cpu-gemma3/flashinfer", "cpu-deepseek-v3/flashinfer")


def all_candidates() -> list[Candidate]:
    """List the variants that should have a record, each suite's baseline before its others.

    An optional variant that FIRST_SUITE has too, with the same flags, is recorded only there. On
    another twin it would add nothing but that twin's model, which its usual variants show. But
    `cuda` is recorded for every twin, as each model has its own layers' CUDA branches.
    """
    candidates = []
    for name in in_order(project.named_suites([project.SHIPPED])):
        suite = shipped_suite(name)
        if name in NOT_RECORDED or suite.spec.matrix:
            continue
        if is_rehearsed(suite):
            candidates += rehearsed_candidates(name)
            continue
        for variant in dict.fromkeys([suite.baseline, *suite.variants]):
            is_shared = name != FIRST_SUITE and is_as_in_the_first_suite(suite.variants[variant])
            has_own_code = variant == AS_CUDA or f"{name}/{variant}" in ALSO_RECORDED
            if has_own_code or not (is_shared and suite.variants[variant].optional):
                candidates.append(Candidate(name, variant))
    return candidates


def is_as_in_the_first_suite(variant: Variant) -> bool:
    """Say whether FIRST_SUITE has a variant of this name, and this one all that they inherit."""
    namesake = shipped_suite(FIRST_SUITE).variants.get(variant.name)
    if not namesake:
        return False
    namesake = shipped_suite(ANY_TWIN).variants.get(variant.name, namesake)
    return variant.args.keys() >= namesake.args.keys() and variant.env == namesake.env


def rehearsed_candidates(name: str) -> list[Candidate]:
    """List the variants that --twin runs of a GPU suite unasked. A real model on a CPU has none."""
    outline = make_outline(Request(name), shipped_suite(name), [])
    if not outline.uses_gpus:
        return []
    return [Candidate(name, variant) for variant in rehearsed(outline).variants]


def to_record(names: list[str], records: ReachFolder) -> list[Candidate]:
    """Return the variants of these names, or else those with no file. Exits on an unknown name."""
    candidates = all_candidates()
    if not names:
        return [candidate for candidate in candidates if not records.file(candidate).exists()]
    known = set()
    chosen = []
    for candidate in candidates:
        names_of_candidate = {candidate.suite, str(candidate)}
        known |= names_of_candidate
        if names_of_candidate.intersection(names):
            chosen.append(candidate)
    for name in names:
        if name not in known:
            sys.exit(f"`{name}` is no suite or variant to record: {suggest(name, sorted(known))}")
    return chosen


def nearest_record(candidate: Candidate, records: ReachFolder) -> Candidate | None:
    """Choose the record that this one need not repeat.

    That is its baseline's, or else that of its twin's own suite, or else the first of all.
    """
    twin = Twin.standing_for(shipped_suite(candidate.suite).spec.model)
    for suite in (candidate.suite, shipped().suite_of(twin) or FIRST_SUITE, FIRST_SUITE):
        baseline = Candidate(suite, shipped_suite(suite).baseline)
        if baseline != candidate and records.file(baseline).exists():
            return baseline
    return None


def finished(out: Path, candidate: Candidate, release: str) -> VariantFolder | None:
    """Return a variant's folder in OUT, if it did all its steps there on this release."""
    variant = VariantFolder.within(RunFolder(out / candidate.suite), candidate.variant)
    if not variant or variant.state.error or variant.state.sglang_version != release:
        return None
    if not set(variant.listed).issubset(variant.state.done):
        return None
    return variant


def launch(out: Path, suite: str, variants: list[str], recorder: Recorder) -> None:
    """Run some variants of a suite, with every line of every file watched."""
    overrides = ["oracle=null", "known_gaps=[]"]
    # Every variant gets its orders, so that the suite is the same in each call with this OUT.
    for candidate in all_candidates():
        if candidate.suite == suite:
            name = candidate.variant
            orders = out / f"{suite}.{name}.json"
            log = out / suite / "variants" / name / "lines.log"
            orders.write_text(json.dumps({"log": str(log), "marks": dict.fromkeys(recorder.files)}))
            overrides.append(f"variants.{name}.env.GRAPHGATE_WATCH={orders}")
    engine = f"sglang=={recorder.release}"
    request = Request(suite, out / suite, variants, resume=True, engine=engine, overrides=overrides)
    run = Run(preflight(replace(request, twin=is_rehearsed(shipped_suite(suite)))))
    with run.opened():
        run.advance(None)
    if run.stopped:
        sys.exit(f"the run of {suite} was stopped. The same command goes on with it")


def marks_of(variant: VariantFolder) -> Marks:
    marks: Marks = defaultdict(set)
    for file, mark in variant.marks():
        marks[file].add(mark)
    return marks


def record(
    out: Path, candidates: list[Candidate], recorder: Recorder, records: ReachFolder
) -> None:
    """Launch what OUT lacks, a suite at a time, and write each variant's file."""
    by_suite: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_suite[candidate.suite].append(candidate)
    for suite, of_suite in by_suite.items():
        lacking = []
        for candidate in of_suite:
            if not finished(out, candidate, recorder.release):
                lacking.append(candidate.variant)
        if lacking:
            launch(out, suite, lacking, recorder)
        for candidate in of_suite:
            variant = finished(out, candidate, recorder.release)
            if not variant:
                sys.exit(f"{candidate} did not finish. Its log is under {out / suite}")
            marks = marks_of(variant)
            if not marks:
                sys.exit(f"{candidate} recorded nothing in {variant.lines_log}")
            records.write(candidate, recorder.record(marks), nearest_record(candidate, records))
            print(f"wrote {records.file(candidate)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("names", nargs="*", metavar="SUITE[/VARIANT]")
    options = parser.parse_args()
    candidates = to_record(options.names, folder.SHIPPED)
    if not candidates:
        print("Every variant has a record. Name those to record again.")
        return
    out = options.out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    build = builds.default(None)
    recorder = Recorder(build.package, str(build.record.version))
    with contextlib.closing(FORKS):
        record(out, candidates, recorder, folder.SHIPPED)


if __name__ == "__main__":
    main()
