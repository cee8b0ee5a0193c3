"""Records which lines of SGLang each twin's variants run: `python ci/record_coverage.py OUT`.

It writes configs/coverage.json, from which `graphgate run --against REF` chooses. Run it when a
twin or a variant is added, or for a new release of SGLang. It resumes.
"""

import contextlib
import json
import sys
from collections import defaultdict
from pathlib import Path

from graphgate.change import coverage
from graphgate.change.coverage import Candidate, Coverage
from graphgate.change.source import Source
from graphgate.common import project
from graphgate.engine import builds
from graphgate.launch.forks import FORKS
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.run import Run
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import load_suite
from graphgate.twins.twin import Twin

# All variants of these two. The other twins share the first one's, and add only their model.
WHOLE = ("cpu-qwen3-vl", "cpu-deepseek-v41")


def variants_to_record() -> dict[str, list[str]]:
    chosen = {name: list(load_suite(name).variants) for name in WHOLE}
    for name in project.named_suites([project.SHIPPED]):
        suite = load_suite(name)
        if (
            Twin.named(suite.spec.model)
            and name not in (*WHOLE, "cpu-twin")
            and not suite.spec.matrix
        ):
            chosen[name] = [key for key, one in suite.variants.items() if not one.optional]
    return chosen


def record(suite: str, variants: list[str], out: Path, names: list[str]) -> Run:
    overrides = ["oracle=null", "known_gaps=[]"]
    for variant in variants:
        orders, log = out / f"{suite}.{variant}.json", out / suite / f"variants/{variant}/lines.log"
        orders.write_text(json.dumps({"log": str(log), "marks": dict.fromkeys(names)}))
        overrides.append(f"variants.{variant}.env.GRAPHGATE_WATCH={orders}")
    release = f"sglang=={builds.default(None).record.version}"
    request = Request(
        suite, out / suite, variants, resume=True, engine=release, overrides=overrides
    )
    run = Run(preflight(request))
    with run.opened():
        run.advance(None)
    return run


def main(out: Path) -> None:
    build = builds.default(None)
    names = sorted(str(file.relative_to(build.package)) for file in build.package.rglob("*.py"))
    candidates, recorded = [], list[dict[str, set[int]]]()
    for suite, variants in variants_to_record().items():
        run = record(suite, variants, out, names)
        for name, own in VariantFolder.all_in(run.folder).items():
            if run.stopped or own.state.error:
                sys.exit(f"{suite}, {name}: {own.state.error or own.state.stopped}")
            candidates.append(
                Candidate(suite=suite, variant=name, seconds=round(own.state.seconds))
            )
            recorded.append(defaultdict(set))
            for file, mark in own.marks():
                recorded[-1][file].add(mark)
    files = {}
    for name in names:
        marks = [own[name] for own in recorded]
        source = Source((build.package / name).read_bytes() if any(marks) else b"")
        if covered := coverage.of_file(source, marks):
            files[name] = covered
    unused = coverage.keys_of([name for name in names if name not in files])
    whole = Coverage(
        sglang=str(build.record.version), candidates=candidates, files=files, unused=unused
    )
    coverage.FILE.write_text(whole.model_dump_json() + "\n")


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).absolute()).mkdir(parents=True, exist_ok=True)
    with contextlib.closing(FORKS):
        main(folder)
