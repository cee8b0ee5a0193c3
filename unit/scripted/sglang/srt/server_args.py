"""A few of SGLang 0.5.23's flags, with its types."""

import argparse
import json

FLAGS = {
    str: """model-path host api-key admin-api-key device dtype load-format speculative-algorithm
        reasoning-parser tool-call-parser moe-a2a-backend dsv4-attn-backend served-model-name
        chat-template config log-requests-target crash-dump-folder extra-file
        dist-init-addr encoder-urls disaggregation-mode""",
    int: """port tp-size dp-size ep-size pp-size attn-dp-size chunked-prefill-size context-length
        max-running-requests cuda-graph-max-bs-prefill cuda-graph-max-bs-decode
        cuda-graph-max-seq-len-prefill speculative-dspark-block-size page-size random-seed
        nccl-port nnodes node-rank base-gpu-id encoder-bootstrap-port
        disaggregation-bootstrap-port""",
    float: "mem-fraction-static",
    json.loads: "cuda-graph-config mm-process-config",
}
SWITCHES = """trust-remote-code enable-metrics enable-dp-lm-head disable-radix-cache
    enable-cache-report enable-encoder-swa-bounded-replay enable-mixed-chunk
    disable-flashinfer-autotune enable-two-batch-overlap encoder-only language-only"""


class ServerArgs:
    @staticmethod
    def add_cli_args(parser):
        for kind, names in FLAGS.items():
            for name in names.split():
                parser.add_argument(f"--{name}", type=kind)
        for name in SWITCHES.split():
            parser.add_argument(f"--{name}", action="store_true")
        parser.add_argument(
            "--cuda-graph-backend-prefill", choices=["breakable", "full", "disabled"]
        )
        parser.add_argument(
            "--cuda-graph-backend-decode", choices=["breakable", "full", "disabled"]
        )
        for name in ("header", "api-keys"):  # those of a gateway in front of it
            parser.add_argument(f"--{name}", nargs="+")
        parser.add_argument("--lora-paths", nargs="*")
        parser.add_argument("--cuda-graph-bs-prefill", type=int, nargs="+")
        parser.add_argument(
            "--enable-decoder-swa-bounded-replay", action=argparse.BooleanOptionalAction
        )
