model: org/model
preset: none
probes: all
server:
  command: [python, scripted/sglang/launch_server.py]
  env: {PYTHONPATH: scripted}
variants:
  base: {}
  cut:
    args: {chunked-prefill-size: 200}
evals:
  gsm8k: {data: math.jsonl, threshold: 0.5}
  mmmu_pro: {data: choice.jsonl, threshold: 0.5}
