# A twin of Qwen2.5-VL on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-twin
model: tiny-random-qwen2-5-vl
