name: One runner's part of a build

on:
  workflow_call:
    inputs:
      jobs: { type: string, required: true }
      platform: { type: string, required: true }
      labels: { type: string, required: true }
      cache: { type: string, required: true }
      stage: { type: number, required: true }
      index: { type: number, required: true }
      task: { type: string, required: true } # rehearsal, shard-K or build
      share: { type: string, default: "" } # a shard's K/N
    secrets:
      CHANNEL_LOGINS: { required: false }

permissions:
  contents: read

jobs:
  work:
    name: ${{ inputs.task }}
    if: ${{ !cancelled() }} # also where the calling workflow has skipped the jobs before it
    runs-on: ${{ fromJSON(inputs.labels) }}
    timeout-minutes: 7200 # GitHub's own runners stop after 360
    continue-on-error: ${{ inputs.share != '' }} # a lost shard costs only time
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
          path: ${{ runner.temp }}/parts
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: logs-${{ inputs.stage }}-${{ inputs.index }}-*
          path: ${{ runner.temp }}/logs
      - if: ${{ inputs.task == 'build' }}
        uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: compiled-${{ inputs.stage }}-${{ inputs.index }}-*
          path: ${{ runner.temp }}/shards
      - name: Take over what earlier runners made
        run: |
          shopt -s nullglob
          mkdir -p output/logs "$RUNNER_TEMP/new"
          parts=("$RUNNER_TEMP"/parts/*)
          if [[ ${#parts[@]} -gt 0 ]]; then feedstock-tool index output "${parts[@]}"; fi
          for logs in "$RUNNER_TEMP"/logs/*; do cp -R "$logs/." output/logs; done
          for shard in "$RUNNER_TEMP"/shards/*; do cp -R "$shard/." "$RUNNER_TEMP/compiled" && rm -r "$shard"; done
          touch "$RUNNER_TEMP/started"
      - name: Write the command
        env:
          JOBS: ${{ inputs.jobs }}
          PLATFORM: ${{ inputs.platform }}
          TASK: ${{ inputs.task }}
          SHARE: ${{ inputs.share }}
        run: |
          command=(feedstock-tool build --job "$JOBS" --platform "$PLATFORM" --keep-going)
          if [[ "$TASK" == rehearsal ]]; then command+=(--rehearse); fi
          if [[ -n "$SHARE" ]]; then command+=(--shard "$SHARE"); fi
          if [[ -n "$SHARE" || -d "$RUNNER_TEMP/compiled" ]]; then command+=(--shard-folder "$RUNNER_TEMP/compiled"); fi
          printf '%q ' exec "${command[@]}" >"$RUNNER_TEMP/command"
      - name: Run it on GitHub's runner
        if: ${{ runner.environment == 'github-hosted' }}
        timeout-minutes: 335 # which leaves time to save what was compiled
        run: exec bash "$RUNNER_TEMP/command"
      - name: Run it on your own runner
        # GitHub allows a step no limit above six hours, so this one has only that of the job.
        if: ${{ runner.environment != 'github-hosted' }}
        run: exec bash "$RUNNER_TEMP/command"
      - name: Save the compile cache
        if: ${{ !cancelled() && inputs.task == 'build' && runner.environment == 'github-hosted' }}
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
          find . -type f -newer "$RUNNER_TEMP/started" \( -name '*.conda' -o -name '*.tar.bz2' -o -path './logs/*' -o -path './.state/jobs/*' \) |
            tar -cf - -T - | tar -xf - -C "$RUNNER_TEMP/new"
      - if: ${{ !cancelled() && inputs.task == 'build' }}
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: packages-${{ inputs.stage }}-${{ inputs.index }}
          path: ${{ runner.temp }}/new
          include-hidden-files: true
          compression-level: 0
          overwrite: true
      - if: ${{ !cancelled() && inputs.task != 'build' }}
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: logs-${{ inputs.stage }}-${{ inputs.index }}-${{ inputs.task }}
          path: ${{ runner.temp }}/new/logs
          overwrite: true
      - if: ${{ !cancelled() && inputs.share }}
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: compiled-${{ inputs.stage }}-${{ inputs.index }}-${{ inputs.task }}
          path: ${{ runner.temp }}/compiled
          compression-level: 0
          retention-days: 7
          overwrite: true
