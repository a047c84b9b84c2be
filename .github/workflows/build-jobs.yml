name: Build some jobs

on:
  workflow_call:
    inputs:
      jobs: { type: string, required: true }
      platform: { type: string, required: true }
      runner: { type: string, required: true }
      stage: { type: number, required: true }
      index: { type: number, required: true }

permissions:
  contents: read

jobs:
  build:
    name: Build
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Install feedstock-tool
        run: pipx install .
      - if: ${{ inputs.stage > 1 }}
        uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: packages-*
          merge-multiple: true
          path: output
      - name: Build
        env:
          JOBS: ${{ inputs.jobs }}
          PLATFORM: ${{ inputs.platform }}
        run: |
          mkdir -p output new
          touch started
          feedstock-tool build --job "$JOBS" --platform "$PLATFORM" --keep-going --timeout 340m
      - name: Set aside what is new
        if: ${{ !cancelled() }}
        run: |
          cd output
          find . -type f -newer ../started \( -name '*.conda' -o -name '*.tar.bz2' -o -name '*.log' \) |
            tar -cf - -T - | tar -xf - -C ../new
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: packages-${{ inputs.stage }}-${{ inputs.index }}
          path: new
          compression-level: 0
          overwrite: true
