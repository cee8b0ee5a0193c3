# Where registered tests run. A key is a test's `runner_config`; `cpu` takes register_cpu_ci's.
# `limit_minutes` is for the whole job. SGLang allows 20 for its install, and 60 for a test.
runners:
  4-gpu-gb300: {label: 4-gpu-gb300, limit_minutes: 90, gpus: true}
  2-gpu-gb300: {label: 2-gpu-gb300, limit_minutes: 90, gpus: true}
  1-gpu-large: {label: 1-gpu-h100, limit_minutes: 90, gpus: true}
  2-gpu-large: {label: 2-gpu-h100, limit_minutes: 90, gpus: true}
  cpu: {label: ubuntu-latest, limit_minutes: 90}
