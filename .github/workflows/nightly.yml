# Runs the suites each night, keeps every result.json on the branch `history`, and publishes the
# page that `graphgate history` makes of them. docs/history.md says how to turn it on.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: graphgate-nightly

jobs:
  run:
    name: ${{ matrix.suite }}
    if: vars.GRAPHGATE_NIGHTLY == 'true'
    strategy:
      fail-fast: false
      matrix:
        include:
          - {suite: deepseek-v41-flash-gb300, runner: 4-gpu-gb300, engine: gpu}
          - {suite: cpu-deepseek-v41, runner: ubuntu-latest, engine: cpu}
          - {suite: cpu-deepseek-v41-matrix, runner: ubuntu-latest, engine: cpu}
          - {suite: cpu-qwen3-vl-matrix, runner: ubuntu-latest, engine: cpu}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    permissions:
      contents: read
    env:
      SUITE: ${{ matrix.suite }}
      ENGINE: ${{ matrix.engine }}
      SGLANG_IS_IN_CI: "true"
      SGLANG_JIT_DEEPGEMM_FAST_WARMUP: "true"
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - if: matrix.engine == 'cpu'
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: ci/install "$ENGINE"
        timeout-minutes: 25
      - name: Run the suite, with requests that no other night has sent
        run: python3 -m graphgate run "$SUITE" --set "traffic.seed=$(date -u +%Y%m%d)" --deadline 145m --out "runs/$SUITE"
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: run-${{ matrix.suite }}
          path: runs
          overwrite: true

  keep:
    name: Keep the results, and make the page
    needs: run
    if: ${{ !cancelled() && needs.run.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write # the branch `history`
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: ci/install
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: run-*
          merge-multiple: true
          path: runs
      - run: ci/keep-results runs kept "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_RUN_ID"
        env:
          GH_TOKEN: ${{ github.token }}
      - run: python3 -m graphgate history kept --out site && mv site/history.html site/index.html
      - uses: actions/upload-pages-artifact@7b1f4a764d45c48632c6b24a0339c27f5614fb0b # v4.0.0
        with:
          name: page-${{ github.run_attempt }}
          path: site
    outputs:
      page: page-${{ github.run_attempt }}

  publish:
    name: Publish the page
    needs: keep
    if: ${{ !cancelled() && needs.keep.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write # the page
      id-token: write # GitHub Pages asks for proof of where it comes from
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@d6db90164ac5ed86f2b6aed7e0febac5b3c0c03e # v4.0.5
        with:
          artifact_name: ${{ needs.keep.outputs.page }}
