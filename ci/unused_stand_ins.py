"""Lists the stand-ins for compiled operators that no server has called. Those are to be deleted.

    python ci/unused_stand_ins.py FOLDER...

It reads the servers' logs under these folders, such as those of ci/sweep.py and of
ci/benchmarks/architectures.py, and exits 1 if it lists any.
"""

import enum
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from graphgate_cpu.gpu import table


def called_under(folders: Iterable[Path]) -> set[str]:
    """Return the names of the stand-ins that the logs under some folders tell of."""
    first_call = re.compile(re.escape(table.FIRST_CALL) + r"([\w.]+)")
    names: set[str] = set()
    for folder in folders:
        for log in folder.rglob("*.log"):
            names.update(first_call.findall(log.read_text(errors="replace")))
    return names


def unused(called: Iterable[str]) -> list[str]:
    """Name the stand-ins that compute something, and were called under none of their names."""
    entries = table.entries()
    used = [entries[name] for name in called if name in entries]
    names = []
    for name, stand_in in entries.items():
        is_code = callable(stand_in) and not isinstance(stand_in, enum.EnumType)
        if is_code and not stand_in.__module__.endswith("settings") and stand_in not in used:
            names.append(name)
    return names


if __name__ == "__main__":
    listed = unused(called_under(map(Path, sys.argv[1:])))
    print("\n".join(listed) or "Every stand-in was called.")
    sys.exit(bool(listed))
