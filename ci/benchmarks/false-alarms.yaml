# Two healthy servers with real weights, whose rounding differs. Any fail is a false alarm:
#   graphgate run ci/benchmarks/false-alarms.yaml
model: HuggingFaceTB/SmolVLM-256M-Instruct
server:
  command: [python, -m, graphgate_cpu]
  args: {chunked-prefill-size: 128}
variants:
  float32: {}
  bfloat16: {args: {dtype: bfloat16}}
probes: [text, image, traffic]
