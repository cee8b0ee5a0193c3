"""Names each part of a change that was not tested, in the code's own words, with the reason."""

from typing import NamedTuple

from graphgate.change.evidence.demands import Demand, leading
from graphgate.store.records import Lead
from graphgate.store.result import Finding, finding
from graphgate.verdict.changed_lines import LinesRun

_MOST_ROWS = 8
_Place = tuple[str, bool, int]  # a file, whether it is its old side, and a line


class _Row(NamedTuple):
    """All that gaps must have in common to be told as one."""

    file: str
    is_removed: bool
    way: str
    code: str
    settings: tuple[str, ...]
    obstacle: str | None


def findings(lines: LinesRun, leads: list[Lead]) -> list[Finding]:
    """Give a row to each gap. Lines of one file that never ran for one reason share theirs."""
    gaps = lines.gaps()
    never_ran = [gap for gap in gaps if gap.way == "ran"]
    others = _most_telling([gap for gap in leading(gaps) if gap.way != "ran"])
    rows: dict[_Row, list[int]] = {}
    for gap in [*sorted(never_ran, key=_place), *others]:
        row = _Row(gap.file, gap.is_removed, gap.way, gap.code, *_lead_for(gap, leads))
        rows.setdefault(row, []).append(gap.line)

    told = []
    for row, numbers in list(rows.items())[:_MOST_ROWS]:
        untested = finding(
            "warn",
            "part_untested",
            file=row.file,
            lines=sorted(set(numbers)),
            is_removed=row.is_removed,
            way=row.way,
            code=row.code,
            settings=row.settings,
            obstacle=row.obstacle,
        )
        told.append(untested)
    if len(rows) > _MOST_ROWS:
        told.append(finding("warn", "more_untested", count=len(rows) - _MOST_ROWS))
    return told


def _most_telling(gaps: list[Demand]) -> list[Demand]:
    """Keep the first gap in each statement's line. A condition that went neither way never ran."""
    kept: dict[_Place, Demand] = {}
    for gap in gaps:
        first = kept.setdefault(_place(gap), gap)
        if first.span == gap.span and {first.way, gap.way} == {"true", "false"}:
            kept[_place(gap)] = first.model_copy(update={"way": "evaluated"})
    return list(kept.values())


def _lead_for(gap: Demand, leads: list[Lead]) -> tuple[tuple[str, ...], str | None]:
    """Return the settings and the obstacle for a gap. A line has those of the run that it is in."""
    fitting = []
    for lead in leads:
        if (lead.file, lead.is_removed) != (gap.file, gap.is_removed):
            continue
        if gap.way == "ran" and lead.way == "ran" and lead.line <= gap.line:
            fitting.append(lead)
        elif gap.way != "ran" and (lead.line, lead.code) == (gap.line, gap.code):
            fitting.insert(0, lead)
    if not fitting:
        return (), None
    return tuple(fitting[-1].settings), fitting[-1].obstacle


def _place(gap: Demand) -> _Place:
    return gap.file, gap.is_removed, gap.line
