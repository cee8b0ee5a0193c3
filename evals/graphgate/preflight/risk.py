"""Says what each eval's threshold does to a server that is like the reference."""

from graphgate.stats import difficulty
from graphgate.store.reference import Reference
from graphgate.suite.load import Suite


def describe(suite: Suite, reference: Reference) -> list[str]:
    """Give a line for each threshold: its false alarms, the drop that it sees, and a better one."""
    budget = suite.spec.false_alarm_budget / suite.gates()
    lines = []
    for name, spec in suite.spec.evals.items():
        recorded = reference.evals.get(name)
        if spec.threshold is None or not recorded:
            continue
        chances = difficulty.chances(*recorded.columns(list(recorded.questions)), reference.repeats)
        risk = difficulty.threshold_risk(chances, spec.threshold, budget)
        sight = "can see no drop"
        if risk.visible_drop is not None:
            sight = f"sees a drop of {100 * risk.visible_drop:.1f} points 95% of the time"
        lines.append(
            f"{name}: the estimated mean is {risk.mean:.1%}. The threshold {spec.threshold:g} has "
            f"a false-alarm rate of {risk.false_alarm:.2%}, and {sight}. "
            f"Suggested threshold: {risk.suggested:g} (false alarms under {budget:.2%})"
        )
    return lines
