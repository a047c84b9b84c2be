name: Bump

on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: bump

jobs:
  bump:
    name: Propose new releases
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: bump # holds BUMP_TOKEN
    permissions:
      contents: write # to push the branches
      pull-requests: write # to open and close their pull requests
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Install feedstock-tool
        run: pipx install .
      - name: Bump
        env:
          # What the workflow's own token does starts no other workflow, so with it the checks wait for a person.
          GITHUB_TOKEN: ${{ secrets.BUMP_TOKEN || github.token }}
        run: feedstock-tool bump --pr
