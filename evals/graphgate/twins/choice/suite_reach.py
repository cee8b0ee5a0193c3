"""Says which variants of any suite have a twin that runs a file of SGLang.

It goes by the shipped records alone, so it needs no SGLang, no network and none of a model's files.
"""

import posixpath
from collections.abc import Iterable, Mapping

from graphgate.change.reach.index import is_of_one_model
from graphgate.change.reach.record import Candidate
from graphgate.common import project
from graphgate.suite.load import Suite, Variant
from graphgate.twins.choice import catalogue
from graphgate.twins.choice.catalogue import AS_CUDA, Catalogue
from graphgate.twins.shipped import shipped_suite
from graphgate.twins.twin import Twin

_PACKAGE = "python/sglang/"
_ON_BY_DEFAULT = {"cuda-graph-backend-decode": "full"}  # on a GPU, and not on a CPU
_OFF = ("false", "disabled", "1")


def variants_running(suite: Suite, sources: Iterable[str]) -> list[str]:
    """Name the variants of a suite whose twin calls a function in any of these files of SGLang."""
    return [name for name, its_sources in sources_run(suite, sources).items() if its_sources]


def sources_run(suite: Suite, sources: Iterable[str]) -> dict[str, list[str]]:
    """Return, by variant, those of these files of SGLang in which its twin calls a function.

    Each path starts at the root of SGLang's checkout or of its package.
    """
    shipped = catalogue.shipped()
    names = {source: source.removeprefix(_PACKAGE) for source in sources}
    twins_extended = _twins_of_suites_extended(suite)
    run = {}
    for variant in suite.variants.values():
        twins = twins_extended | {Twin.standing_for(suite.of(variant.name).spec.model)}
        files = _files_on_record(shipped, twins, suite, variant)
        if not files:
            files = _files_of_like_models(shipped, variant)
        for flag in _flags_turned_on(_ON_BY_DEFAULT | variant.args):
            files |= _files_of_a_flag(shipped, flag)
        run[variant.name] = [source for source in names if _is_among(shipped, names[source], files)]
    return run


def _twins_of_suites_extended(suite: Suite) -> set[Twin]:
    """Return the twins of the shipped suites that a suite extends, or is a copy of."""
    stems = {file.stem for file in {place.file for place in suite.document.places.values()}}
    twins = set()
    for name in stems.intersection(project.named_suites([project.SHIPPED])):
        twins.add(Twin.standing_for(shipped_suite(name).spec.model))
    return twins


def _files_on_record(
    shipped: Catalogue, twins: set[Twin], suite: Suite, variant: Variant
) -> set[str]:
    """Return the files that a variant runs in the recorded suites of these twins."""
    files: set[str] = set()
    for name in shipped.suites:
        if shipped.twin_of(name) in twins:
            files |= shipped.reach.files_run_by(_nearest(shipped, name, suite, variant))
            files |= _files_as_cuda(shipped, name)
    return files


def _files_as_cuda(shipped: Catalogue, recorded: str) -> set[str]:
    """Return the files that a recorded suite's twin runs on the branches that a GPU takes."""
    candidate = Candidate(recorded, AS_CUDA)
    if candidate not in shipped.reach.candidates:
        return set()
    return shipped.reach.files_run_by(candidate)


def _nearest(shipped: Catalogue, recorded: str, suite: Suite, variant: Variant) -> Candidate:
    """Find a variant in a recorded suite, or else one that it extends, or else the baseline."""
    name: str | None = variant.name
    for _ in suite.variants:  # a faulty suite's `extends` may form a cycle
        if name not in suite.variants:
            break
        if Candidate(recorded, name) in shipped.reach.candidates:
            return Candidate(recorded, name)
        name = suite.spec.variants[name].extends
    return Candidate(recorded, shipped.suites[recorded].baseline)


def _files_of_like_models(shipped: Catalogue, variant: Variant) -> set[str]:
    """Return what is common to the twins that run a model which this variant guards, or to all."""
    of_all = []
    of_guarded_models = []
    for candidate in shipped.reach.candidates:
        if candidate.variant != shipped.suites[candidate.suite].baseline:
            continue
        files = shipped.reach.files_run_by(candidate) | _files_as_cuda(shipped, candidate.suite)
        of_all.append(files)
        if variant.guards_any(name for name in files if name.startswith("srt/models/")):
            of_guarded_models.append(files)
    return set.intersection(*(of_guarded_models or of_all))


def _files_of_a_flag(shipped: Catalogue, flag: str) -> set[str]:
    """Return the files that each recorded variant which turns a flag on adds to its baseline's."""
    additions = []
    for candidate in shipped.reach.candidates:
        recorded = shipped.suites[candidate.suite]
        if flag in _flags_turned_on(recorded.variants[recorded.baseline].args):
            continue
        if flag in _flags_turned_on(shipped.variant(candidate).args):
            of_baseline = shipped.reach.files_run_by(Candidate(candidate.suite, recorded.baseline))
            additions.append(shipped.reach.files_run_by(candidate) - of_baseline)
    if not additions:
        return set()
    return set.intersection(*additions)


def _flags_turned_on(args: Mapping[str, object]) -> list[str]:
    return [flag for flag, value in args.items() if str(value).lower() not in _OFF]


def _is_among(shipped: Catalogue, name: str, files: set[str]) -> bool:
    """Say whether a file is one of these. A module that the records lack goes by its folder."""
    if name in files:
        return True
    if not name.endswith(".py") or shipped.reach.knows(name) or is_of_one_model(name):
        return False
    folder = posixpath.dirname(name)
    return any(posixpath.dirname(other) == folder for other in files)
