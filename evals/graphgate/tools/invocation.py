"""The words with which a run can be made again."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from graphgate.common import ci, project, secrets
from graphgate.common.git import Repository
from graphgate.store.records import Invocation
from graphgate.suite.load import Suite


def of(suite: Suite, options: Mapping[str, object], overrides: Sequence[str] = ()) -> Invocation:
    """`options` are those of `graphgate run`. The words work from the repository's root."""
    here, repository = Path.cwd(), Repository.around(Path.cwd())
    top = repository.top if repository else here

    def portable(path: Path) -> str:
        """A runner's paths mean nothing elsewhere. Anyone else may paste it where they stand."""
        path = Path(os.path.normpath(path.expanduser().absolute()))
        is_relative = path.is_relative_to(top) and (here == top or ci.is_in_ci())
        return str(path.relative_to(top) if is_relative else path)

    words: list[str] = []
    for flag, value in options.items():
        for each in value if isinstance(value, list) else [value]:
            if each is True:
                words.append(flag)
            elif each:
                words += [flag, portable(each) if isinstance(each, Path) else str(each)]
    named = project.yaml_files([root / "configs/suites" for root in project.roots_from(top)])
    is_name = named.get(suite.name) == suite.path and not (top / suite.name).is_file()
    return Invocation(
        suite=suite.name if is_name else portable(suite.path),
        options=[secrets.hide(word) for word in words],
        overrides=[secrets.hide(override) for override in overrides],
    )


def ref(written: str | Path | None) -> str | Path | None:
    """A REF that is a folder is a path like any other."""
    return Path(written) if written and os.path.isdir(written) else written  # noqa: PTH112
