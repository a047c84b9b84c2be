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
      shards: { type: string, default: "[]" } # their numbers, as JSON
    secrets:
      CHANNEL_LOGINS: { required: false }

permissions:
  contents: read

jobs:
  rehearse:
    name: Rehearse
    if: ${{ github.event_name == 'pull_request' }}
    uses: ./.github/workflows/build-runner.yml
    with:
      jobs: ${{ inputs.jobs }}
      platform: ${{ inputs.platform }}
      labels: ${{ inputs.labels }}
      cache: ${{ inputs.cache }}
      stage: ${{ inputs.stage }}
      index: ${{ inputs.index }}
      task: rehearsal
    secrets:
      CHANNEL_LOGINS: ${{ secrets.CHANNEL_LOGINS }}

  shard:
    name: Shard ${{ matrix.shard }}
    needs: [rehearse]
    if: ${{ !cancelled() && needs.rehearse.result != 'failure' && fromJSON(inputs.shards)[0] }}
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(inputs.shards) }}
    uses: ./.github/workflows/build-runner.yml
    with:
      jobs: ${{ inputs.jobs }}
      platform: ${{ inputs.platform }}
      labels: ${{ inputs.labels }}
      cache: ${{ inputs.cache }}
      stage: ${{ inputs.stage }}
      index: ${{ inputs.index }}
      task: shard-${{ matrix.shard }}
      share: ${{ matrix.shard }}/${{ strategy.job-total }}
    secrets:
      CHANNEL_LOGINS: ${{ secrets.CHANNEL_LOGINS }}

  build:
    name: Build
    needs: [rehearse, shard]
    # It compiles whatever a shard has left.
    if: ${{ !cancelled() && needs.rehearse.result != 'failure' }}
    uses: ./.github/workflows/build-runner.yml
    with:
      jobs: ${{ inputs.jobs }}
      platform: ${{ inputs.platform }}
      labels: ${{ inputs.labels }}
      cache: ${{ inputs.cache }}
      stage: ${{ inputs.stage }}
      index: ${{ inputs.index }}
      task: build
    secrets:
      CHANNEL_LOGINS: ${{ secrets.CHANNEL_LOGINS }}
