"""Finds the variants that a rehearsal does not launch."""

from graphgate.plan.outline import Outline


def skipped(real: Outline, twin: Outline) -> dict[str, str | None]:
    """Return each variant that has nothing left of its own, with the earlier one that it equals.

    A variant that serves another kind of model than the baseline is skipped too, and has None.
    """
    launched: list[str] = []
    reasons: dict[str, str | None] = {}
    for name in twin.variants:
        equals = [earlier for earlier in launched if _adds_nothing(twin, name, earlier)]
        if _serves_another_kind(real, name):
            reasons[name] = None
        elif equals:
            reasons[name] = equals[0]
        else:
            launched.append(name)
    return reasons


def _serves_another_kind(real: Outline, name: str) -> bool:
    ours = real.of(name)
    baseline = real.of(real.suite.baseline)
    return ours.model != baseline.model and ours.model_type != baseline.model_type


def _adds_nothing(twin: Outline, name: str, earlier: str) -> bool:
    """Say whether a variant is launched and asked as an earlier one is, and expects no more.

    A variant that lacks the flag which it expects must be launched, for that mistake to show.
    """
    ours = twin.variants[name]
    theirs = twin.variants[earlier]
    if (ours.args, ours.env, ours.regressions) != (theirs.args, theirs.env, theirs.regressions):
        return False
    if twin.of(name).evals != twin.of(earlier).evals:
        return False
    for flag, value in ours.expect.settings.items():
        if theirs.expect.settings.get(flag) != value:
            return False
    for proof, is_expected in ours.expect.model_dump(exclude={"settings"}).items():
        if is_expected and not getattr(theirs.expect, proof):
            return False
    return True
