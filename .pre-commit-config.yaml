# The tools are those of .venv, which `make lint` sets up, so they agree with CI.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        types: [python]
        pass_filenames: false
      - id: layers
        name: import layers
        entry: .venv/bin/lint-imports --no-cache --no-logo
        language: system
        types: [python]
        pass_filenames: false
