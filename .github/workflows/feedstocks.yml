name: Feedstocks

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    name: Lint, and check derived files
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./
        with:
          paths: feedstocks
          changed-since: ${{ github.event.pull_request.base.sha }}
      - name: Check derived files
        if: ${{ !cancelled() }}
        run: |
          "$RUNNER_TEMP/feedstock-tool/bin/feedstock-tool" render --check feedstocks
