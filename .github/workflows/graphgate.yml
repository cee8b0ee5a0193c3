# Answers `/rerun-test` on a pull request with graphgate's verdict. The jobs that hold a write token
# run only the default branch's code; those that run the pull request's code hold none.
name: graphgate

on:
  # A comment is the whole point. The first job checks its author before anything else runs.
  issue_comment: # zizmor: ignore[dangerous-triggers]
    types: [created]

permissions: {}

env:
  PROJECT_DIR: . # the folder that holds registered/, configs/ and ci/

jobs:
  react:
    name: Show that the command was seen
    if: >-
      github.event.issue.pull_request &&
      (startsWith(github.event.comment.body, '/rerun-test') ||
      startsWith(github.event.comment.body, '/rerun-group'))
    runs-on: ubuntu-latest
    timeout-minutes: 2
    permissions:
      pull-requests: write # the reaction
    steps:
      - continue-on-error: true
        run: >-
          curl --silent --fail --header "Authorization: Bearer $GITHUB_TOKEN"
          --data '{"content": "eyes"}'
          "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/comments/$COMMENT_ID/reactions"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          COMMENT_ID: ${{ github.event.comment.id }}

  select:
    name: Check the commenter, and select the jobs
    if: >-
      github.event.issue.pull_request &&
      (startsWith(github.event.comment.body, '/rerun-test') ||
      startsWith(github.event.comment.body, '/rerun-group'))
    runs-on: ubuntu-latest
    timeout-minutes: 75 # enough to wait out the hourly rate limit
    permissions:
      contents: read
      pull-requests: read # the head commit and the changed files
    outputs:
      commit: ${{ steps.authorize.outputs.commit }}
      base: ${{ steps.authorize.outputs.base }}
      answer: ${{ steps.select.outputs.answer }}
      selected: ${{ steps.select.outputs.selected }}
      matrix: ${{ steps.select.outputs.matrix }}
      cpu_runner: ${{ steps.select.outputs.cpu_runner }}
      cpu_limit: ${{ steps.select.outputs.cpu_limit }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: bash "$PROJECT_DIR/ci/install"
      - id: authorize
        run: python3 -P -m graphgate.rerun.bot authorize
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Fetch the pull request, to be read as data
        if: steps.authorize.outputs.commit
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ steps.authorize.outputs.commit }}
          path: pr
          persist-credentials: false
      - id: select
        run: python3 -P -m graphgate.rerun.bot select
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: request
          path: bot/request.json
          overwrite: true

  announce:
    name: Say what will run
    needs: select
    if: needs.select.outputs.answer == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 75 # enough to wait out the hourly rate limit
    permissions:
      contents: read
      pull-requests: write # the reply
      statuses: write # the verdict on the head commit
      checks: write # the same, where it may be neutral
    outputs:
      digest: ${{ steps.announce.outputs.digest }}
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
          name: request
          path: bot
      - id: announce
        run: python3 -P -m graphgate.rerun.bot announce
        env:
          GITHUB_TOKEN: ${{ github.token }}

  preflight:
    name: Checks, CPU regressions and the rehearsal on twins
    needs: [select, announce]
    if: needs.select.outputs.selected == 'true'
    runs-on: ${{ needs.select.outputs.cpu_runner }}
    timeout-minutes: ${{ fromJSON(needs.select.outputs.cpu_limit) }}
    permissions:
      contents: read
    env: # a rehearsal downloads the evals' questions
      HF_HUB_DOWNLOAD_TIMEOUT: "300"
      HF_HUB_ETAG_TIMEOUT: "300"
    steps:
      - id: start # the deadline counts from here
        run: echo "time=$(date +%s)" >>"$GITHUB_OUTPUT"
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ needs.select.outputs.commit }}
          persist-credentials: false
      - if: needs.select.outputs.base
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ needs.select.outputs.base }}
          path: merge-base
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: bash "$PROJECT_DIR/ci/install" cpu
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: request
          path: bot
      - run: python3 -P -m graphgate.rerun.bot preflight
        env:
          JOB_STARTED: ${{ steps.start.outputs.time }}
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: shard-preflight
          path: shards
          overwrite: true

  test:
    name: Job ${{ matrix.job.index }} on ${{ matrix.job.runner }}
    needs: [select, preflight]
    if: needs.select.outputs.matrix != '[]'
    strategy:
      fail-fast: false
      matrix:
        job: ${{ fromJSON(needs.select.outputs.matrix) }}
    runs-on: ${{ matrix.job.runner }}
    timeout-minutes: ${{ matrix.job.limit }}
    permissions:
      contents: read
    env: # as in SGLang's own GPU jobs, under which the estimates were made
      SGLANG_IS_IN_CI: "true"
      SGLANG_ENABLE_ASYNC_ASSERT: "true"
      SGLANG_JIT_DEEPGEMM_FAST_WARMUP: "true"
      NCCL_NVLS_ENABLE: "0"
      HF_HUB_DOWNLOAD_TIMEOUT: "300"
      HF_HUB_ETAG_TIMEOUT: "300"
    steps:
      - id: start # the deadline counts from here
        run: echo "time=$(date +%s)" >>"$GITHUB_OUTPUT"
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ needs.select.outputs.commit }}
          persist-credentials: false
      - if: needs.select.outputs.base
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ needs.select.outputs.base }}
          path: merge-base
          persist-credentials: false
      - if: ${{ !matrix.job.gpus }}
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: bash "$PROJECT_DIR/ci/install" "$ENGINE"
        env:
          ENGINE: ${{ matrix.job.gpus && 'gpu' || 'cpu' }}
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: request
          path: bot
      - run: python3 -P -m graphgate.rerun.bot job
        env:
          JOB_INDEX: ${{ matrix.job.index }}
          JOB_STARTED: ${{ steps.start.outputs.time }}
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: shard-${{ matrix.job.index }}
          path: shards
          overwrite: true

  report:
    name: Merge the shards, and post the table
    needs: [select, announce, preflight, test]
    if: always() && needs.select.outputs.selected == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 75 # enough to wait out the hourly rate limit
    permissions:
      contents: read
      pull-requests: write # the reply
      statuses: write # the verdict on the head commit
      checks: write # the same, where it may be neutral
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
          name: request
          path: bot
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        continue-on-error: true # a missing shard is for the report to tell
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards
      - run: python3 -P -m graphgate.rerun.bot report
        env:
          GITHUB_TOKEN: ${{ github.token }}
          REQUEST_DIGEST: ${{ needs.announce.outputs.digest }}
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: reports
          path: shards/merged-*
          if-no-files-found: ignore
          overwrite: true
