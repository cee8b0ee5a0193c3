"""Starts the fork server at once in a run with no suite, to import while the change is read."""

import contextlib
from pathlib import Path

from graphgate.engine import builds, packages, requirements
from graphgate.errors import InputError
from graphgate.launch.process import warm_up
from graphgate.plan.request import Request


def give(request: Request) -> None:
    """Start it with the packages that the user's checkout needs, if those are at hand.

    That is a guess. If a launch needs others, it starts another fork server.
    """
    if request.engine or not request.against:
        return
    with contextlib.suppress(InputError):  # the run itself says what is wrong
        repository = builds.checkout(Path(request.repo) if request.repo else None)
        if not repository:
            return
        required = requirements.of_package(repository.top / "python/sglang")
        wanted = packages.unmet(required, on_gpus=False).supplied
        if not wanted:
            warm_up(None)
            return
        folder = packages.place_of(wanted)
        if folder.exists():
            warm_up(folder)
