"""Warns where a run, a Slurm job or a registered file is expected to outlast its time limit."""

import math
import re
from collections.abc import Sequence

from graphgate.plan import Plan
from graphgate.preflight.timing.estimates import Estimates

_SLACK = 1.25  # that a suggested limit has over the estimate
_SLURM_TIME = re.compile(r"(?:(\d+)-)?(\d+(?::\d+){0,2})")


def of_run(plan: Plan, *, with_optional: bool = True) -> list[str]:
    """Hold the plan's variants against its deadline, and each against its Slurm job's time."""
    if plan.request.resume:
        return []  # it has less to do, and we do not know how much
    deadline = plan.suite.spec.deadline
    if plan.request.deadline is not None:
        deadline = plan.request.seconds_allowed()
    job_limit = slurm_seconds(str((plan.slurm or {}).get("time")))
    if not (deadline or job_limit):
        return []
    names = []
    for name, variant in plan.variants.items():
        if name not in plan.unsupported and (with_optional or not variant.optional):
            names.append(name)
    estimates = Estimates(plan)
    warnings = []
    if deadline and estimates.total(names).seconds > deadline:
        warnings.append(_past_the_deadline(estimates, names, deadline))
    if job_limit:
        too_long = [name for name in names if (estimates.of(name).seconds or 0) > job_limit]
        if too_long:
            warnings.append(_past_the_jobs_time(estimates, too_long, job_limit))
    return warnings


def _past_the_deadline(estimates: Estimates, names: Sequence[str], deadline: float) -> str:
    outline = estimates.outline
    total = estimates.total(names)
    harm = (
        f"the run may reach its deadline of {in_words(deadline)} with no verdict: expect about "
        f"{in_words(total.seconds)} for {', '.join(names)}, {total.how}."
    )
    if outline.request.fast or outline.suite.spec.fast:
        harm += " --fast may end it sooner."
    fitting = list(names)
    while fitting and estimates.total(fitting).seconds > deadline:
        fitting.pop()
    fix = f"Give it --deadline {enough_minutes(total.seconds)}m"
    if fitting:
        fix += ", or run only " + " ".join(f"--variant {name}" for name in fitting)
    return " ".join([harm, f"{fix}.", *estimates.bases(names)])


def _past_the_jobs_time(estimates: Estimates, names: list[str], limit: float) -> str:
    longest = max(estimates.of(name).seconds or 0 for name in names)
    harm = (
        f"Slurm may end the job of {', '.join(names)} at its limit of {in_words(limit)}, with no "
        f"verdict: expect up to {in_words(longest)}."
    )
    fix = f"Set `time: {enough_minutes(longest)}` under `slurm`."
    return " ".join([harm, fix, *estimates.bases(names)])


def slurm_seconds(written: str) -> int | None:
    """Read sbatch's --time. Returns None if it sets no limit."""
    match = _SLURM_TIME.fullmatch(written)
    if not match:
        return None
    days, clock = match.groups()
    numbers = [int(number) for number in clock.split(":")]
    units = (3600, 60, 1) if days or len(numbers) == 3 else (60, 1)
    seconds = sum(number * unit for number, unit in zip(numbers, units, strict=False))
    return seconds + 86400 * int(days or 0) or None


def enough_minutes(seconds: float) -> int:
    """Return a limit that leaves room over an estimate, as a multiple of five minutes."""
    return 5 * math.ceil(seconds * _SLACK / 300)


def in_words(seconds: float) -> str:
    """Write a length of time as minutes, or as seconds if it is short."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:,.0f} min"
