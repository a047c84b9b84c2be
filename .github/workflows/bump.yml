name: Bump

on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: bump

jobs:
  # This job runs upstream's code, so it has no token that can write. It does nothing without the setting `bump-mends`.
  mend:
    name: Rehearse and mend new releases
    runs-on: ubuntu-latest
    timeout-minutes: 300
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Install feedstock-tool
        run: pipx install .
      - name: Install boto3, for buckets
        run: pipx inject feedstock-tool boto3
      - name: Bump the files here
        env:
          GITHUB_TOKEN: ${{ github.token }}
        # The next job reports a feedstock that cannot be bumped.
        run: feedstock-tool bump --for-mending >"$RUNNER_TEMP/bumped" || true
      - name: Rehearse and mend one job for each toolkit
        run: |
          mapfile -t bumped <"$RUNNER_TEMP/bumped"
          if ((${#bumped[@]})); then
            first='unique_by([.feedstock, .variant.cuda_compiler_version]) | map(.id) | join(",")'
            jobs=$(feedstock-tool matrix "${bumped[@]}" --platform linux-64 --output-format json | jq -r "$first")
            feedstock-tool build "${bumped[@]}" --job "$jobs" --platform linux-64 --rehearse --fix --keep-going \
              --output-format json >"$RUNNER_TEMP/mends.json" || true
          fi
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: mends
          path: ${{ runner.temp }}/mends.json
          if-no-files-found: ignore
          overwrite: true

  bump:
    name: Propose new releases
    needs: [mend]
    if: ${{ !cancelled() }}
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
      # Outside the checkout, the other job's files can take the place of none of ours.
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: mends
          merge-multiple: true
          path: ${{ runner.temp }}/mended
      - name: Bump
        env:
          # What the workflow's own token does starts no other workflow, so with it the checks wait for a person.
          GITHUB_TOKEN: ${{ secrets.BUMP_TOKEN || github.token }}
        run: |
          mends=()
          if [[ -s "$RUNNER_TEMP/mended/mends.json" ]]; then mends=(--mends "$RUNNER_TEMP/mended/mends.json"); fi
          feedstock-tool bump --pr "${mends[@]}"
