# A twin of Qwen3-VL-MoE on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-qwen3-vl
model: tiny-random-qwen3-vl-moe
variants:
  cuda-tp2-ep2:  # with SGLang's custom all-reduce, and NCCL
    extends: cuda-graphs
    optional: true
    args: &ranks {tp-size: 2, ep-size: 2}
    expect: {settings: *ranks}
