"""`python -m graphgate_cpu`: SGLang's own launcher, set up for a CPU and for loopback only."""

import argparse
import ctypes
import gc
import importlib.util
import json
import os
import re
import runpy
import sys
import tempfile
from pathlib import Path

from graphgate.twins import families
from graphgate.twins.twin import Twin
from graphgate_cpu import (
    ARCHITECTURE,
    DECODE_GRAPH,
    DECODE_ROLE,
    DECODER_REPLAY,
    DEEPSEEK,
    DP_ATTENTION,
    ENCODER_REPLAY,
    GRAPH,
    KV_TRANSFER,
    LINEAR_ATTENTION,
    LORA,
    NEEDS,
    PLATFORM,
    SINKS,
    SPECULATION,
    TAPS,
    TAPS_FOLDER,
    TRITON,
    checkpoint,
)
from graphgate_cpu.preload import ON_IMPORT

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# The caller's flags come after these, and so win.
_DEFAULTS = [
    *("--device", "cpu", "--dtype", "float32"),
    *("--max-total-tokens", "8192", "--chunked-prefill-size", "512"),
    # SGLang's own choice holds back so much for activations that it can go below zero.
    *("--mem-fraction-static", "0.9"),
]
_NO_GRAPHS = ["--disable-prefill-cuda-graph", "--disable-decode-cuda-graph"]  # unless one is named
_FLAGS = {
    GRAPH: ["--attention-backend", PLATFORM, *_NO_GRAPHS],
    DECODE_GRAPH: ["--attention-backend", "triton"],  # `torch_native` has none of these three
    # By default, the tree of n-grams takes 1.7 GB before it holds any.
    SPECULATION: ["--attention-backend", "triton", "--speculative-ngram-capacity", "200000"],
    # For gpt-oss, SGLang would lay the experts out for a library of GPU kernels.
    SINKS: ["--attention-backend", "triton", "--moe-runner-backend", "triton"],
    TRITON: ["--triton-attention-num-kv-splits", "2", *_NO_GRAPHS],
    LINEAR_ATTENTION: ["--max-mamba-cache-size", "64"],  # or it is sized from all free memory
    DECODE_ROLE: ["--disaggregation-decode-retraction-backup", "cpu_tensor"],  # or it asks for CUDA
    LORA: ["--lora-backend", "torch_native"],
    # Each running request has a window's worth of the KV pool set aside.
    DEEPSEEK: ["--max-running-requests", "16", *_NO_GRAPHS],
}
_ENV = {
    KV_TRANSFER: {
        "MC_FORCE_TCP": "1",
        "MOONCAKE_PROTOCOL": "tcp",
        "MC_TCP_BIND_ADDRESS": "127.0.0.1",
    },
    LINEAR_ATTENTION: {"SGLANG_MAMBA_CONV_DTYPE": "float32"},  # whatever --dtype says, it is not
    SPECULATION: {"SGLANG_NATIVE_MOVE_KV_CACHE": "1"},  # in the interpreter, half of each step
    # SGLang's own switches from a GPU kernel to PyTorch, or to the one kernel that has a stand-in.
    DEEPSEEK: {
        "SGLANG_OPT_USE_TILELANG_MHC_PRE": "0",
        "SGLANG_OPT_USE_TILELANG_MHC_POST": "0",
        "SGLANG_OPT_FP8_WO_A_GEMM": "0",
        "SGLANG_OPT_FLASHMLA_SPARSE_PREFILL": "0",
    },
}


