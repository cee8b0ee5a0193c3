# The Qwen3-VL twin under pairs of flags, for the nightly. See docs/reference/suites.md.
extends: cpu-qwen3-vl
server:
  args: {cuda-graph-bs-prefill: [32, 64, 128, 256, 512]}
matrix:
  cuda-graph-backend-prefill: [disabled, breakable]
  chunked-prefill-size: [null, 128]
  page-size: [null, 16]
  disable-radix-cache: [null, true]
  SGLANG_TEST_RETRACT: [null, 1]
  tp-size: [null, 2]
