# For blind_spots.py: faults that need no baseline to be seen, on real SGLang on a CPU.
model: HuggingFaceTB/SmolVLM-256M-Instruct
server:
  command: [python, -m, graphgate_cpu]
variants:
  bgr:
    env: {PYTHONPATH: ../../unit/planted, GRAPHGATE_FAULT: bgr}
  jpeg: {extends: bgr, env: {GRAPHGATE_FAULT: jpeg}}
  mixed-batch: {extends: bgr, env: {GRAPHGATE_FAULT: mixed-batch}}
  crowd: {extends: bgr, env: {GRAPHGATE_FAULT: crowd}}
  decode: {extends: bgr, env: {GRAPHGATE_FAULT: decode}}
