"""A variant's record as text. It has only what differs from the record that it is `like`.

    sglang 1.0.1
    like cpu-qwen3-vl/eager

    srt/managers/req.py
      Req.reset_for_retract skips 4-6@3fa21 12@77de0
      Req.finished
      Req.set_latency not called
      - 91bc4 0a77e
    srt/managers/mm_utils.py unused

A function that stands alone ran in full. The line after `-` has the keys of the file's other
functions, which were not called.
"""

import functools
from dataclasses import dataclass

from graphgate.change.reach import keys
from graphgate.change.reach.record import (
    UNUSED,
    Candidate,
    FileReach,
    Skip,
    Skips,
    VariantReach,
)

_COMMENT = "# What this variant runs of SGLang. See docs/reference/changed-lines.md in graphgate."
_INDENT = "  "
_UNUSED = "unused"
_NOT_CALLED = "not called"
_SKIPS = "skips"
_OTHERS = "-"


@dataclass(frozen=True)
class Header:
    """The first lines of a record's text."""

    sglang: str
    like: Candidate | None


def write(reach: VariantReach, like: Candidate | None, base: dict[str, FileReach]) -> str:
    """Write a record. `base` has the files of the one that it is like, and is empty if none."""
    lines = [_COMMENT, f"sglang {reach.sglang}"]
    if like:
        lines.append(f"like {like}")
    lines.append("")
    for name in sorted(reach.files | base):
        file = reach.files.get(name, UNUSED)
        if file.calls:
            differences = _differences(file, base.get(name, UNUSED))
            if differences:
                lines.append(name)
            for line in differences:
                lines.append(_INDENT + line)
        elif base.get(name) != UNUSED:
            lines.append(f"{name} {_UNUSED}")
    return "\n".join(lines) + "\n"


def _differences(file: FileReach, base: FileReach) -> list[str]:
    """Write a line for each function that ran unlike in the base."""
    lines = []
    named = set(base.defined)
    for name in sorted(file.calls | base.calls):
        named.add(keys.function_key(name))
        if name not in file.calls:
            lines.append(f"{name} {_NOT_CALLED}")
        elif file.calls[name] != base.calls.get(name):
            lines.append(_call_line(name, file.calls[name]))
    others = sorted(file.defined - named)
    if others:
        lines.append(" ".join([_OTHERS, *others]))
    return lines


def _call_line(name: str, skips: Skips) -> str:
    if not skips:
        return name
    words = [name, _SKIPS]
    for skip in skips:
        if skip.first == skip.last:
            words.append(f"{skip.first}@{skip.key}")
        else:
            words.append(f"{skip.first}-{skip.last}@{skip.key}")
    return " ".join(words)


def read_header(text: str) -> Header:
    """Read the lines before the first empty one."""
    fields = {}
    for line in text.partition("\n\n")[0].splitlines():
        field, _, value = line.partition(" ")
        fields[field] = value
    like = None
    if "like" in fields:
        like = Candidate(*fields["like"].split("/"))
    return Header(fields["sglang"], like)


def read_files(text: str, base: dict[str, FileReach]) -> dict[str, FileReach]:
    """Read a record's files, on top of the files of the record that it is like."""
    files = dict(base)
    sections: dict[str, list[str]] = {}
    section: list[str] = []
    for line in text.partition("\n\n")[2].splitlines():
        if line.startswith(_INDENT):
            section.append(line.strip())
        elif line.endswith(f" {_UNUSED}"):
            files[line.removesuffix(f" {_UNUSED}")] = UNUSED
        else:
            section = sections.setdefault(line, [])
    for name, lines in sections.items():
        files[name] = _read_file(lines, base.get(name, UNUSED))
    return files


def _read_file(lines: list[str], base: FileReach) -> FileReach:
    calls = dict(base.calls)
    defined = set(base.defined)
    for line in lines:
        name, _, rest = line.partition(" ")
        if name == _OTHERS:
            defined.update(rest.split())
            continue
        defined.add(keys.function_key(name))
        if rest == _NOT_CALLED:
            calls.pop(name, None)  # the base may have been recorded again since
        else:
            calls[name] = _read_skips(rest.removeprefix(_SKIPS))
    return FileReach(calls, frozenset(defined))


@functools.cache  # most variants skip the same parts
def _read_skips(text: str) -> Skips:
    """Read words such as `4-6@3fa21`."""
    skips = []
    for word in text.split():
        lines, _, key = word.partition("@")
        first, _, last = lines.partition("-")
        skips.append(Skip(int(first), int(last or first), key))
    return tuple(skips)
