name: Build

on:
  pull_request:
  push:
    branches: [main, master]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  plan:
    name: Plan
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: build # holds CHANNEL_LOGINS
    outputs:
      plan: ${{ steps.plan.outputs.plan }}
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install feedstock-tool
        run: pipx install .
      - name: Install boto3, for buckets
        run: pipx inject feedstock-tool boto3
      - name: Store the logins
        env:
          LOGINS: ${{ secrets.CHANNEL_LOGINS }}
        run: |
          if [[ -n "$LOGINS" ]]; then
            (umask 077 && printf '%s' "$LOGINS" >"$RUNNER_TEMP/logins.json")
            echo "RATTLER_AUTH_FILE=$RUNNER_TEMP/logins.json" >>"$GITHUB_ENV"
          fi
      - name: Plan the jobs
        id: plan
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          plan=$(feedstock-tool matrix --output-format github --unpublished ${BASE:+"--changed-since=$BASE"})
          echo "plan=$plan" >>"$GITHUB_OUTPUT"

  stage-1:
    name: ${{ matrix.name }}
    needs: [plan]
    # After a merge, there is something to build only where it will be published.
    if: ${{ fromJSON(needs.plan.outputs.plan).stages[0] && (github.event_name != 'push' || fromJSON(needs.plan.outputs.plan).publishes) }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.plan).stages[0] }}
    uses: ./.github/workflows/build-jobs.yml
    with:
      jobs: ${{ matrix.jobs }}
      platform: ${{ matrix.platform }}
      labels: ${{ toJSON(matrix.labels) }}
      cache: ${{ matrix.cache }}
      shards: ${{ toJSON(matrix.shards) }}
      stage: 1
      index: ${{ strategy.job-index }}
    secrets:
      CHANNEL_LOGINS: ${{ secrets.CHANNEL_LOGINS }}

  stage-2:
    name: ${{ matrix.name }}
    needs: [plan, stage-1]
    if: ${{ !cancelled() && needs.stage-1.result == 'success' && fromJSON(needs.plan.outputs.plan).stages[1] }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.plan).stages[1] }}
    uses: ./.github/workflows/build-jobs.yml
    with:
      jobs: ${{ matrix.jobs }}
      platform: ${{ matrix.platform }}
      labels: ${{ toJSON(matrix.labels) }}
      cache: ${{ matrix.cache }}
      shards: ${{ toJSON(matrix.shards) }}
      stage: 2
      index: ${{ strategy.job-index }}
    secrets:
      CHANNEL_LOGINS: ${{ secrets.CHANNEL_LOGINS }}

  stage-3:
    name: ${{ matrix.name }}
    needs: [plan, stage-2]
    if: ${{ !cancelled() && needs.stage-2.result == 'success' && fromJSON(needs.plan.outputs.plan).stages[2] }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.plan).stages[2] }}
    uses: ./.github/workflows/build-jobs.yml
    with:
      jobs: ${{ matrix.jobs }}
      platform: ${{ matrix.platform }}
      labels: ${{ toJSON(matrix.labels) }}
      cache: ${{ matrix.cache }}
      shards: ${{ toJSON(matrix.shards) }}
      stage: 3
      index: ${{ strategy.job-index }}
    secrets:
      CHANNEL_LOGINS: ${{ secrets.CHANNEL_LOGINS }}

  stage-4:
    name: ${{ matrix.name }}
    needs: [plan, stage-3]
    if: ${{ !cancelled() && needs.stage-3.result == 'success' && fromJSON(needs.plan.outputs.plan).stages[3] }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.plan).stages[3] }}
    uses: ./.github/workflows/build-jobs.yml
    with:
      jobs: ${{ matrix.jobs }}
      platform: ${{ matrix.platform }}
      labels: ${{ toJSON(matrix.labels) }}
      cache: ${{ matrix.cache }}
      shards: ${{ toJSON(matrix.shards) }}
      stage: 4
      index: ${{ strategy.job-index }}
    secrets:
      CHANNEL_LOGINS: ${{ secrets.CHANNEL_LOGINS }}

  gather:
    name: Gather one channel
    needs: [plan, stage-1, stage-2, stage-3, stage-4]
    if: ${{ !cancelled() && needs.stage-1.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      built: ${{ steps.index.outputs.built }}
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Install feedstock-tool
        run: pipx install .
      - name: Install boto3, for buckets
        run: pipx inject feedstock-tool boto3
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: packages-*
          path: parts
      - name: Index the channel
        id: index
        run: |
          mkdir -p parts
          if [[ -n "$(find parts -name '*.conda' -o -name '*.tar.bz2')" ]]; then
            feedstock-tool index channel parts/*
            echo "built=true" >>"$GITHUB_OUTPUT"
          fi
      - if: ${{ steps.index.outputs.built }}
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: channel
          path: channel
          include-hidden-files: true
          compression-level: 0
          overwrite: true

  publish:
    name: Publish
    needs: [plan, gather]
    # What was built is published even after another job failed, so that nobody builds it again.
    if: >-
      ${{ !cancelled() && needs.gather.result == 'success' && needs.gather.outputs.built
      && fromJSON(needs.plan.outputs.plan).publishes
      && github.event_name != 'pull_request'
      && github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    environment: publish # holds PUBLISH_LOGINS
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Install feedstock-tool
        run: pipx install .
      - name: Install boto3, for buckets
        run: pipx inject feedstock-tool boto3
      - name: Store the logins
        env:
          LOGINS: ${{ secrets.PUBLISH_LOGINS }}
        run: |
          if [[ -n "$LOGINS" ]]; then
            (umask 077 && printf '%s' "$LOGINS" >"$RUNNER_TEMP/logins.json")
            echo "RATTLER_AUTH_FILE=$RUNNER_TEMP/logins.json" >>"$GITHUB_ENV"
          fi
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          name: channel
          path: channel
      - name: Publish
        run: feedstock-tool publish channel

  result:
    name: All builds passed
    needs: [plan, stage-1, stage-2, stage-3, stage-4, gather]
    # A required check that is skipped counts as passed, so this one always runs.
    if: ${{ always() }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - name: Check the other jobs
        env:
          RESULTS: ${{ join(needs.*.result, ' ') }}
        run: |
          echo "$RESULTS"
          [[ "$RESULTS" != *failure* && "$RESULTS" != *cancelled* ]]
