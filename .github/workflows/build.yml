name: Build

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    name: Plan
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      plan: ${{ steps.plan.outputs.plan }}
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install feedstock-tool
        run: pipx install .
      - name: Plan the jobs
        id: plan
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          plan=$(feedstock-tool matrix --output-format github ${BASE:+"--changed-since=$BASE"})
          echo "plan=$plan" >>"$GITHUB_OUTPUT"

  stage-1:
    name: ${{ matrix.name }}
    needs: [plan]
    if: ${{ fromJSON(needs.plan.outputs.plan).stages[0] }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.plan).stages[0] }}
    uses: ./.github/workflows/build-jobs.yml
    with:
      jobs: ${{ matrix.jobs }}
      platform: ${{ matrix.platform }}
      runner: ${{ matrix.runner }}
      stage: 1
      index: ${{ strategy.job-index }}

  stage-2:
    name: ${{ matrix.name }}
    needs: [plan, stage-1]
    if: ${{ fromJSON(needs.plan.outputs.plan).stages[1] }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.plan).stages[1] }}
    uses: ./.github/workflows/build-jobs.yml
    with:
      jobs: ${{ matrix.jobs }}
      platform: ${{ matrix.platform }}
      runner: ${{ matrix.runner }}
      stage: 2
      index: ${{ strategy.job-index }}

  stage-3:
    name: ${{ matrix.name }}
    needs: [plan, stage-2]
    if: ${{ fromJSON(needs.plan.outputs.plan).stages[2] }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.plan).stages[2] }}
    uses: ./.github/workflows/build-jobs.yml
    with:
      jobs: ${{ matrix.jobs }}
      platform: ${{ matrix.platform }}
      runner: ${{ matrix.runner }}
      stage: 3
      index: ${{ strategy.job-index }}

  stage-4:
    name: ${{ matrix.name }}
    needs: [plan, stage-3]
    if: ${{ fromJSON(needs.plan.outputs.plan).stages[3] }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.plan).stages[3] }}
    uses: ./.github/workflows/build-jobs.yml
    with:
      jobs: ${{ matrix.jobs }}
      platform: ${{ matrix.platform }}
      runner: ${{ matrix.runner }}
      stage: 4
      index: ${{ strategy.job-index }}

  gather:
    name: Gather one channel
    needs: [plan, stage-1, stage-2, stage-3, stage-4]
    if: ${{ !cancelled() && needs.stage-1.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Install feedstock-tool
        run: pipx install .
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: packages-*
          merge-multiple: true
          path: channel
      - name: Index the channel
        run: feedstock-tool index channel
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: channel
          path: channel
          compression-level: 0
