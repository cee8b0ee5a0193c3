self-hosted-runner:
  labels: [4-gpu-gb300]
