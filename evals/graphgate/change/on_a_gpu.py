"""Finds the parts of a change whose effect shows only on a GPU, even if their lines run on a CPU.

There all work is done in order and in float32, and a Triton kernel has one configuration.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from graphgate.change.reach import keys
from graphgate.change.statements import Statement

# Without one of these, some work may start before what it reads is ready.
_WAITS = re.compile(
    r"\.(wait_stream|wait_event|record_stream|synchronize|debug_barrier|gdc_wait|atomic_\w+)\("
)
# With one of these, some work may run beside other work.
_OVERLAPS = re.compile(r"\.(stream|gdc_launch_dependents)\(")
_CAST = r"(\.to\(|\.astype\(|dtype=)(torch|tl)\."
_WIDENS = re.compile(
    rf"{_CAST}float(32|64)|\.float\(\)|precision=.ieee|allow_tf32=False"
    r"|\.to\([\w.]+\.dtype(\.element_ty)?\)"  # in a twin, both sides are float32 anyway
)
_NARROWS = re.compile(rf"{_CAST}(bfloat16|float16|float8)|\.(half|bfloat16)\(\)|precision=.tf32")
# A twin's tensors are too small for an offset to overflow 32 bits.
_WIDE_INDEX = re.compile(r"\btl\.int64\b")
_NARROW_INDEX = re.compile(r"\.to\(tl\.int(8|16|32)\)")
_KINDS = (
    ("races", _WAITS, _OVERLAPS),
    ("rounding", _WIDENS, _NARROWS),
    ("overflow", _WIDE_INDEX, _NARROW_INDEX),
)


def parts(removed: list[Statement], added: list[Statement]) -> list[str]:
    """Say what a CPU can't test of the statements that one file has lost and gained."""
    lost = _in_lasting_functions(removed, added)
    unseen = []
    for what, guards, risks in _KINDS:
        if _count(guards, lost) > _count(guards, added):
            unseen += _naming(what, guards, lost)
        if _count(risks, added) > _count(risks, removed):
            unseen += _naming(what, risks, added)
    removed_by_words = defaultdict(list)
    for statement in removed:
        removed_by_words[statement.words].append(statement)
    for statement in added:
        if not statement.function:
            continue
        if statement.is_decorator and "autotune" in statement.words:
            unseen.append(f"the configurations of {statement.function.name}")
        if any(
            _has_passed_a_wait(before, statement) for before in removed_by_words[statement.words]
        ):
            unseen.append(f"races in {statement.function.name}")
    return list(dict.fromkeys(unseen))


def _has_passed_a_wait(old: Statement, new: Statement) -> bool:
    """Say whether a statement has moved in its function, and is a wait or went ahead of one."""
    if keys.function_name(old) != keys.function_name(new):
        return False
    if _count(_WAITS, [new]):
        return True
    return _count(_WAITS, _before(new)) < _count(_WAITS, _before(old))


def _before(statement: Statement) -> list[Statement]:
    """Return the statements that lead to this one in its function."""
    earlier = keys.leads_to(statement)
    statements = []
    while earlier:
        statements.append(earlier)
        earlier = keys.leads_to(earlier)
    return statements


def _in_lasting_functions(removed: list[Statement], added: list[Statement]) -> list[Statement]:
    """Leave out the functions that were deleted whole. Their callers have changed too."""
    written = {statement.name for statement in added if statement.is_def}
    deleted = set()
    for statement in removed:
        is_gone = statement.is_def and statement.name not in written
        if is_gone and set(statement.body).issubset(removed):
            deleted.add(statement)
    return [statement for statement in removed if statement.function not in deleted]


def _count(pattern: re.Pattern[str], statements: Iterable[Statement]) -> int:
    return sum(len(pattern.findall("".join(statement.words))) for statement in statements)


def _naming(what: str, pattern: re.Pattern[str], statements: list[Statement]) -> list[str]:
    """Name each function in which one of these statements matches."""
    names = []
    for statement in statements:
        if statement.function and _count(pattern, [statement]):
            names.append(f"{what} in {statement.function.name}")
    return names
