"""What the environment says about where this runs."""

import os

# SGLang's bot gives a file a step of 60 minutes. The rest is for stopping and for the report.
STEP_DEADLINE_SECONDS = 55 * 60


def switch(*names: str) -> bool:
    """Say whether any of these environment variables is switched on."""
    return any(os.environ.get(name, "").lower() in ("1", "true", "yes") for name in names)


def is_in_ci() -> bool:
    """Say whether this is a runner that is meant to have the GPUs, and to have them to itself."""
    return switch("GRAPHGATE_REQUIRE_GPUS", "SGLANG_IS_IN_CI")
