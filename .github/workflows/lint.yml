name: Lint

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
      - name: Install feedstock-tool
        run: pipx install .
      - name: Lint
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: feedstock-tool lint --output-format github --changed-since "$BASE"
      - name: Check derived files
        if: ${{ !cancelled() }}
        run: feedstock-tool render --check
