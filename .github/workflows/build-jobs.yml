name: Build some jobs

on:
  workflow_call:
    inputs:
      jobs: { type: string, required: true }
      platform: { type: string, required: true }
      labels: { type: string, required: true }
      cache: { type: string, required: true }
      stage: { type: number, required: true }
      index: { type: number, required: true }
    secrets:
      CHANNEL_LOGINS: { required: false }

permissions:
  contents: read

jobs:
  build:
    name: Build
    runs-on: ${{ fromJSON(inputs.labels) }}
    timeout-minutes: 7200 # GitHub's own runners stop after 360
    environment: build # holds CHANNEL_LOGINS
    steps:
      - name: Make room on the disk
        if: ${{ runner.environment == 'github-hosted' && runner.os == 'Linux' }}
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift /opt/hostedtoolcache/CodeQL
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Install feedstock-tool
        run: pipx install .
      - name: Store the logins
        env:
          LOGINS: ${{ secrets.CHANNEL_LOGINS }}
        run: |
          if [[ -n "$LOGINS" ]]; then
            (umask 077 && printf '%s' "$LOGINS" >"$RUNNER_TEMP/logins.json")
            echo "RATTLER_AUTH_FILE=$RUNNER_TEMP/logins.json" >>"$GITHUB_ENV"
          fi
      - name: Restore the compile cache
        if: ${{ runner.environment == 'github-hosted' }}
        uses: actions/cache/restore@5a3ec84eff668545956fd18022155c47e93e2684 # v4.2.3
        with:
          path: |
            ~/.cache/feedstock-tool/compiled
            ~/Library/Caches/feedstock-tool/compiled
          key: compiled-${{ inputs.cache }}-${{ github.run_id }}-${{ github.run_attempt }}-${{ inputs.stage }}-${{ inputs.index }}
          restore-keys: compiled-${{ inputs.cache }}-
      - if: ${{ inputs.stage > 1 }}
        uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: packages-*
          path: parts
      - name: Build
        # This leaves time to save the compile cache, from which the next attempt goes on.
        timeout-minutes: ${{ runner.environment == 'github-hosted' && 335 || 7150 }}
        env:
          JOBS: ${{ inputs.jobs }}
          PLATFORM: ${{ inputs.platform }}
          REHEARSES: ${{ github.event_name == 'pull_request' }}
        run: |
          mkdir -p output new
          if [[ -d parts && -n "$(ls parts)" ]]; then feedstock-tool index output parts/*; fi
          touch started
          if [[ "$REHEARSES" == true ]]; then
            feedstock-tool build --job "$JOBS" --platform "$PLATFORM" --keep-going --rehearse
          fi
          feedstock-tool build --job "$JOBS" --platform "$PLATFORM" --keep-going
      - name: Save the compile cache
        if: ${{ !cancelled() && runner.environment == 'github-hosted' }}
        uses: actions/cache/save@5a3ec84eff668545956fd18022155c47e93e2684 # v4.2.3
        with:
          path: |
            ~/.cache/feedstock-tool/compiled
            ~/Library/Caches/feedstock-tool/compiled
          key: compiled-${{ inputs.cache }}-${{ github.run_id }}-${{ github.run_attempt }}-${{ inputs.stage }}-${{ inputs.index }}
      - name: Set aside what is new
        if: ${{ !cancelled() }}
        run: |
          cd output
          find . -type f -newer ../started \( -name '*.conda' -o -name '*.tar.bz2' -o -path './logs/*' -o -path './.state/jobs/*' \) |
            tar -cf - -T - | tar -xf - -C ../new
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: packages-${{ inputs.stage }}-${{ inputs.index }}
          path: new
          include-hidden-files: true
          compression-level: 0
          overwrite: true
