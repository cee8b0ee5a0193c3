"""The ways to choose the next twin for a change. The first of them that has a pick decides.

A strategy is a pure function of the situation, and never picks what has been tried.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from graphgate.change.evidence.demands import Demand
from graphgate.change.reach.record import Candidate
from graphgate.twins.choice import covering, steering
from graphgate.twins.choice.catalogue import AS_CUDA
from graphgate.twins.choice.covering import Need
from graphgate.twins.choice.situation import Pick, Situation
from graphgate.twins.choice.survey import FileSurvey
from graphgate.twins.shipped import ANY_TWIN

MOST_STEERED = {"a gap": 4, "a hope": 2}  # picks for one change
_MOST_GUESSES = 3  # picks, after which only steering is reason enough for another
_IN_FULL = "again with every request, as a part of the change is left"
_MOST_TYPES = 2  # that are tried for one file; a helper may have dozens of users


def shipped_twin_of_the_model(situation: Situation) -> Pick | None:
    """Pick the shipped suite of a model whose own file has changed, if it may run the change."""
    for file in situation.files:
        for twin in file.served:
            suite = situation.catalogue.suite_of(twin)
            if suite and twin not in situation.tried_twins and _may_run(situation, suite, file):
                why = f"as it serves the model in {file.name}"
                return _of_suite(situation, suite, situation.sure_needs, why)
    return None


def variants_that_should_run_it(situation: Situation) -> Pick | None:
    """Pick the cheapest variants that have the changed or the replaced code on record."""
    return _cheapest(situation, situation.sure_needs, "as it should run the changes in")


def twin_of_a_model_that_uses_the_file(situation: Situation) -> Pick | None:
    """Guess at a twin for what is left in a model, its helpers, config or processor."""
    for file in situation.files:
        is_over_budget = not file.served and situation.guesses >= _MOST_GUESSES
        for twin in () if is_over_budget else file.related[:_MOST_TYPES]:
            if twin in situation.tried_twins or not situation.is_for_a_twin(file.name):
                continue
            why = f"as it serves a model that uses {file.name}"
            suite = situation.catalogue.suite_of(twin)
            if not suite:
                variants = situation.catalogue.usual_variants(ANY_TWIN)
                return Pick(ANY_TWIN, variants, why, twin, is_a_guess=True)
            if _may_run(situation, suite, file):
                return _as_a_guess(_of_suite(situation, suite, [], why))
    return None


def knobs_that_guard_a_gap(situation: Situation) -> Pick | None:
    """Steer towards something that is untested."""
    return _steered(situation, situation.gaps, "a gap")


def first_variant_with_every_request(situation: Situation) -> Pick | None:
    """Ask the first variant in full, if it was asked briefly and may run what is left."""
    if not (situation.starts_briefly and situation.tried):
        return None
    first = situation.tried[0]
    pick = replace(first, variants=first.variants[:1], why=_IN_FULL, is_a_guess=True)
    if pick in situation.tried:
        return None
    for gap in situation.gaps:
        for route in situation.routes_for(gap):
            is_on_record = Candidate(pick.suite, pick.variants[0]) in route.possible
            if not route.is_of_another_vendor and (is_on_record or pick.twin):
                return pick
    return None


def twin_on_its_cuda_branches(situation: Situation) -> Pick | None:
    """Guess that what a model's twin has left is what only a GPU takes, unless a record tells."""
    catalogue = situation.catalogue
    for file in situation.files:
        if not file.related or situation.guesses >= _MOST_GUESSES:
            continue
        twin = file.related[0]
        why = f"as the rest of {file.name} may run only on a GPU"
        suite = catalogue.suite_of(twin)
        pick = Pick(suite or ANY_TWIN, [AS_CUDA], why, None if suite else twin, is_a_guess=True)
        is_known = Candidate(pick.suite, AS_CUDA) in catalogue.reach.candidates or twin.needs_cuda
        if is_known or AS_CUDA not in catalogue.suites[pick.suite].variants:
            continue
        is_due = twin in situation.tried_twins and not situation.has_tried(pick)
        if is_due and situation.is_for_a_twin(file.name):
            return pick
    return None


def variants_that_run_code_nearby(situation: Situation) -> Pick | None:
    """Guess at variants that run other parts of a function, or of a file or a folder.

    The usual variants go first, as they may be enough.
    """
    if situation.guesses >= _MOST_GUESSES:
        return None
    needs = [need for need in situation.guessed_needs if need.any_of & situation.catalogue.usual]
    if not needs:
        needs = situation.guessed_needs
    pick = _cheapest(situation, needs, "as it runs code near the changes in")
    if pick and situation.tried:
        pick = replace(pick, variants=pick.variants[:1])
    return _as_a_guess(pick)


def twins_that_use_the_names(situation: Situation) -> Pick | None:
    """Before a pass, steer towards a twin for which a changed line does more than nothing."""
    return _steered(situation, situation.hopes, "a hope")


def any_one_variant(situation: Situation) -> Pick | None:
    """Guess at one variant if none has been tried, and the records don't rule them all out.

    It is one that uses the changed files, if any does.
    """
    if situation.tried:
        return None
    catalogue = situation.catalogue
    is_in_doubt = any(_is_in_doubt(situation, file) for file in situation.files)
    if not (is_in_doubt or situation.has_users_settings):
        return None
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
    knobs_that_guard_a_gap,
    first_variant_with_every_request,
    twin_on_its_cuda_branches,
    variants_that_run_code_nearby,
    any_one_variant,
    twins_that_use_the_names,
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


def _may_run(situation: Situation, suite: str, file: FileSurvey) -> bool:
    """Say whether the records leave it open that a suite runs any of a file's change."""
    candidates = situation.catalogue.candidates_of(suite)
    if situation.has_users_settings or not situation.catalogue.reach.knows(file.name):
        return True
    return any(forecast.possible.intersection(candidates) for forecast in file.touched.values())


def _is_in_doubt(situation: Situation, file: FileSurvey) -> bool:
    """Say whether a file's change may run, though no variant is known to run it."""
    if not situation.catalogue.reach.knows(file.name) and not file.related:
        return situation.is_for_a_twin(file.name)
    return any(forecast.possible for forecast in file.touched.values())


def _steered(
    situation: Situation, demands: list[Demand], aim: Literal["a gap", "a hope"]
) -> Pick | None:
    """Return the first pick that leads towards one of these, if the budget allows one."""
    if sum(pick.steered_to == aim for pick in situation.tried) >= MOST_STEERED[aim]:
        return None
    for demand in demands:
        for turn in steering.turns_for(situation, demand):
            if turn.pick:
                return replace(turn.pick, steered_to=aim)
    return None


def _of_suite(situation: Situation, suite: str, needs: list[Need], why: str) -> Pick:
    """Pick the variants of a shipped suite that meet these needs."""
    return Pick(suite, covering.variants_for(situation.catalogue, suite, needs), why)


def _as_a_guess(pick: Pick | None) -> Pick | None:
    if not pick:
        return None
    return replace(pick, is_a_guess=True)
