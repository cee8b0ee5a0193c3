"""The markers with which a registered test declares itself.

SGLang's CI and graphgate both read the two markers from a file's syntax tree. They are repeated
here so that a test file need not import SGLang.
"""


def register_cuda_ci(*, est_time: float, stage: str, runner_config: str) -> None:
    """Marks a file as a GPU test. The arguments must be literals."""


def register_cpu_ci(*, est_time: float, suite: str) -> None:
    """Marks a file as a CPU test. The arguments must be literals."""
