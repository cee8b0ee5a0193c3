"""Finds the parts of a change whose effect shows only on a GPU, even if their lines run on a CPU.

There all work is done in order and in float32, a Triton kernel has one configuration, and any name
can be imported from a GPU's libraries.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from graphgate.change.reach import keys
from graphgate.change.statements import Statement

LIBRARIES = (
    *("sgl_kernel", "sgl_fa3", "flashinfer", "deep_gemm", "deep_ep", "flash_mla"),
    *("cutlass", "quack", "tilelang", "humming"),
)

# Without one of these, some work may start before what it reads is ready.
_WAITS = re.compile(
    r"\.(wait_stream|wait_event|record_stream|synchronize|debug_barrier|gdc_wait)\("
    r"|\.(wait|record)\((\)|[\w.=]*stream)"
)
# With one of these, some work may run beside other work.
_OVERLAPS = re.compile(r"\.(stream|gdc_launch_dependents)\(")
_CAST = r"(\.to\(|\.astype\(|dtype=|\.cast\(.*,)(torch|tl)\."
# A change must not have fewer of these.
_GUARDS = (
    ("races", re.compile(r"\.atomic_\w+\(")),
    ("rounding", re.compile(rf"{_CAST}float(32|64)|\.float\(\)|precision=.ieee|allow_tf32=False")),
    ("rounding", re.compile(r"\.to\([\w.]*dtype[\w.]*\)|\.type_as\(")),  # a twin has only one type
    ("overflow", re.compile(r"\btl\.int64\b")),  # a twin's offsets all fit 32 bits
)
# Nor may it have more of these.
_RISKS = (
    ("races", _OVERLAPS),
    ("rounding", re.compile(rf"{_CAST}(b?float16|float8)|\.(half|bfloat16)\(\)|precision=.tf32")),
    ("overflow", re.compile(r"\.to\(tl\.int(8|16|32)\)")),
)
# Any edit of a statement with one of these has an effect that only a GPU's compiler gives it.
_FOR_THE_COMPILER = (
    ("the configurations", re.compile(r"triton\.(autotune|Config)\(")),
    ("the compiler's hints", re.compile(r"tl\.(multiple_of|max_contiguous|max_constancy)\(")),
    ("what load_jit compiles", re.compile(r"(?<!def)load_jit\(")),
)


def parts(removed: list[Statement], added: list[Statement]) -> list[str]:
    """Say what a CPU can't test of the statements that one file has lost and gained."""
    lost = _in_lasting_functions(removed, added)
    unseen = _named("races", _altered_waits(lost, added))
    unseen += _named("races", _reordered(removed, added))
    for what, guard in _GUARDS:
        if _count(guard, lost) > _count(guard, added):
            unseen += _named(what, _matching(guard, lost))
    for what, risk in _RISKS:
        if _count(risk, added) > _count(risk, removed):
            unseen += _named(what, _matching(risk, added))
    for what, pattern in _FOR_THE_COMPILER:
        unseen += _named(what, _matching(pattern, added))
    unseen += _new_names_of_libraries(removed, added)
    return list(dict.fromkeys(unseen))


def _altered_waits(lost: list[Statement], added: list[Statement]) -> list[Statement]:
    """Return the waits that are gone or are worded otherwise, as who waits for whom may differ."""
    written = Counter(statement.words for statement in added)
    altered = []
    for wait in _matching(_WAITS, lost):
        written[wait.words] -= 1
        if written[wait.words] < 0:
            altered.append(wait)
    return altered


def _reordered(removed: list[Statement], added: list[Statement]) -> list[Statement]:
    """Return the statements that have moved in their function, so that work may overlap more."""
    old_places = defaultdict(list)
    for statement in removed:
        old_places[keys.function_name(statement), statement.words].append(statement)
    moved = []
    for new in added:
        for old in old_places[keys.function_name(new), new.words]:
            is_in_control = _count(_WAITS, [new]) or _count(_OVERLAPS, [new])
            waits_less = _count(_WAITS, _before(new)) < _count(_WAITS, _before(old))
            overlaps_more = _count(_OVERLAPS, _before(new)) > _count(_OVERLAPS, _before(old))
            if is_in_control or waits_less or overlaps_more:
                moved.append(new)
    return moved


def _new_names_of_libraries(removed: list[Statement], added: list[Statement]) -> list[str]:
    """Name each library from which a new name is taken without a call that could refuse it."""
    old_words: set[str] = set()
    for statement in removed:
        old_words.update(statement.words)
    unseen = []
    for statement in added:
        words = set(statement.words)
        is_unproven = not statement.function or words & {"import", "hasattr", "getattr"}
        if is_unproven and not words <= old_words:
            unseen += [f"its use of {name}" for name in LIBRARIES if _takes_from(statement, name)]
    return unseen


def _takes_from(statement: Statement, library: str) -> bool:
    """Say whether a statement names a library itself, and not a module of SGLang's of that name."""
    words = statement.words
    if words[0] == "from":
        return words[1] == library
    pairs = itertools.pairwise(("", *words))
    return any(word == library and before != "." for before, word in pairs)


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


def _matching(pattern: re.Pattern[str], statements: list[Statement]) -> list[Statement]:
    return [statement for statement in statements if _count(pattern, [statement])]


def _named(what: str, statements: list[Statement]) -> list[str]:
    """Say that this is not checked in the function of each statement."""
    names = []
    for statement in statements:
        if statement.function:
            names.append(f"{what} in {statement.function.name}")
        else:
            names.append(f"{what} on line {statement.line}")
    return names
