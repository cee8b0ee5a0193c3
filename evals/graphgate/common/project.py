"""Where suites, presets and registered tests are found by name."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries these folders inside the package; in a checkout they sit beside the source root.
SHIPPED = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parents[1]
IN_SGLANG = "test/graphgate"  # where a project lives in a checkout, apart from SGLang's own tests


def roots(near: Path | None = None) -> list[Path]:
    """List the project around the working folder, the one around `near`, then graphgate's own."""
    starts = [Path.cwd()]
    if near:
        starts.append(near.absolute())
    return roots_from(*starts)


def roots_from(*starts: Path) -> list[Path]:
    """List the project around each of these paths, then graphgate's own, each once."""
    projects = []
    for start in starts:
        root = _enclosing(start)
        if root:
            projects.append(root)
    projects.append(SHIPPED)
    return list(dict.fromkeys(projects))


def own_root() -> Path:
    """Return the project around the working folder, or else that folder itself."""
    return _enclosing(Path.cwd()) or Path.cwd()


def _enclosing(start: Path) -> Path | None:
    """Return the nearest project at or above a path, counting one inside SGLang's checkout."""
    for folder in (start, *start.parents):
        top = folder.parent if folder.name == "test" else folder  # SGLang's bot works in test/
        for candidate in (top / IN_SGLANG, folder):
            if _is_project(candidate):
                return candidate
    return None


def _is_project(folder: Path) -> bool:
    marks = ("configs/suites", "configs/presets", "registered")
    return any((folder / mark).is_dir() for mark in marks)


def written_path(text: str, folder: Path) -> Path:
    """Return the path that a person means by `text` in this folder.

    It does without Path.expanduser, which raises on an unknown user.
    """
    return folder / os.path.expanduser(text)  # noqa: PTH111


def registered_file(name: str, suite: Path) -> Path | None:
    """Find a file under `registered/`, in the project or graphgate's own, or beside the suite."""
    folders = [root / "registered" for root in roots(suite)]
    folders.append(suite.parent)
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    return None


def named_suites(folders: list[Path] | None = None) -> dict[str, Path]:
    """Return the suites' files by name, of these projects or else of those that `roots` lists."""
    return yaml_files([root / "configs/suites" for root in folders or roots()])


def yaml_files(folders: list[Path]) -> dict[str, Path]:
    """Return the YAML files in these folders, by name. An earlier folder wins."""
    files = {}
    for folder in reversed(folders):
        for file in sorted([*folder.glob("*.yml"), *folder.glob("*.yaml")]):
            files[file.stem] = file
    return files
