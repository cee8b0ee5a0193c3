"""Where suites, presets and registered tests are found by name."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries these folders inside the package; in a checkout they sit beside the source root.
SHIPPED = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parents[1]
IN_SGLANG = "test/graphgate"  # where a project lives in a checkout, apart from SGLang's own tests


def roots(near: Path | None = None) -> list[Path]:
    """The project around the working folder, the one around `near`, then graphgate's own."""
    return roots_from(Path.cwd(), *([near.absolute()] if near else []))


def roots_from(*starts: Path) -> list[Path]:
    found = [root for start in starts if (root := _enclosing(start))]
    return list(dict.fromkeys([*found, SHIPPED]))


def own_root() -> Path:
    """The project around the working folder, or else that folder itself."""
    return _enclosing(Path.cwd()) or Path.cwd()


def _enclosing(start: Path) -> Path | None:
    marks = ("configs/suites", "configs/presets", "registered")
    folders = []
    for folder in (start, *start.parents):
        top = folder.parent if folder.name == "test" else folder  # SGLang's bot works in test/
        folders += [top / IN_SGLANG, folder]
    return next((f for f in folders if any((f / mark).is_dir() for mark in marks)), None)


def written_path(text: str, folder: Path) -> Path:
    """A path as a person wrote it in this folder. Path.expanduser raises on an unknown user."""
    return folder / os.path.expanduser(text)  # noqa: PTH111


def registered_file(name: str, suite: Path) -> Path | None:
    """A path under `registered/`, in the project or in graphgate's own, or beside the suite."""
    folders = [*(root / "registered" for root in roots(suite)), suite.parent]
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def named_suites(folders: list[Path] | None = None) -> dict[str, Path]:
    return yaml_files([root / "configs/suites" for root in folders or roots()])


def yaml_files(folders: list[Path]) -> dict[str, Path]:
    """The YAML files in these folders, by name. An earlier folder wins."""
    files = {}
    for folder in reversed(folders):
        for file in sorted([*folder.glob("*.yml"), *folder.glob("*.yaml")]):
            files[file.stem] = file
    return files
