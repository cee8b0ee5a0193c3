# Where registered tests run. A key is a test's `runner_config`; `cpu` takes register_cpu_ci's.
runners:
  4-gpu-gb300: {label: 4-gpu-gb300, limit_minutes: 60, gpus: true}
  cpu: {label: ubuntu-latest, limit_minutes: 60}
