# Runs the suites each night, and keeps their results on the branch `history`. While a suite does
# not pass, one issue says so. To turn it on, set the repository variable GRAPHGATE_NIGHTLY to true.
name: graphgate nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

env:
  PROJECT_DIR: . # the folder that holds registered/, configs/ and ci/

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
          fetch-depth: 0 # the tags tell which release of SGLang a checkout follows
          filter: blob:none
          persist-credentials: false
      - if: matrix.engine == 'cpu'
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: mkdir -p runs && bash "$PROJECT_DIR/ci/install" "$ENGINE" 2>&1 | tee "runs/$SUITE.log"
        shell: bash
        timeout-minutes: 25
      - name: Choose new requests, unless those of an earlier night still fail
        id: traffic
        run: echo "seed=$(python3 -P -m graphgate.cli.nightly seed)" >>"$GITHUB_OUTPUT"
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Run the suite
        env:
          SEED: ${{ steps.traffic.outputs.seed }}
        run: >-
          python3 -P -m graphgate run "$SUITE" --set "traffic.seed=$SEED"
          --deadline 145m --out "runs/$SUITE" 2>&1 | tee "runs/$SUITE.log"
        shell: bash
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: run-${{ matrix.suite }}
          path: runs
          overwrite: true

  keep:
    name: Keep the results, and update the issue
    needs: run
    if: >-
      !cancelled() && needs.run.result != 'skipped'
      && (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write # the branch `history`
      issues: write # the one issue
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: bash "$PROJECT_DIR/ci/install"
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: run-*
          merge-multiple: true
          path: runs
      - run: python3 -P -m graphgate.cli.nightly keep
        env:
          GH_TOKEN: ${{ github.token }}
      - if: always()
        id: announce
        run: python3 -P -m graphgate.cli.nightly announce
        env:
          GITHUB_TOKEN: ${{ github.token }}
          RUN_RESULT: ${{ needs.run.result }}
      - name: Open the issue without graphgate, if that could not be installed
        if: always() && steps.announce.outcome == 'failure'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          marker='<!-- graphgate nightly -->'
          open=$(gh api --paginate "repos/$GH_REPO/issues?creator=github-actions%5Bbot%5D" --jq '.[].body')
          if ! grep -qF "$marker" <<<"$open"; then
            gh issue create --title "graphgate nightly: the workflow is broken" \
              --body "$marker See $GITHUB_SERVER_URL/$GH_REPO/actions/runs/$GITHUB_RUN_ID"
          fi
      - uses: actions/upload-pages-artifact@7b1f4a764d45c48632c6b24a0339c27f5614fb0b # v4.0.0
        with:
          name: page-${{ github.run_attempt }}
          path: kept
    outputs:
      page: page-${{ github.run_attempt }}

  # This replaces the repository's GitHub Pages site, so it has a variable of its own.
  publish:
    name: Publish the page
    needs: keep
    if: ${{ !cancelled() && needs.keep.result == 'success' && vars.GRAPHGATE_PAGES == 'true' }}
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
