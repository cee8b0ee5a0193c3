"""`python -m graphgate_cpu`: SGLang's own launcher, set up for a CPU and for loopback only."""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
from pathlib import Path

from graphgate_cpu import (
    DECODER_REPLAY,
    DEEPSEEK,
    DP_ATTENTION,
    ENCODER_REPLAY,
    GRAPH,
    NEEDS,
    PLATFORM,
    checkpoint,
)

# The caller's flags come after these, and so win.
_DEFAULTS = [
    *("--device", "cpu", "--dtype", "float32"),
    *("--max-total-tokens", "8192", "--chunked-prefill-size", "512"),
    # SGLang's own choice holds back so much for activations that it can go below zero.
    *("--mem-fraction-static", "0.9"),
]
_GRAPH_DEFAULTS = ["--attention-backend", PLATFORM, "--disable-decode-cuda-graph"]
_DEEPSEEK_DEFAULTS = [
    *("--disable-prefill-cuda-graph", "--disable-decode-cuda-graph"),  # lose to a named backend
    *("--max-running-requests", "16"),  # each has a window's worth of the KV pool set aside
]
# SGLang's own switches from a GPU kernel to PyTorch, or to the one kernel that has a stand-in.
_DEEPSEEK_ENV = {
    "SGLANG_OPT_USE_TILELANG_MHC_PRE": "0",
    "SGLANG_OPT_USE_TILELANG_MHC_POST": "0",
    "SGLANG_OPT_FP8_WO_A_GEMM": "0",
    "SGLANG_OPT_FLASHMLA_SPARSE_PREFILL": "0",
}


def _needs(folder: Path, words: list[str]) -> list[str]:
    """Which groups of patches this launch needs. The flags stay SGLang's."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--cuda-graph-backend-prefill", default="disabled")
    parser.add_argument("--cuda-graph-config", type=json.loads, default={})
    parser.add_argument("--attn-dp-size", "--attention-data-parallel-size", type=int, default=1)
    parser.add_argument("--enable-dp-attention", action="store_true")
    parser.add_argument("--enable-decoder-swa-bounded-replay", action="store_true")
    parser.add_argument("--enable-encoder-swa-bounded-replay", action="store_true")
    flags = parser.parse_known_args(words)[0]
    prefill = flags.cuda_graph_config.get("prefill", {})
    needed = {
        GRAPH: prefill.get("backend", flags.cuda_graph_backend_prefill) != "disabled",
        DEEPSEEK: checkpoint.is_deepseek_v41(folder),
        DP_ATTENTION: flags.attn_dp_size > 1 or flags.enable_dp_attention,
        DECODER_REPLAY: flags.enable_decoder_swa_bounded_replay,
        ENCODER_REPLAY: flags.enable_encoder_swa_bounded_replay,
    }
    return [need for need in needed if needed[need]]


def _other_models() -> list[str]:
    """SGLang would spend a quarter of the start-up on importing these."""
    spec = importlib.util.find_spec("sglang")
    files = Path(spec.origin).parent.glob("srt/models/*.py") if spec and spec.origin else ()
    return [file.stem for file in files if file.stem != "deepseek_v4"]


def _environment(folder: Path, ranks: int, needs: list[str]) -> dict[str, str]:
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
    share = max(1, len(cores) // ranks)
    bound = [",".join((cores * ranks)[rank * share :][:share]) for rank in range(ranks)]
    threads = 1 if DEEPSEEK in needs else share  # so small a model only makes more of them spin
    defaults = {"OMP_NUM_THREADS": str(threads), "SGLANG_CPU_OMP_THREADS_BIND": "|".join(bound)}
    env = defaults | dict(os.environ)
    env |= {
        "SGLANG_PLATFORM": PLATFORM,
        NEEDS: " ".join(needs),
        "CUDA_VISIBLE_DEVICES": "",  # with a GPU in sight, SGLang would take its CUDA paths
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
    if DEEPSEEK in needs:
        env |= _DEEPSEEK_ENV | {"SGLANG_DISABLED_MODEL_ARCHS": ",".join(_other_models())}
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
    needs = _needs(folder, rest)
    # An idle rank would otherwise spin on a core that another needs. But under DP attention all
    # ranks step together, and one that is asleep would hold each request up for a second.
    if DP_ATTENTION not in needs:
        command += ["--sleep-on-idle"]
    if GRAPH in needs:
        command += _GRAPH_DEFAULTS
    if DEEPSEEK in needs:
        command += _DEEPSEEK_DEFAULTS
    command += ["--model-path", str(folder), "--served-model-name", known.model_path]
    command += ["--tp-size", str(known.tp_size), "--dp-size", str(known.dp_size), *rest]
    env = _environment(folder, known.tp_size * known.dp_size, needs)
    os.execve(sys.executable, command, env)


if __name__ == "__main__":
    main()
