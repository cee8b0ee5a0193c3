# For paired_gate.py: SmolVLM on real SGLang on a CPU, with no threshold and no tolerance.
model: HuggingFaceTB/SmolVLM-256M-Instruct
server:
  command: [python, -m, graphgate_cpu]
variants:
  baseline: {}
  embeddings-60:
    env: {PYTHONPATH: ../../unit/planted, GRAPHGATE_FAULT: embeddings-60}
  image-rows-60: {extends: embeddings-60, env: {GRAPHGATE_FAULT: image-rows-60}}
  bfloat16: {args: {dtype: bfloat16}}
  int8: {extends: embeddings-60, env: {GRAPHGATE_FAULT: int8}}
  repeat: {}
probes: none
evals:
  quick: {benchmark: drawn, scoring: likelihood, concurrency: 4}
