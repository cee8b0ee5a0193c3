# Each night, runs what is too long for pr.yml: every variant of every shipped CPU suite on each
# supported release of SGLang, and the checks of the older releases.
# It is apart from nightly.yml, which `graphgate init --ci` copies into repositories that have no
# ci/sweep.py. To turn it on, set the repository variable GRAPHGATE_NIGHTLY to true.
name: graphgate nightly sweep

on:
  schedule:
    - cron: "47 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: graphgate-sweep

jobs:
  sweep:
    name: SGLang ${{ matrix.release }}
    if: vars.GRAPHGATE_NIGHTLY == 'true'
    strategy:
      fail-fast: false
      matrix:
        release: ["1.0.1", "0.5.23"]
    runs-on: ubuntu-latest
    timeout-minutes: 330
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - name: Install what video and split servers need
        run: sudo apt-get update -qq && sudo apt-get install -y -qq --no-install-recommends ffmpeg libibverbs1
      - run: bash ci/install cpu
        timeout-minutes: 25
      - name: Sweep, as root, which a network namespace needs
        env:
          RELEASE: ${{ matrix.release }}
        run: sudo env "PATH=$PATH" .venv/bin/python ci/sweep.py runs --release "$RELEASE"
        timeout-minutes: 290
      - name: Make the run folders readable
        if: failure()
        run: sudo chown -R "$USER" runs
      - if: failure()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: sweep-${{ matrix.release }}
          path: runs
          overwrite: true

  releases:
    name: The regressions, the parser and the twin on older releases
    if: vars.GRAPHGATE_NIGHTLY == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: .ci/run releases
