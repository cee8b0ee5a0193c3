# Runs all of our tests, as parallel jobs. The Makefile says what each target does, and sweep.yml
# runs the shipped CPU suites each night.
name: PR

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: pr-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: "Lint, types and preflight", targets: lint check}
          - {name: Unit tests, targets: data unit}
          - {name: Twins on real SGLang, targets: data real}
          - {name: "Slurm, split servers and LoRA", targets: slurm cluster}
          - {name: "SmolVLM, V4.1, installing, and the workflow from a wheel", targets: long}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - name: Make room, as a runner promises only 14 GB, and our packages take 7.5
        run: sudo rm -rf /usr/local/lib/android
      - name: Test, as root, without which Ubuntu allows no network or mount namespace
        env:
          TARGETS: ${{ matrix.targets }}
        run: xargs sudo env "PATH=$PATH" .ci/run <<<"$TARGETS"
