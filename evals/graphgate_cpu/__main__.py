"""`python -m graphgate_cpu`: SGLang's own launcher, set up for a CPU and for loopback only."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from graphgate_cpu import PLATFORM, checkpoint

# The caller's flags come after these, and so win.
_DEFAULTS = [
    *("--device", "cpu", "--dtype", "float32"),
    *("--max-total-tokens", "8192", "--chunked-prefill-size", "512"),
    # SGLang's own choice holds back so much for activations that it can go below zero.
    *("--mem-fraction-static", "0.9"),
    "--sleep-on-idle",  # an idle rank would otherwise spin on a core that another needs
]


def _environment(folder: Path, ranks: int) -> dict[str, str]:
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
    share = max(1, len(cores) // ranks)
    bound = [",".join((cores * ranks)[rank * share :][:share]) for rank in range(ranks)]
    defaults = {"OMP_NUM_THREADS": str(share), "SGLANG_CPU_OMP_THREADS_BIND": "|".join(bound)}
    env = defaults | dict(os.environ)
    env |= {
        "SGLANG_PLATFORM": PLATFORM,
        "GLOO_SOCKET_IFNAME": "lo",
        "SGLANG_HOST_IP": "127.0.0.1",
        # Otherwise torch's rendezvous store listens on every interface, whatever --host says.
        "SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE": Path(tempfile.mkdtemp(), "store").as_uri(),
    }
    if checkpoint.is_smolvlm(folder):
        env |= {
            "SGLANG_EXTERNAL_MODEL_PACKAGE": "graphgate_cpu.models",
            "SGLANG_EXTERNAL_MM_PROCESSOR_PACKAGE": "graphgate_cpu.models",
            "SGLANG_EXTERNAL_MM_MODEL_ARCH": checkpoint.VISION_ARCHITECTURE,
        }
    env.pop("SGLANG_USE_CPU_ENGINE", None)
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # without cached bytecode, start-up takes 3x as long
    return env


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--model-path", required=True)
    parser.add_argument("--tp-size", "--tp", "--tensor-parallel-size", type=int, default=1)
    parser.add_argument("--dp-size", "--dp", "--data-parallel-size", type=int, default=1)
    known, rest = parser.parse_known_args()
    folder = checkpoint.local_folder(known.model_path, known.tp_size)
    command = [sys.executable, "-m", "sglang.launch_server", *_DEFAULTS]
    command += ["--model-path", str(folder), "--served-model-name", known.model_path]
    command += ["--tp-size", str(known.tp_size), "--dp-size", str(known.dp_size), *rest]
    os.execve(sys.executable, command, _environment(folder, known.tp_size * known.dp_size))


if __name__ == "__main__":
    main()
