"""Scores, drift and verdicts over time. docs/reference/history.md has the method."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from graphgate.errors import InputError, Problem
from graphgate.tools.history import results, tonight, trends
from graphgate.tools.history.points import VariantRun, variant_runs
from graphgate.tools.history.series import Series, group_into_series
from graphgate.tools.history.tonight import Trouble


class History(BaseModel):
    """history.json: all that the stored runs show."""

    troubles: list[Trouble]
    series: list[Series]
    left_out: list[str]  # the runs that can't be read, each with the cause


def history(paths: Sequence[Path]) -> History:
    """Read the runs at these paths, and work out their history. Raises InputError for none."""
    runs: list[VariantRun] = []
    left_out = []
    for path in results.find(paths):
        try:
            runs += variant_runs(path, results.read(path))
        except InputError as error:
            left_out.append(str(error.problems[0]).partition("\n")[0])
    if not runs:
        problems = [Problem(cause) for cause in left_out]
        message = f"no run could be read in {', '.join(map(str, paths))}"
        raise InputError(*problems, Problem(message, fix="give run folders, or result.json files"))
    runs.sort(key=lambda run: run.point.date)
    all_series = group_into_series(runs)
    trends.add_to(all_series)
    return History(troubles=tonight.troubles(runs), series=all_series, left_out=left_out)