def _needs(folder: Path, words: list[str]) -> list[str]:
    """Which groups of patches this launch needs. The flags stay SGLang's."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--cuda-graph-backend-prefill", default="disabled")
    parser.add_argument("--cuda-graph-backend-decode", default="disabled")
    parser.add_argument("--cuda-graph-config", type=json.loads, default={})
    parser.add_argument("--attn-dp-size", "--attention-data-parallel-size", type=int, default=1)
    parser.add_argument("--enable-dp-attention", action="store_true")
    parser.add_argument("--enable-decoder-swa-bounded-replay", action="store_true")
    parser.add_argument("--enable-encoder-swa-bounded-replay", action="store_true")
    parser.add_argument("--attention-backend")
    parser.add_argument("--speculative-algorithm")
    parser.add_argument("--disaggregation-mode", default="null")
    parser.add_argument("--lora-paths", nargs="*")
    parser.add_argument("--enable-lora", action="store_true")
    flags = parser.parse_known_args(words)[0]
    graphs = {}
    for phase in ("prefill", "decode"):
        named = getattr(flags, f"cuda_graph_backend_{phase}")
        graphs[phase] = flags.cuda_graph_config.get(phase, {}).get("backend", named) != "disabled"
    is_linear = '"linear_attention"' in (folder / "config.json").read_text()
    has_sinks = checkpoint.has_attention_sinks(folder)
    implies_triton = is_linear or has_sinks or graphs["decode"] or flags.speculative_algorithm
    needed = {
        GRAPH: any(graphs.values()),
        DECODE_GRAPH: graphs["decode"],
        SPECULATION: flags.speculative_algorithm,
        SINKS: has_sinks,
        TRITON: flags.attention_backend == "triton" or implies_triton,
        LINEAR_ATTENTION: is_linear,
        DEEPSEEK: checkpoint.is_deepseek_v41(folder),
        DP_ATTENTION: flags.attn_dp_size > 1 or flags.enable_dp_attention,
        DECODER_REPLAY: flags.enable_decoder_swa_bounded_replay,
        KV_TRANSFER: flags.disaggregation_mode != "null",
        DECODE_ROLE: flags.disaggregation_mode == "decode",
        LORA: flags.enable_lora or flags.lora_paths,
        TAPS: os.environ.get(TAPS_FOLDER),
        ENCODER_REPLAY: flags.enable_encoder_swa_bounded_replay,
    }
    return [need for need in needed if needed[need]]


def _other_models(architecture: str) -> list[str]:
    """SGLang would spend a quarter of the start-up on importing these."""
    spec = importlib.util.find_spec("sglang")
    files = Path(spec.origin).parent.glob("srt/models/*.py") if spec and spec.origin else ()
    defines = re.compile(rf"^class {re.escape(architecture)}\b".encode(), re.MULTILINE)
    is_ours = {file.stem: bool(defines.search(file.read_bytes())) for file in files}
    return [name for name in is_ours if not is_ours[name]] if any(is_ours.values()) else []


def _environment(folder: Path, ranks: int, needs: list[str], *, is_tiny: bool) -> dict[str, str]:
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
    share = max(1, len(cores) // ranks)
    bound = [",".join((cores * ranks)[rank * share :][:share]) for rank in range(ranks)]
    threads = 1 if is_tiny else share  # so small a model only makes more of them spin
    env = {"OMP_NUM_THREADS": str(threads), "SGLANG_CPU_OMP_THREADS_BIND": "|".join(bound)}
    env = {name: value for name, value in env.items() if name not in os.environ} | ON_IMPORT
    for need in needs:
        env |= _ENV.get(need, {})
    env |= {
        "SGLANG_PLATFORM": PLATFORM,
        NEEDS: " ".join(needs),
        "GLOO_SOCKET_IFNAME": "lo",
        "SGLANG_HOST_IP": "127.0.0.1",
    }
    family = families.of(checkpoint.config(folder).get("model_type", ""))
    if checkpoint.is_smolvlm(folder):
        env |= {
            "SGLANG_EXTERNAL_MODEL_PACKAGE": "graphgate_cpu.models",
            "SGLANG_EXTERNAL_MM_PROCESSOR_PACKAGE": "graphgate_cpu.models",
            "SGLANG_EXTERNAL_MM_MODEL_ARCH": checkpoint.VISION_ARCHITECTURE,
        }
    elif is_tiny and not family.uses_other_models:
        name = family.served_as or checkpoint.architecture(folder)
        env |= {ARCHITECTURE: name, "SGLANG_DISABLED_MODEL_ARCHS": ",".join(_other_models(name))}
    return env


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--model-path", required=True)
    parser.add_argument("--tp-size", "--tp", "--tensor-parallel-size", type=int, default=1)
    parser.add_argument("--dp-size", "--dp", "--data-parallel-size", type=int, default=1)
    parser.add_argument("--pp-size", "--pipeline-parallel-size", type=int, default=1)
    known, rest = parser.parse_known_args()
    folder = checkpoint.local_folder(known.model_path, known.tp_size)
    needs, is_tiny, words = (
        _needs(folder, rest),
        bool(Twin.named(known.model_path)),
        list(_DEFAULTS),
    )
    for need in needs:
        words += _FLAGS.get(need, [])
    # An idle rank would otherwise spin on a core that another needs. But under DP attention all
    # ranks step together, and one that is asleep would hold each request up for a second.
    if DP_ATTENTION not in needs:
        words += ["--sleep-on-idle"]
    if is_tiny:
        words += ["--skip-server-warmup"]  # it only sleeps, and graphgate's first request does it
    if is_tiny and DEEPSEEK not in needs and checkpoint.config(folder).get("vision_config"):
        words += ["--enable-multimodal"]  # or SGLang drops some families' images, with no error
    if is_tiny and DEEPSEEK not in needs and TRITON not in needs:
        words += ["--disable-hybrid-swa-memory"]  # torch_native reads the wrong slots of that pool
    words += ["--model-path", str(folder), "--served-model-name", known.model_path]
    words += ["--tp-size", str(known.tp_size), "--dp-size", str(known.dp_size)]
    words += ["--pp-size", str(known.pp_size), *rest]
    ranks = known.tp_size * known.dp_size * known.pp_size
    os.environ.update(_environment(folder, ranks, needs, is_tiny=is_tiny))
    if "--dist-init-addr" not in rest:
        # Otherwise torch's rendezvous store listens on every interface, whatever --host says.
        store = Path(tempfile.mkdtemp(), "store")
        os.environ["SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE"] = store.as_uri()
    if is_tiny and not re.search("compile|piecewise", " ".join(rest)):
        os.environ["TORCHDYNAMO_DISABLE"] = "1"  # or the first request waits for a C++ compiler
    _serve(words)


def _serve(words: list[str]) -> None:
    """In this process, which may have been forked with torch imported already."""
    for name in ("SGLANG_USE_CPU_ENGINE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    sys.dont_write_bytecode = False  # without cached bytecode, start-up takes three times as long
    gc.set_threshold(100_000)  # imports make many objects, and little garbage
    os.register_at_fork(before=gc.freeze)  # or each of a worker's collections walks all of those
    for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):  # or each tensor faults its pages in anew
        ctypes.CDLL(None).mallopt(option, 32 << 20)
    torch, threads = importlib.import_module("torch"), int(os.environ["OMP_NUM_THREADS"])
    if torch.get_num_threads() != threads:  # only in the workers: its pool does not survive a fork
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(threads))
    sys.argv[1:] = words
    runpy.run_module("sglang.launch_server", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
