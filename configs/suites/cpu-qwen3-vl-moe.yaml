# A twin of Qwen3-VL-MoE on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-qwen3-vl
model: tiny-random-qwen3-vl-moe
