"""`python -m graphgate_cpu`: SGLang's own launcher, set up for a CPU and for loopback only."""

import argparse
import ctypes
import gc
import importlib
import os
import runpy
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing import spawn

from graphgate.engine import flags
from graphgate.engine.settings import Settings
from graphgate.twins import devices, schemes
from graphgate.twins.twin import Twin
from graphgate_cpu import NO_VERDICT, checkpoint, combining, features
from graphgate_cpu.feature import Feature, Launch

_M_TRIM_THRESHOLD = -1  # two options of glibc's `mallopt`
_M_MMAP_THRESHOLD = -3
_KEPT_BYTES = 32 << 20


@dataclass(frozen=True)
class Setup:
    """What SGLang is started with."""

    features: list[Feature]
    words: list[str]
    env: dict[str, str]


def main() -> None:
    """Serve the model that the command line names."""
    try:
        setup = set_up(sys.argv[1:], os.environ)
    except combining.ConflictError as error:
        print(f"graphgate_cpu: error: {error}", file=sys.stderr)
        sys.exit(NO_VERDICT)
    os.environ.update(setup.env)
    _serve(setup.words)


def set_up(words: list[str], env: Mapping[str, str]) -> Setup:
    """Choose the features for a command line, and work out what SGLang gets.

    This must not import torch or SGLang, which read some of the variables as they are imported.
    """
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--model-path", required=True)
    named, callers_words = parser.parse_known_args(words)
    settings = Settings.of_command(callers_words, env)
    folder = checkpoint.local_folder(named.model_path, settings.size("tp-size"))
    if devices.shown_to(Twin.named(named.model_path), settings) == devices.CPU:
        folder = schemes.dequantised(folder)  # a CPU has none of the kernels for quantised weights
    launch = Launch(named.model_path, folder, settings)

    chosen = combining.chosen_for(launch, features.discover())
    our_words = ["--model-path", str(folder)]
    for flag, value in combining.flags_of(chosen, launch).items():
        our_words += flags.words(flag, value)
    our_env = combining.env_of(chosen, launch) | features.as_variable(chosen)
    return Setup(chosen, our_words + callers_words, our_env)  # the caller's come last, and so win


def _serve(words: list[str]) -> None:
    """Run SGLang's launcher in this process, which may have been forked with torch imported."""
    for name in ("SGLANG_USE_CPU_ENGINE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    sys.dont_write_bytecode = False  # without cached bytecode, start-up takes three times as long
    gc.set_threshold(100_000)  # imports make many objects, and little garbage
    os.register_at_fork(before=gc.freeze)  # or each of a worker's collections walks all of those
    for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):  # or each tensor faults its pages in anew
        ctypes.CDLL(None).mallopt(option, _KEPT_BYTES)
    torch = importlib.import_module("torch")
    threads = int(os.environ["OMP_NUM_THREADS"])
    if torch.get_num_threads() != threads:  # only in the workers: its pool does not survive a fork
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(threads))
    _prepare()
    sys.argv[1:] = words
    runpy.run_module("sglang.launch_server", run_name="__main__", alter_sys=True)


def _prepare() -> None:
    """Let each feature prepare this process, and do the same in each process that it spawns."""
    for feature in features.of_this_server():
        if feature.prepare:
            feature.prepare()
    describe = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: describe(name) | {__name__: _Prepared()}


class _Prepared:
    """Prepares the process that unpickles it. A spawned one does so before it imports SGLang."""

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        return _prepare, ()
