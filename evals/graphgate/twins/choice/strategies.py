"""The ways to choose the next twin for a change. The first of them that has a pick decides.

A strategy is a pure function of the situation, and never picks what has been tried.
"""

from collections.abc import Callable
from dataclasses import replace

from graphgate.twins import families
from graphgate.twins.choice import covering
from graphgate.twins.choice.catalogue import ANY_TWIN, AS_CUDA
from graphgate.twins.choice.covering import Need
from graphgate.twins.choice.situation import Pick, Situation
from graphgate.twins.twin import Twin

_MOST_TYPES = 2  # that are tried for one file; a helper may have dozens of users
_MOST_KEYS = 2  # of a config, that are switched for one file


def shipped_twin_of_the_model(situation: Situation) -> Pick | None:
    """Pick the shipped suite of a model whose own file has changed."""
    for file in situation.files:
        for twin in file.served:
            suite = situation.catalogue.suite_of(twin)
            if suite and twin not in situation.tried_twins:
                why = f"as it serves the model in {file.name}"
                return _of_suite(situation, suite, situation.sure_needs, why)
    return None


def variants_that_should_run_it(situation: Situation) -> Pick | None:
    """Pick the cheapest variants that have the changed or the replaced code on record."""
    return _cheapest(situation, situation.sure_needs, "as it should run the changes in")


def twin_of_a_model_that_uses_the_file(situation: Situation) -> Pick | None:
    """Guess at a twin for lines that are left in a model, its helpers, config or processor."""
    for file in situation.files:
        if file.name not in situation.lines_left:
            continue
        for twin in file.related[:_MOST_TYPES]:
            if twin in situation.tried_twins:
                continue
            why = f"as it serves a model that uses {file.name}"
            suite = situation.catalogue.suite_of(twin)
            if suite:
                return _as_a_guess(_of_suite(situation, suite, [], why))
            return _as_a_guess(_of_new_twin(situation, twin, file.name, why))
    return None


def twin_with_a_key_switched(situation: Situation) -> Pick | None:
    """Pick a model's twin with a key of its config the other way, if the change depends on it."""
    for file in situation.files:
        if not file.served:
            continue
        twin = file.served[0]
        if families.of(twin.model_type).layout:
            continue  # a new twin is compared with transformers, which lacks this model
        config = situation.switches.get(twin, {})
        names = situation.mentions.config_keys(file, situation.lines_left.get(file.name, []))
        keys = [name for name in names if name in config]
        for key in keys[:_MOST_KEYS]:
            switched = twin.switched(key, on=not config[key])
            if switched not in situation.tried_twins:
                why = f"as changes in {file.name} depend on {key}"
                return _of_new_twin(situation, switched, file.name, why)
    return None


def twin_on_its_cuda_branches(situation: Situation) -> Pick | None:
    """Guess that the lines which a model's twin has left are those that only a GPU takes."""
    for file in situation.files:
        if file.name not in situation.lines_left:
            continue
        for twin in file.related[:1]:
            if twin in situation.tried_as_cuda:
                continue
            why = f"as the rest of {file.name} may run only on a GPU"
            suite = situation.catalogue.suite_of(twin)
            if not suite:
                return Pick(ANY_TWIN, [AS_CUDA], why, twin, is_a_guess=True)
            if AS_CUDA in situation.catalogue.suites[suite].variants:
                return Pick(suite, [AS_CUDA], why, is_a_guess=True)
    return None


def variants_that_run_code_nearby(situation: Situation) -> Pick | None:
    """Guess at variants that run other parts of a function, or of a file or a folder.

    The usual variants go first, as they may be enough.
    """
    needs = [need for need in situation.guessed_needs if need.any_of & situation.catalogue.usual]
    if not needs:
        needs = situation.guessed_needs
    return _as_a_guess(_cheapest(situation, needs, "as it runs code near the changes in"))


def any_one_variant(situation: Situation) -> Pick | None:
    """Guess at one variant if nothing has been tried, as the records may be out of date.

    It is one that uses the changed files, if any does.
    """
    if situation.tried_twins:
        return None
    catalogue = situation.catalogue
    needs = []
    for file in situation.files:
        needs.append(Need(file.name, catalogue.reach.users(file.name) & catalogue.usual))
    chosen = covering.best(catalogue, needs, catalogue.candidates) or catalogue.candidates[0]
    why = "as no twin is known to run the change"
    return Pick(chosen.suite, [chosen.variant], why, is_a_guess=True)


STRATEGIES: tuple[Callable[[Situation], Pick | None], ...] = (
    shipped_twin_of_the_model,
    variants_that_should_run_it,
    twin_of_a_model_that_uses_the_file,
    twin_with_a_key_switched,
    twin_on_its_cuda_branches,
    variants_that_run_code_nearby,
    any_one_variant,
)


def next_pick(situation: Situation) -> Pick | None:
    """Choose what to run next. None means that no twin could test any more of the change."""
    for strategy in STRATEGIES:
        pick = strategy(situation)
        if pick:
            return pick
    return None


def _cheapest(situation: Situation, needs: list[Need], why: str) -> Pick | None:
    """Pick from the suite of the best variant for these needs. Their files are added to `why`.

    One that is shown a GPU comes last. It would run the other lines too, and test them less.
    """
    catalogue = situation.catalogue
    wanted = catalogue.preferred(frozenset().union(*(need.any_of for need in needs)))
    best = covering.best(
        catalogue, needs, [each for each in catalogue.candidates if each in wanted]
    )
    if not best:
        return None
    of_suite = catalogue.candidates_of(best.suite)
    files = []
    for need in needs:
        if need.file not in files and need.any_of.intersection(of_suite):
            files.append(need.file)
    why = f"{why} {files[0]}"
    if len(files) > 1:
        why += f" and {len(files) - 1} more"
    return _of_suite(situation, best.suite, needs, why)


def _of_suite(situation: Situation, suite: str, needs: list[Need], why: str) -> Pick:
    """Pick the variants of a shipped suite that meet these needs."""
    variants = covering.variants_for(situation.catalogue, suite, needs)
    return _with_mentioned_variants(situation, Pick(suite, variants, why), file=None)


def _of_new_twin(situation: Situation, twin: Twin, file: str, why: str) -> Pick:
    """Pick the usual variants of a twin that has no suite, for the changes in one file."""
    variants = situation.catalogue.usual_variants(ANY_TWIN)
    return _with_mentioned_variants(situation, Pick(ANY_TWIN, variants, why, twin), file)


def _with_mentioned_variants(situation: Situation, pick: Pick, file: str | None) -> Pick:
    variants = list(pick.variants)
    why = pick.why
    for variant, name in situation.mentions.further_variants(pick.suite, variants, file).items():
        if variant not in variants:
            variants.append(variant)
        why += f", and {variant} because the changed code uses {name}"
    return replace(pick, variants=variants, why=why)


def _as_a_guess(pick: Pick | None) -> Pick | None:
    if not pick:
        return None
    return replace(pick, is_a_guess=True)
